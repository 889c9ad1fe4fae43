"""Trains a tokenizer on a corpus, or checks and adopts the user's."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import ends
from surefoot.graph.node import Node
from surefoot.steps.text import corpus, read_checkpoint

VERSION = 1


@ends("tokenizer")
def node(given: Context) -> Node:
    megabytes = given.megabytes("xlnet")
    sample_mb = min(megabytes, given.xlnet.tokenizer.sample_mb)
    return Node(
        run,
        version=VERSION,
        rule="make_tokenizer",
        settings={
            "tokenizer": given.setting("xlnet.tokenizer"),
            "key": "xlnet.tokenizer.vocab_size",
            "exact": True,
        },
        inputs={
            "corpus": corpus.node(given),
            "download": read_checkpoint.starting_weights(given) if given.xlnet.model.hub else None,
        },
        files=[given.files("xlnet.tokenizer.path")],
        public={"xlnet/tokenizer": ""},
        minutes=10 + sample_mb / 4 + megabytes / 2000,
        gb=2 + sample_mb / 25,
    )


def run(job: Job, *, corpus: Path | None = None, download: Path | None = None) -> None:
    from surefoot.text.tokenizer_making import make_tokenizer

    make_tokenizer(job, corpus=corpus, download=download)
