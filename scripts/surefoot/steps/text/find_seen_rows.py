"""Finds the test rows that a model has trained on. The verdict leaves them out."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once_a_task
from surefoot.graph.node import Node
from surefoot.steps.text import corpus, read_checkpoint, read_labels, tokenizer


@once_a_task
def node(given: Context) -> Node:
    start, is_known = (
        read_checkpoint.starting_weights(given),
        read_checkpoint.has_fingerprints(given),
    )
    return Node(
        run,
        version=2,
        **given.of_task("find_seen_rows"),
        settings={"has_start": bool(start)},
        inputs={
            "labelled": read_labels.node(given),
            "corpus": corpus.node(given) if given.xlnet.train.steps else None,
            "start": start if is_known else None,
            "tokenizer": tokenizer.node(given) if is_known else None,
        },
        minutes=10 + given.megabytes("xlnet") / 50,
        is_gate=True,
    )


def run(
    job: Job,
    *,
    labelled: Path,
    corpus: Path | None = None,
    start: Path | None = None,
    tokenizer: Path | None = None,
) -> None:
    from surefoot.xlnet.finetuning.seen_rows import find_seen_rows

    find_seen_rows(job, labelled=labelled, corpus=corpus, start=start, tokenizer=tokenizer)
