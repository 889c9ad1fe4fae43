"""Reads the fine-tuning tables, and makes the splits that they do not give."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.sections.xlnet import TABLE_KEYS, TABLES
from surefoot.graph.context import Context
from surefoot.graph.declaring import once_a_task
from surefoot.graph.node import Node


@once_a_task
def node(given: Context) -> Node:
    return Node(
        run,
        version=2,
        **given.of_task("read_labels"),
        settings={"table": given.setting("xlnet.finetune", only=("task", *TABLE_KEYS))},
        inputs={name: given.files(f"xlnet.finetune.{name}") for name in TABLES},
    )


def run(
    job: Job, *, table: Path, val_table: Path | None = None, test_table: Path | None = None
) -> None:
    from surefoot.xlnet.finetuning.label_tables import read_labels

    read_labels(job, table=table, val_table=val_table, test_table=test_table)
