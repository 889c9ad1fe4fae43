"""Reads the user's text, and sets the held-out documents aside."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.files import CORPUS, HELD_OUT
from surefoot.graph.node import Node
from surefoot.steps.text import demo_text


@once
def node(given: Context) -> Node | None:
    if not given.xlnet.has_text or given.xlnet.records.path:
        return None
    megabytes = given.megabytes("xlnet")
    return Node(
        run,
        version=2,
        settings={"corpus": given.setting("xlnet.corpus")},
        inputs={"demo": demo_text.node(given)},
        files=[given.files(CORPUS), given.files(HELD_OUT)],
        minutes=10 + megabytes / 50,
        gb=2 + megabytes / 5000,
    )


def run(job: Job, *, demo: Path | None = None) -> None:
    from surefoot.text.preparing import prepare_corpus

    prepare_corpus(job, demo=demo)
