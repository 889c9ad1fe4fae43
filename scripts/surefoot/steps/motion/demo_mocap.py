"""Writes the demo's made-up captures."""

from surefoot.artifacts.job import Job
from surefoot.demo.mocap import write_takes


def run(job: Job) -> None:
    with job.publish("demo_mocap") as draft:
        write_takes(draft.folder)
