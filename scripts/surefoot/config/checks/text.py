"""The checks of the settings that XLNet and an encoder share."""

import os
from collections.abc import Sequence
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
from surefoot.config.sections.encoder import EncoderSettings
from surefoot.config.sections.text import TABLES, CorpusSettings, FinetuneSettings
from surefoot.config.sections.xlnet import XlnetSettings
from surefoot.files.paths import matching_text


def _corpus_files(section: str, corpus: CorpusSettings) -> Mistakes:
    for name, patterns in corpus.patterns.items():
        setting = f"{section}.{name}"
        for pattern in patterns:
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
    if corpus.held_out_files and not corpus.files:
        reason = "would never be read, as {0} is not set. Remove it."
        yield conflict(
            f"{section}.held_out_files", corpus.held_out_files, reason, f"{section}.files"
        )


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


def _finetune(
    setting: str, finetune: FinetuneSettings | Sequence[FinetuneSettings], written: Written
) -> Mistakes:
    if isinstance(finetune, FinetuneSettings):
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


def text_mistakes(
    branch: str, settings: XlnetSettings | EncoderSettings, written: Written
) -> Mistakes:
    yield from _corpus_files(f"{branch}.corpus", settings.corpus)
    yield from _finetune(f"{branch}.finetune", settings.finetune, written)
    section, table = f"{branch}.minimal_pairs", settings.minimal_pairs.table
    if table and not matching_text(table):
        reason = f"does not exist, or holds no file. Relative paths start at {Path.cwd()}."
        yield Mistake(f"{section}.table", table, reason)
    elif table:
        yield from unreadable_files(f"{section}.table", table, matching_text(table))
    elif {*(lookup(written, section) or ())} - {"table"}:
        reason = "is missing, so the settings beside it have no effect. Name a table."
        yield Mistake(f"{section}.table", ..., reason)
