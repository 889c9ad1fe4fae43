"""Reads the user's text, and sets the held-out documents aside."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.graph.users_files import CORPUS, HELD_OUT
from surefoot.steps.text import demo_text


@cached
def node(context: Context) -> Node | None:
    if not context.xlnet.has_text or context.xlnet.records.path:
        return None
    megabytes = context.megabytes("xlnet")
    return Node(
        run,
        version=2,
        settings={"corpus": context.setting("xlnet.corpus")},
        inputs={"demo": demo_text.node(context)},
        files=[context.files(CORPUS), context.files(HELD_OUT)],
        minutes=10 + megabytes / 50,
        gb=2 + megabytes / 5000,
    )


def run(job: Job, *, demo: Path | None = None) -> None:
    from surefoot.text.preparing import prepare_corpus

    prepare_corpus(job, demo=demo)
