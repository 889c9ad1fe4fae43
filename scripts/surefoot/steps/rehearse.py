"""Runs a branch's steps for a few updates in a scratch folder, and forecasts what they cost."""

import gc
import importlib
import logging
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from surefoot.artifacts.files import files_under
from surefoot.artifacts.forecasts import forecast_lines
from surefoot.artifacts.job import Forecast, Job
from surefoot.artifacts.manifest import MANIFEST, Play
from surefoot.artifacts.progress import peak_memory, reset_peak_memory
from surefoot.errors import UserError
from surefoot.graph.node import Node
from surefoot.graph.settings import counted

log = logging.getLogger(__name__)


def node(branch: str, steps: list[Node]) -> Node | None:
    """Makes the branch's steps that take devices wait for a rehearsal of one job of each rule."""
    cast = [each for each in steps if each.runtime == branch and (each.devices or each.understudy)]
    if not any(each.trainings for each in cast):
        return None
    first = {each.rule: each for each in reversed(cast)}
    plays = [
        each.understudy if isinstance(each.understudy, Node) else each
        for each in cast
        if first[each.rule] is each
    ]
    jobs, played = Counter(each.rule for each in cast), {each.name for each in plays}
    rehearsal = Node(
        run,
        version=1,
        name=f"rehearse_{branch}",
        settings={
            "jobs": {each.name: jobs[each.rule] for each in plays},
            "plays": {each.name: [each.version, counted(each.flat_settings)] for each in plays},
        },
        inputs={each.name: each for each in steps if each.is_gate and branch == "xlnet"}
        | {
            f"{each.name}_{role}": given
            for each in plays
            for role, given in each.edges()
            if not (isinstance(given, Node) and given.name in played)
        },
        files=[files for each in plays for files in each.files],
        runtime=branch,
        devices="rehearsal",
        plays=plays,
    )
    for each in cast:
        each.rehearsal = rehearsal if each.devices else None
    return rehearsal


def _cost(
    job: Job, play: Play, step: Callable[..., None], scratch: Path, start_seconds: float
) -> dict[str, float]:
    """Forecasts a step's cost.

    `start_seconds` is what a job that trains takes to start, nearly all of it for imports.
    """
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
    import psutil

    cast, jobs = list(map(Play.model_validate_json, plays)), job.setting("jobs", dict[str, int])
    steps = [importlib.import_module(f"surefoot.steps.{play.module}").run for play in cast]
    importlib.import_module("surefoot.runner.training")  # Every trainer starts with this import.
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
