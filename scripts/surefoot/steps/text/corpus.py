"""Reads the user's text, and sets the held-out documents aside."""

from collections import defaultdict
from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.files import CORPUS, HELD_OUT
from surefoot.graph.node import Node
from surefoot.steps.text import demo_text


def _has_copies_across_splits(given: Context) -> bool:
    """Returns whether the same bytes are named both for training and to be kept from it."""
    if not (files := given.files(CORPUS)):
        return False
    held_out, named = given.files(HELD_OUT), defaultdict(set)
    for split, each in zip(files.splits, files.checksums.values(), strict=True):
        named[split or "train"].add(each)
    if held_out and not set(held_out.checksums.values()).isdisjoint(files.checksums.values()):
        return True
    return not named["train"].isdisjoint(named["val"] | named["test"])


@once
def node(given: Context) -> Node | None:
    if not given.xlnet.has_text or given.xlnet.records.path:
        return None
    megabytes = given.megabytes("xlnet")
    # This counts only where it changes the result, so that other studies keep their keys.
    copies = {"copies": "left out"} if _has_copies_across_splits(given) else {}
    return Node(
        run,
        version=2,
        settings={"corpus": given.setting("xlnet.corpus"), **copies},
        inputs={"demo": demo_text.node(given)},
        files=[given.files(CORPUS), given.files(HELD_OUT)],
        minutes=10 + megabytes / 50,
        gb=2 + megabytes / 5000,
    )


def run(job: Job, *, demo: Path | None = None) -> None:
    from surefoot.text.preparing import prepare_corpus

    prepare_corpus(job, demo=demo)
