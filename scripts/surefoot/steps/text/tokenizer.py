"""Trains a tokenizer on a corpus, or checks and adopts the user's."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, target
from surefoot.steps.text import corpus, read_checkpoint

VERSION = 1


@target("tokenizer")
def node(context: Context) -> Node:
    megabytes = context.megabytes("xlnet")
    sample_mb = min(megabytes, context.xlnet.tokenizer.sample_mb)
    return Node(
        run,
        version=VERSION,
        rule="make_tokenizer",
        settings={
            "tokenizer": context.setting("xlnet.tokenizer"),
            "key": "xlnet.tokenizer.vocab_size",
            "exact": True,
        },
        inputs={
            "corpus": corpus.node(context),
            "download": read_checkpoint.starting_weights(context)
            if context.xlnet.model.hub
            else None,
        },
        files=[context.files("xlnet.tokenizer.path")],
        public={"xlnet/tokenizer": ""},
        minutes=10 + sample_mb / 4 + megabytes / 2000,
        gb=2 + sample_mb / 25,
    )


def run(job: Job, *, corpus: Path | None = None, download: Path | None = None) -> None:
    from surefoot.text.tokenizer_making import make_tokenizer

    make_tokenizer(job, corpus=corpus, download=download)
