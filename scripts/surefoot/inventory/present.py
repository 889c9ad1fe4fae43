"""The steps that a study's config now asks for, and its running and queued jobs."""

import os
import shutil
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Self

from surefoot.artifacts.outline import OUTLINE, Outline
from surefoot.artifacts.state import read_state
from surefoot.config.dotted import merged
from surefoot.config.loading import read_config
from surefoot.disk import is_locked
from surefoot.errors import UserError
from surefoot.graph.users_files import Files
from surefoot.slurm.commands import SlurmError
from surefoot.slurm.queue import own_jobs
from surefoot.store.outlines import outline_of
from surefoot.store.soundness import Soundness
from surefoot.store.store import Store
from surefoot.workflow.jobs import checksum_memory
from surefoot.workflow.plan import Plan


def _config_of(files: list[Path], overrides: dict[str, Any]) -> dict[str, Any]:
    return reduce(merged, (*map(read_config, files), overrides), {})


def _store_of(results: Path) -> Store:
    return Store(results, soundness=Soundness(checksum_memory()))


@dataclass
class Present:
    store: Store
    origin: dict[str, Any]
    """What the last run noted of itself. It is empty if this version has not run here."""
    outlines: dict[Path, Outline]
    """Each run's outline, by its folder."""
    files: list[Files] = field(default_factory=list)
    is_current: bool = True
    """Whether these are the present config's steps. If it cannot be found, they are the last
    run's."""

    @classmethod
    def of_last_run(cls, results: Path) -> Self:
        origin = (store := _store_of(results)).read("origin") or {}
        runs = origin.get("runs", [path.parent.name for path in results.glob(f"runs/*/{OUTLINE}")])
        folders = [results / "runs" / run for run in runs]
        if (results / OUTLINE).exists() or not folders:
            folders = [results]
        return cls(store, origin, {each: Outline.of(each) for each in folders}, is_current=False)

    @classmethod
    def of(cls, results: Path, configfile: Path | None = None) -> Self:
        """Reads `configfile`, or else the files that the last run was started with."""
        origin, real = (store := _store_of(results)).read("origin") or {}, results.resolve()
        directory = Path() if configfile else real / origin.get("directory", "")
        files = [configfile] if configfile else list(map(Path, origin.get("config_files", [])))
        if not (configfile or (files and all((directory / each).is_file() for each in files))):
            return cls.of_last_run(results)
        with chdir(directory):
            config = _config_of(files, {} if configfile else origin["overrides"])
            plan = Plan(config, files, uses_slurm=lambda: origin.get("on_slurm", False))
            if plan.results.resolve() == real:
                plan.take_over()
                outlines = {results / g.folder: outline_of(g, plan.store) for g in plan.graphs}
                read = [files for job in plan.jobs.values() for files in job.node.users_files]
                return cls(store, origin, outlines, [each for each in read if each.key])
        if configfile:
            raise UserError(f"{configfile} has `results: {plan.results}`, and not {results}.")
        return cls.of_last_run(results)

    @cached_property
    def is_running(self) -> bool:
        return is_locked(self.store.results / "work" / ".lock")

    @cached_property
    def _in_the_queue(self) -> set[str] | None:
        """Returns the queued jobs' ids, or None where SLURM does not answer or is not here."""
        try:
            if shutil.which("squeue"):
                return {job.id for job in own_jobs().values() if not job.has_ended}
        except SlurmError:
            pass  # The jobs' own states then count.
        return None

    def is_alive(self, out: Path) -> bool:
        """Returns whether a job writes this artifact, or waits in a queue to do so."""
        if is_locked(out.with_name(f".{out.name}.lock")):
            return True
        state = read_state(out)
        if not (state and state.status in ("queued", "running", "paused")):
            return False
        if state.slurm_job and self._in_the_queue is not None:
            return state.slurm_job in self._in_the_queue
        return state.status == "queued" and (self.is_running or bool(state.slurm_job))


def jobs_of(folder: Path, pattern: str) -> list[Path]:
    """Lists the folders of a step's jobs, with those of shards that have only begun."""
    path = Path(os.path.normpath(folder / pattern))
    if "*" not in path.name:
        return [path]
    states = path.parent.glob(f".{path.name}.state.json")
    return [each.with_name(each.name[1:].partition(".")[0]) for each in sorted(states)] or [path]
