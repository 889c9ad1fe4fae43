"""Runs real steps for a few updates in a scratch folder, and forecasts what the full ones cost."""

import gc
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from shutil import disk_usage

import psutil

from surefoot.artifacts.files import files_under
from surefoot.artifacts.job import Forecast, Job
from surefoot.artifacts.manifest import Recipe
from surefoot.artifacts.progress import duration, peak_memory, reset_peak_memory, size
from surefoot.errors import UserError

log = logging.getLogger(__name__)


@dataclass
class Rehearsal:
    job: Job
    scratch: Path
    start_seconds: float
    """What a job that trains takes to start, nearly all of it to import Lightning."""
    costs: dict[str, dict[str, float]] = field(default_factory=dict)

    def play(
        self,
        name: str,
        run: Callable[..., None],
        *,
        brief: bool = False,
        jobs: int = 1,
        **inputs: object,
    ) -> Path:
        """Runs a step with the recipe that the real job will get, and returns its artifact.

        A `brief` step takes seconds whatever its settings, and gets no forecast. Of a step that
        runs as several `jobs`, the time and memory are one's, and the disk is that of all.
        """
        forecast, out = Forecast(), self.scratch / name
        gc.collect()
        reset_peak_memory()
        started = time.monotonic()
        try:
            run(
                Job(name, self.job.setting(name, Recipe), out, self.job.machine, forecast), **inputs
            )
        except UserError as error:
            raise UserError(f"{name} failed its rehearsal. {error}") from error
        if brief:
            return out
        starting = self.start_seconds if forecast.resume_bytes else 0
        cost = self.costs[name] = {
            "jobs": jobs,
            "seconds": starting + time.monotonic() - started + forecast.more_seconds,
            "memory_bytes": peak_memory(),
            "gpu_bytes": forecast.gpu_bytes,
            "disk_bytes": jobs * sum(path.stat().st_size for path in files_under(out))
            + forecast.resume_bytes,
        }
        log.info(
            "%s will take about %s, %s of memory%s and %s of disk",
            name,
            duration(cost["seconds"]) + (f" in each of {jobs} jobs" if jobs > 1 else ""),
            size(cost["memory_bytes"]),
            f", {size(forecast.gpu_bytes)} on each GPU" if forecast.gpu_bytes else "",
            size(cost["disk_bytes"]),
        )
        return out


@contextmanager
def rehearsal(job: Job) -> Iterator[Rehearsal]:
    start_seconds = time.time() - psutil.Process().create_time()
    with job.publish("rehearsal") as draft:
        # Beside the real outputs, so that their disk is rehearsed too.
        with tempfile.TemporaryDirectory(dir=draft.folder) as scratch:
            played = Rehearsal(job, Path(scratch), start_seconds)
            yield played
        draft.facts = played.costs
        costs = played.costs.values()
        seconds = sum(cost["jobs"] * cost["seconds"] for cost in costs)
        log.info("in all, about %s of jobs", duration(seconds))
        needed, free = max(cost["disk_bytes"] for cost in costs), disk_usage(draft.folder).free
        if needed > free:
            raise UserError(
                f"Training needs {size(needed)} of disk, and {job.out.parent} has {size(free)} "
                "free. Make room, or set `results` to a folder on another disk."
            )
