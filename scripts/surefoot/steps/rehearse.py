"""Runs a branch's steps for a few updates in a scratch folder, and forecasts what they cost."""

import gc
import importlib
import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from surefoot.artifacts.files import files_under
from surefoot.artifacts.forecasts import forecast_lines
from surefoot.artifacts.job import Forecast, Job
from surefoot.artifacts.manifest import MANIFEST, Play
from surefoot.artifacts.progress import peak_memory, reset_peak_memory
from surefoot.errors import UserError

log = logging.getLogger(__name__)


def _cost(
    job: Job, play: Play, step: Callable[..., None], scratch: Path, start_seconds: float
) -> dict[str, float]:
    """`start_seconds` is what a job that trains takes to start, nearly all of it for imports."""
    forecast, out = Forecast(), scratch / play.name
    inputs: dict[str, Path | list[Path]] = {
        role: scratch / names / MANIFEST
        if isinstance(names, str)
        else [scratch / name / MANIFEST for name in names]
        for role, names in play.played.items()
    }
    gc.collect()
    reset_peak_memory()
    started = time.monotonic()
    try:
        step(Job(play.name, play.recipe, out, job.machine, forecast), **play.given, **inputs)
    except UserError as error:
        raise UserError(f"{play.name} failed its rehearsal. {error}") from error
    starting = start_seconds if forecast.resume_bytes else 0
    return {
        "seconds": starting + time.monotonic() - started + forecast.more_seconds,
        "memory_bytes": peak_memory(),
        "gpu_bytes": forecast.gpu_bytes,
        "artifact_bytes": sum(path.stat().st_size for path in files_under(out)),
        "resume_bytes": forecast.resume_bytes,
    }


def run(job: Job, *, plays: list[str]) -> None:
    """Each of `plays` is a `Play` as JSON. The costs are those of one job of each step."""
    cast, jobs = list(map(Play.model_validate_json, plays)), job.setting("jobs", dict[str, int])
    steps = [importlib.import_module(f"surefoot.steps.{play.module}").run for play in cast]
    start_seconds = time.time() - psutil.Process().create_time()
    # The scratch folder lies beside the real outputs, so that their disk is rehearsed too.
    with (
        job.publish("rehearsal") as draft,
        tempfile.TemporaryDirectory(dir=draft.folder) as scratch,
    ):
        for play, step in zip(cast, steps, strict=True):
            cost = _cost(job, play, step, Path(scratch), start_seconds)
            if not play.brief:
                draft.facts[play.name] = cost | {"jobs": jobs[play.name]}
                log.info("%s", forecast_lines({play.name: draft.facts[play.name]})[0])
