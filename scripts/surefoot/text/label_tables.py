"""Turns the fine-tuning tables into labelled splits, and reports rare labels and leaks."""

import logging
from collections import Counter
from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.xlnet import FinetuneSettings
from surefoot.text.labelled import FEWEST_TEXTS, LABELLED, Labelled, read_tables, split_tables

log = logging.getLogger(__name__)

SPLIT_NAMES = {"val": "validation", "test": "test"}


def _report_rare_labels(job: Job, labelled: Labelled, table: Path, given: set[str]) -> None:
    untested = "are in no test row" if "test" in given else f"have fewer than {FEWEST_TEXTS} texts"
    for split, fault in (
        ("test", f"{untested}, and are trained on but not scored"),
        ("train", "are in no training row, and cannot be learnt"),
    ):
        present = {example.label for example in labelled.splits[split]}
        if rare := [label for number, label in enumerate(labelled.labels) if number not in present]:
            job.notice(
                f"{len(rare)} label(s) of {table}, such as {rare[0]!r}, {fault}. Is one misspelt?"
            )


def read_labels(
    job: Job, *, table: Path, val_table: Path | None = None, test_table: Path | None = None
) -> None:
    settings = job.setting("table", FinetuneSettings)
    paths = {"train": table, "val": val_table, "test": test_table}
    tables = read_tables({split: path for split, path in paths.items() if path}, settings)
    for each in tables.values():
        (job.notice if each.passes_over else log.info)(each.summary)
    labelled, given = split_tables(tables, settings)
    _report_rare_labels(job, labelled, table, given)
    rows, leaks = {split: len(each) for split, each in labelled.splits.items()}, labelled.leaks()
    for split, name in SPLIT_NAMES.items():
        if given and split not in given:
            job.notice(f"You gave no {name} split, so {rows[split]:,} training rows became one.")
        if leaks[split]:
            reason = (
                "Yours is kept as it is" if split in given else "Too many are alike to avoid it"
            )
            job.notice(
                f"The {name} split leaks: {leaks[split]:,} of its {rows[split]:,} rows "
                f"({leaks[split] / rows[split]:.1%}) have the text of a training row, or differ "
                f"from it in a few characters. {reason}, and it flatters the scores."
            )
    tested = Counter(example.label for example in labelled.splits["test"])
    with job.publish("labelled") as draft:
        (draft.folder / LABELLED).write_text(labelled.model_dump_json(), encoding="utf-8")
        draft.facts = {
            "labels": labelled.labels,
            "rows": rows,
            "majority_accuracy": max(tested.values()) / tested.total(),
        }
        draft.figures = {f"leaked_{split}_rows": count for split, count in leaks.items()}
        draft.figures |= {f"given_{split}_rows": rows[split] for split in sorted(given)}
