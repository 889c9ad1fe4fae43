"""Writes a run's `report.html`."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.report.page import write_report
from surefoot.report.results import Results


def run(job: Job, *, results: Path, steps: list[Path]) -> None:
    """The outline in `results` names each of `steps`, so the report finds them there."""
    with job.publish("report") as draft:
        write_report(Results.of(results), draft.folder / "report.html")
