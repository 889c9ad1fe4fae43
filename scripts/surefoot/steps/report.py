"""Writes `report.html`."""

from pathlib import Path

from surefoot.artifacts.files import atomic
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.report.page import render


def run(job: Job, *, artifacts: list[Path]) -> None:
    names = job.setting("artifacts", list[str])
    made = {name: Artifact.open(path) for name, path in zip(names, artifacts, strict=True)}
    with atomic(job.out) as partial:
        partial.write_text(render(made), encoding="utf-8")
