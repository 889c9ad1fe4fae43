"""Writes the demo's made-up text."""

from surefoot.artifacts import Job
from surefoot.demo.text import write_stories
from surefoot.graph import Context, Node, cached


@cached
def node(context: Context) -> Node | None:
    return Node(run, version=1) if context.xlnet.uses_demo_text else None


def run(job: Job) -> None:
    with job.publish("demo_text") as draft:
        write_stories(draft.folder / "stories.txt")
