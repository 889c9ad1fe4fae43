"""The checks of the text branch's settings."""

import os
from pathlib import Path

from surefoot.config.checks.common import (
    Mistakes,
    Written,
    conflict,
    missing_table,
    unreadable_files,
)
from surefoot.config.dotted import lookup
from surefoot.config.inputs.layout import doubt_about
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.xlnet import (
    SEPARATORS,
    TABLES,
    CorpusSettings,
    FinetuneSettings,
    OneOrListed,
    RecordSettings,
    XlnetSettings,
    most_targets,
)
from surefoot.files.paths import matching_text


def _corpus_files(corpus: CorpusSettings) -> Mistakes:
    for name in ("files", "held_out_files"):
        setting = f"xlnet.corpus.{name}"
        for pattern in getattr(corpus, name):
            if os.path.isdir(pattern) and Path.cwd().is_relative_to(os.path.realpath(pattern)):  # noqa: PTH112
                reason = (
                    "holds the study itself, whose config and results are no text to train on. "
                    "Move the text into a folder of its own, or name it with a glob such as *.txt."
                )
                yield Mistake(setting, pattern, reason)
            elif not (files := matching_text(pattern)):
                reason = f"matches no file. Relative paths start at {Path.cwd()}."
                yield Mistake(setting, pattern, reason)
            elif unreadable := list(unreadable_files(setting, pattern, files)):
                yield from unreadable
            elif doubt := doubt_about(files, corpus):
                yield Mistake(setting, pattern, f"cannot be read as it is. {doubt}")


def _corpus(xlnet: XlnetSettings) -> Mistakes:
    setting, patterns = "xlnet.corpus.files", xlnet.corpus.files
    has_start = bool(xlnet.model.path or xlnet.model.hub)
    if xlnet.records.path:
        if patterns:
            reason = "would never be read, as {0} brings finished records. Remove one of the two."
            yield conflict(setting, patterns, reason, "xlnet.records.path")
        if not (xlnet.tokenizer.path or xlnet.model.hub):
            reason = "is missing. {0} needs the spiece.model that the records were made with."
            yield conflict("xlnet.tokenizer.path", ..., reason, "xlnet.records.path")
    elif not xlnet.has_text and not (has_start and xlnet.train.steps == 0):
        reason = "is missing. Name your text, or {0}; only {1} `demo` makes up its own."
        reason += " To convert the model alone, set xlnet.train.steps to 0." if has_start else ""
        yield conflict(
            setting, ..., reason, "xlnet.records.path", "xlnet.preset", "xlnet.model.path"
        )
    if xlnet.model.path and not (xlnet.tokenizer.path or xlnet.records.path):
        reason = "is missing. {0} needs the spiece.model that it was trained with."
        yield conflict("xlnet.tokenizer.path", ..., reason, "xlnet.model.path")
    yield from _corpus_files(xlnet.corpus)
    if xlnet.corpus.held_out_files and not patterns:
        reason = "would never be read, as {0} is not set. Remove it."
        yield conflict("xlnet.corpus.held_out_files", xlnet.corpus.held_out_files, reason, setting)


def _records(records: RecordSettings) -> Mistakes:
    setting = "xlnet.records.{}".format
    seq_len, reuse_len, cores = records.seq_len, records.reuse_len, records.num_core_per_host
    multiple = cores * (2 if records.bi_data else 1)
    if records.batch_size % multiple:
        nearest = -(-records.batch_size // multiple) * multiple
        reason = (
            f"is not a multiple of {multiple}: each of the {cores} in {{0}} takes as many rows, "
            f"and {{1}} adds a reversed row for each. Use {nearest}."
        )
        others = setting("num_core_per_host"), setting("bi_data")
        yield conflict(setting("batch_size"), records.batch_size, reason, *others)
    if records.mask_alpha < records.mask_beta:
        reason = (
            f"is below {{0}} ({records.mask_beta}), which leaves no context. XLNet uses 6 and 1."
        )
        yield conflict(setting("mask_alpha"), records.mask_alpha, reason, setting("mask_beta"))
    limit = most_targets(seq_len, reuse_len)
    if seq_len - reuse_len < SEPARATORS + 2:
        reason = (
            f"leaves no room in {{0}} ({seq_len}) for two segments and three separators. "
            f"Use {seq_len // 2}."
        )
        yield conflict(setting("reuse_len"), reuse_len, reason, setting("seq_len"))
    elif records.num_predict > limit:
        usual = RecordSettings(seq_len=seq_len, reuse_len=reuse_len).num_predict
        reason = (
            f"hides more than half of a part of the record ({{0}} {seq_len}, {{1}} {reuse_len}); "
            f"{limit} is the most. XLNet predicts about 1 token in 6: use {usual}."
        )
        others = setting("seq_len"), setting("reuse_len")
        yield conflict(setting("num_predict"), records.num_predict, reason, *others)


def _task(setting: str, task: FinetuneSettings, *, has_settings: bool) -> Mistakes:
    for name in TABLES:
        if table := getattr(task, name):
            yield from missing_table(f"{setting}.{name}", table)
    if task.tag_names and task.task != "tagging":
        reason = "has no effect, as {0} is not tagging. Change one of them."
        yield conflict(f"{setting}.tag_names", ..., reason, f"{setting}.task")
    if has_settings and not task.table:
        reason = "is missing, so the settings beside it have no effect. Name a table."
        yield Mistake(f"{setting}.table", ..., reason)


def _finetune(finetune: OneOrListed, written: Written) -> Mistakes:
    setting = "xlnet.finetune"
    if not isinstance(finetune, list):
        yield from _task(
            setting, finetune, has_settings=bool({*(lookup(written, setting) or ())} - {"table"})
        )
        if finetune.name:
            reason = "names a task of a list. Remove it, or start the task with `- `."
            yield Mistake(f"{setting}.name", finetune.name, reason)
        return
    names = [(task.name or "").casefold() for task in finetune]
    for number, task in enumerate(finetune):
        yield from _task(f"{setting}.{number}", task, has_settings=True)
        if not task.name or names[number] in names[:number]:
            reason = f"{'is taken' if task.name else 'is missing'}. Give each task its own."
            yield Mistake(f"{setting}.{number}.name", task.name or ..., reason)


def xlnet_mistakes(xlnet: XlnetSettings, written: Written) -> Mistakes:
    yield from _corpus(xlnet)
    yield from _finetune(xlnet.finetune, written)
    records, model, block = xlnet.records, xlnet.model, xlnet.train.perm_size
    if not records.path:
        yield from _records(records)
    parts = records.reuse_len, records.seq_len - records.reuse_len
    if block and any(part % block for part in parts):
        reason = (
            f"must divide both {{0}} ({parts[0]}) and the rest of {{1}} ({parts[1]}). "
            "Leave it out, and each part is permuted whole."
        )
        others = "xlnet.records.reuse_len", "xlnet.records.seq_len"
        yield conflict("xlnet.train.perm_size", block, reason, *others)
    if model.d_model % 2:
        reason = f"is odd, and positions are pairs of sine and cosine. Use {model.d_model + 1}."
        yield Mistake("xlnet.model.d_model", model.d_model, reason)
    elif model.d_model % model.n_head and not (model.path or lookup(written, "xlnet.model.d_head")):
        reason = f"is not a multiple of {{0}} ({model.n_head}). Change one of them, or set {{1}}."
        others = "xlnet.model.n_head", "xlnet.model.d_head"
        yield conflict("xlnet.model.d_model", model.d_model, reason, *others)
