"""Writes a run's `report.html`."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.report.page import write_report
from surefoot.report.results import Results


def run(job: Job, *, results: Path) -> None:
    write_report(Results.of(results), job.out)
