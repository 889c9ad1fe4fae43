"""Reads the fine-tuning tables, and makes the splits that they do not give."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.sections.text import TABLE_SETTINGS, TABLES
from surefoot.graph import Context, Node, cached_per_task


@cached_per_task
def node(context: Context) -> Node:
    return Node(
        run,
        version=2,
        **context.of_task("read_labels"),
        settings={
            "table": context.setting(f"{context.branch}.finetune", only=("task", *TABLE_SETTINGS))
        },
        inputs={name: context.files(f"{context.branch}.finetune.{name}") for name in TABLES},
    )


def run(
    job: Job, *, table: Path, val_table: Path | None = None, test_table: Path | None = None
) -> None:
    from surefoot.finetuning.label_tables import read_labels

    read_labels(job, table=table, val_table=val_table, test_table=test_table)
