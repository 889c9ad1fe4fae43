"""Turns the encoder's corpus into its tokens, with the documents end to end."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.encoder import bring_encoder
from surefoot.steps.text import corpus


@cached
def node(context: Context) -> Node | None:
    if not (text := corpus.node(context)):
        return None
    return Node(
        run,
        version=1,
        inputs={"corpus": text, "start": bring_encoder.node(context)},
        runtime="encoder",
        minutes=10 + context.megabytes("encoder") / 30,
        gb=3,
    )


def run(job: Job, *, corpus: Path, start: Path) -> None:
    from surefoot.encoder.rows import tokenize_corpus

    tokenize_corpus(job, job.read(corpus, "corpus"), job.read(start, "released_encoder"))
