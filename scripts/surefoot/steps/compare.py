"""Writes the `report.html` of a study with variants or seeds."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.report.comparison import Comparison
from surefoot.report.results import Results


def run(job: Job, *, runs: Path, reports: list[Path]) -> None:
    """It reads each run through its outline. `reports` only say that all have finished."""
    results = {name: Results.of(runs / name) for name in job.setting("runs", list[str])}
    with job.publish("report") as draft:
        Comparison(results).write(draft.folder / "report.html")
