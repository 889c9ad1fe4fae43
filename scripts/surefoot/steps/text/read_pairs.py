"""Reads the minimal pairs, and draws their sample."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import corpus


@cached
def node(context: Context) -> Node | None:
    section = f"{context.branch}.minimal_pairs"
    if not (tables := context.files(f"{section}.table")):
        return None
    return Node(
        run,
        version=1,
        **context.of_text("read_pairs"),
        settings={"minimal_pairs": context.setting(section)},
        inputs={"corpus": corpus.node(context)},
        files=[tables],
        minutes=10 + context.megabytes(context.branch) / 50,
    )


def run(job: Job, *, corpus: Path | None = None) -> None:
    from surefoot.minimal_pairs.reading import read_pairs

    read_pairs(job, job.read(corpus, "corpus") if corpus else None)
