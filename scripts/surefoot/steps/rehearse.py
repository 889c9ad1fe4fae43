"""Runs a branch's steps for a few updates in a scratch folder, and forecasts what they cost."""

import gc
import importlib
import logging
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from surefoot.artifacts import MANIFEST, Job
from surefoot.artifacts.job import Forecast
from surefoot.artifacts.manifest import RehearsedStep
from surefoot.disk import files_under
from surefoot.errors import UserError
from surefoot.graph import Node
from surefoot.graph.settings import counted
from surefoot.hardware import peak_memory, reset_peak_memory
from surefoot.wording.quantities import forecast_lines

log = logging.getLogger(__name__)


def node(branch: str, steps: list[Node]) -> Node | None:
    """Makes the branch's steps that take devices wait for a rehearsal of one job of each rule."""
    eligible = [
        each for each in steps if each.runtime == branch and (each.devices or each.rehearsed_as)
    ]
    if not any(each.trainings or each.rule.startswith("score_pairs") for each in eligible):
        return None
    first = {each.rehearsed_with: each for each in reversed(eligible)}
    rehearsed = [
        each.rehearsed_as if isinstance(each.rehearsed_as, Node) else each
        for each in eligible
        if first[each.rehearsed_with] is each
    ]
    jobs = Counter(each.rehearsed_with for each in eligible)
    names = {each.name for each in rehearsed}
    rehearsal = Node(
        run,
        version=1,
        name=f"rehearse_{branch}",
        settings={
            "jobs": {each.name: jobs[each.rehearsed_with] for each in rehearsed},
            "plays": {each.name: [each.version, counted(each.flat_settings)] for each in rehearsed},
        },
        inputs={each.name: each for each in steps if each.gate_of == branch}
        | {
            f"{each.name}_{role}": source
            for each in rehearsed
            for role, source in each.edges()
            if not (isinstance(source, Node) and source.name in names)
        },
        files=[files for each in rehearsed for files in each.files],
        runtime=branch,
        devices="rehearsal",
        rehearses=rehearsed,
    )
    for each in eligible:
        each.rehearsal = rehearsal if each.devices else None
    return rehearsal


def _cost(
    job: Job,
    step: RehearsedStep,
    run_step: Callable[..., None],
    scratch: Path,
    start_seconds: float,
) -> dict[str, float]:
    """`start_seconds` is what a job that trains takes to start, nearly all of it for imports."""
    forecast, out = Forecast(), scratch / step.name
    inputs: dict[str, Path | list[Path]] = {
        role: scratch / names / MANIFEST
        if isinstance(names, str)
        else [scratch / name / MANIFEST for name in names]
        for role, names in step.made.items()
    }
    gc.collect()
    reset_peak_memory()
    started = time.monotonic()
    try:
        run_step(Job(step.name, step.config, out, job.machine, forecast), **step.stored, **inputs)
    except UserError as error:
        raise UserError(f"{step.name} failed its rehearsal. {error}") from error
    starting = start_seconds if forecast.resume_bytes else 0
    return {
        "seconds": starting + time.monotonic() - started + forecast.more_seconds,
        "memory_bytes": peak_memory(),
        "gpu_bytes": forecast.gpu_bytes,
        "artifact_bytes": sum(path.stat().st_size for path in files_under(out))
        + forecast.more_bytes,
        "resume_bytes": forecast.resume_bytes,
        "epochs": forecast.epochs,
    }


def run(job: Job, *, steps: list[str]) -> None:
    """Each of `steps` is a `RehearsedStep` as JSON. The costs are those of one job of each step."""
    import psutil

    rehearsed = list(map(RehearsedStep.model_validate_json, steps))
    jobs = job.setting("jobs", dict[str, int])
    runs = [importlib.import_module(f"surefoot.steps.{step.module}").run for step in rehearsed]
    importlib.import_module("surefoot.runner.training")  # Every trainer starts with this import.
    start_seconds = time.time() - psutil.Process().create_time()
    # The scratch folder lies beside the real outputs, so that their disk is rehearsed too.
    with (
        job.publish("rehearsal") as draft,
        tempfile.TemporaryDirectory(dir=draft.folder) as scratch,
    ):
        draft.facts = costs = dict[str, dict[str, float]]()
        for step, run_step in zip(rehearsed, runs, strict=True):
            cost = _cost(job, step, run_step, Path(scratch), start_seconds)
            if not step.brief:
                costs[step.name] = cost | {"jobs": jobs[step.name]}
                log.info("%s", forecast_lines({step.name: costs[step.name]})[0])
