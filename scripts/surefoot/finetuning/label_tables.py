"""Turns the fine-tuning tables into labelled splits, and reports what is odd about them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from surefoot.artifacts import Job
from surefoot.artifacts.facts import LabelledFacts
from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.files.splits import split_named
from surefoot.files.tables import Table
from surefoot.finetuning.labelled import (
    DOCUMENT,
    LABELLED,
    SPLIT_NAMES,
    Example,
    Labelled,
    Row,
    TableOptions,
    split_examples,
)
from surefoot.finetuning.tasks import TASKS
from surefoot.finetuning.tasks.base import FinetuneTask

log = logging.getLogger(__name__)

FEWEST_ROWS = 2


class Reading(NamedTuple):
    labelled: Labelled
    given: set[str]
    """Which of `val` and `test` the user gave."""
    notices: list[str]


def _open(task: type[FinetuneTask], path: Path, split: str, settings: FinetuneSettings) -> Table:
    """Opens a split's table. That of `train` may hold the other splits too."""
    headings, columns = dict(task.headings), dict(settings.columns)
    chosen = columns.pop("split", settings.split_column)
    if split == "train" and chosen and chosen != "none":
        headings["split"] = [chosen]
        columns |= {} if chosen == "split" else {"split": chosen}
    options = TableOptions(settings.encoding, columns, settings.sheet)
    return task.open(path, headings, (*task.inputs, task.label_column), options)


def _labelled_rows(task: type[FinetuneTask], table: Table, notices: list[str]) -> Iterator[Row]:
    unlabelled = []
    for line, cells in table.rows:
        if task.is_labelled(row := Row(table.where(line), cells)):
            yield row
        elif any(map(str.strip, cells.values())):
            unlabelled.append(row.where)
    if unlabelled:
        notices.append(
            f"{len(unlabelled):,} row(s) have no {task.label_column}, and are passed over. The "
            f"first is {unlabelled[0]}. `surefoot predict` can label them afterwards."
        )


def _require_enough(path: Path, labelled: Labelled) -> None:
    for split, rows in labelled.splits.items():
        if len(rows) < FEWEST_ROWS:
            raise UserError(
                f"{path} gives {len(rows)} {SPLIT_NAMES[split]} row(s), too few to fine-tune and "
                "score on. Give more rows with different texts."
            )


def read_tables(paths: Mapping[str, Path], settings: FinetuneSettings) -> Reading:
    """`paths` names the table of each split. Splits that the user gives are kept as they are."""
    task, path = TASKS[settings.task], paths["train"]
    tables = {split: _open(task, each, split, settings) for split, each in paths.items()}
    notices = [table.summary for table in tables.values() if table.passes_over]
    rows, splits = list[Row](), list[str]()
    for split, table in tables.items():
        if ("text2" in table.used) != ("text2" in tables["train"].used):
            raise UserError(
                f"Only one of {path} and {table.path} has a second text. Give both the same "
                "columns."
            )
        if not table.passes_over:
            log.info(table.summary)
        if not (own := list(_labelled_rows(task, table, notices))):
            raise UserError(
                f"{table.path} has no rows with {task.label_column}. Name a table that has, or "
                "remove its setting."
            )
        rows += own
        splits += (split_named(row.cells.get("split", split), row.where) for row in own)
    if "train" not in splits:
        raise UserError(
            f"{path} has no row of the split train. Add some, or set split_column: none."
        )
    texts = list(map(task.texts_of, rows))
    names, labels = task.read_labels(path, rows, settings)
    examples = [Example(*each, label) for each, label in zip(texts, labels, strict=True)]
    documents = [row.cells.get(DOCUMENT, "") for row in rows]
    labelled = split_examples(names, examples, splits, documents, task.stratum, settings)
    given = set(splits) - {"train"}
    notices += task(names).check(paths, labelled, given)
    _require_enough(path, labelled)
    return Reading(labelled, given, notices)


def _tasks_that_fit(paths: Mapping[str, Path], settings: FinetuneSettings) -> Sequence[str]:
    fitting = []
    for name, task in TASKS.items():
        known = {"split", *task.headings}
        columns = {ours: theirs for ours, theirs in settings.columns.items() if ours in known}
        try:
            if name != settings.task:
                read_tables(paths, settings.model_copy(update={"task": name, "columns": columns}))
                fitting.append(name)
        except UserError:
            continue  # It does not fit. The refusal that the user sees is that of their own task.
    return fitting


def _leak_notices(reading: Reading, leaks: Mapping[str, int]) -> Iterator[str]:
    for split in ("val", "test"):
        name, rows = SPLIT_NAMES[split], len(reading.labelled.splits[split])
        is_given = split in reading.given
        if reading.given and not is_given:
            yield f"You gave no {name} split, so {rows:,} training rows became one."
        if leaks[split] and not (is_given and split == "test"):  # The verdict leaves those out.
            reason = "Yours is kept as it is" if is_given else "Too many are alike to avoid it"
            yield (
                f"The {name} split leaks: {leaks[split]:,} of its {rows:,} rows "
                f"({leaks[split] / rows:.1%}) have the text of a training row, or differ from it "
                f"in a few characters. {reason}, and it flatters the scores."
            )


def read_labels(
    job: Job, *, table: Path, val_table: Path | None = None, test_table: Path | None = None
) -> None:
    settings = job.setting("table", FinetuneSettings)
    named = {"train": table, "val": val_table, "test": test_table}
    paths = {split: path for split, path in named.items() if path}
    try:
        reading = read_tables(paths, settings)
    except UserError as error:
        if not (fitting := _tasks_that_fit(paths, settings)):
            raise
        raise UserError(
            f"{table} is a table for {' or '.join(fitting)}, and the task is {settings.task}. Set "
            f"finetune.task to {fitting[0]}. If {settings.task} is meant: {error}"
        ) from error
    labelled = reading.labelled
    leaks = {split: len(rows) for split, rows in labelled.leaks().items()}
    for notice in (*reading.notices, *_leak_notices(reading, leaks)):
        job.notice(notice)
    rows = {split: len(each) for split, each in labelled.splits.items()}
    with job.publish("labelled") as draft:
        content = labelled.model_dump_json(exclude_none=True)
        (draft.folder / LABELLED).write_text(content, encoding="utf-8")
        of_task = TASKS[settings.task](labelled.labels).facts(labelled.splits["test"])
        draft.facts = {**LabelledFacts(labels=labelled.labels, rows=rows), **of_task}
        draft.figures = {f"leaked_{split}_rows": count for split, count in leaks.items()}
        draft.figures |= {f"given_{split}_rows": rows[split] for split in sorted(reading.given)}
