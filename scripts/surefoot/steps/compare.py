"""Writes the `report.html` of a study with variants or seeds."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.report.comparison import Comparison
from surefoot.report.results import Results


def run(job: Job, *, reports: list[Path]) -> None:
    Comparison({path.parent.name: Results.of(path.parent) for path in reports}).write(job.out)
