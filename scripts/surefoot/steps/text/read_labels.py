"""Reads the fine-tuning table, and splits it."""

from collections import Counter
from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.xlnet import FinetuneSettings
from surefoot.text.labelled import FEWEST_TEXTS, LABELLED, read_labelled


def run(job: Job, *, table: Path) -> None:
    labelled = read_labelled(table, job.setting("table", FinetuneSettings))
    tested = Counter(example.label for example in labelled.splits["test"])
    if rare := [label for number, label in enumerate(labelled.labels) if number not in tested]:
        job.notice(
            f"{len(rare)} label(s) of {table}, such as {rare[0]!r}, have fewer than {FEWEST_TEXTS} "
            "texts, and are trained on but not scored. Is one misspelt?"
        )
    with job.publish("labelled") as draft:
        (draft.folder / LABELLED).write_text(labelled.model_dump_json(), encoding="utf-8")
        draft.facts = {
            "labels": labelled.labels,
            "rows": {split: len(examples) for split, examples in labelled.splits.items()},
            "majority_accuracy": max(tested.values()) / tested.total(),
        }
