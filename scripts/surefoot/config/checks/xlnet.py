"""The checks of XLNet's settings."""

from surefoot.config.checks.common import (
    Mistakes,
    Written,
    conflict,
)
from surefoot.config.checks.text import text_mistakes
from surefoot.config.dotted import lookup
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.xlnet import SEPARATORS, RecordSettings, XlnetSettings, most_targets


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


def xlnet_mistakes(xlnet: XlnetSettings, written: Written) -> Mistakes:
    yield from _corpus(xlnet)
    yield from text_mistakes("xlnet", xlnet, written)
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
