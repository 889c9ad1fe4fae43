"""Writes the demo's made-up text."""

from surefoot.artifacts.job import Job
from surefoot.demo.text import write_stories
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node


@once
def node(given: Context) -> Node | None:
    return Node(run, version=1) if given.xlnet.uses_demo_text else None


def run(job: Job) -> None:
    with job.publish("demo_text") as draft:
        write_stories(draft.folder / "stories.txt")
