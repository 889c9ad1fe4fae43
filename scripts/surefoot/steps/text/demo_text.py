"""Writes the demo's made-up text."""

from surefoot.artifacts.job import Job
from surefoot.demo.text import write_stories


def run(job: Job) -> None:
    with job.publish("demo_text") as draft:
        write_stories(draft.folder / "stories.txt")
