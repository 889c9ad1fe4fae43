"""The names by which a run knows the jobs that an earlier, killed run has left in the queue."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from surefoot.disk import digest_of
from surefoot.slurm.commands import SlurmError, ask
from surefoot.slurm.queue import own_jobs


def logs_of(results: Path) -> Path:
    return results / "logs" / "slurm"


def name_prefix(*paths: Path) -> str:
    """Starts the name of every job for one results folder, or for one output in it."""
    return "surefoot-" + "".join(f"{digest_of(str(path.resolve()))[:10]}-" for path in paths)


def cancel_unwanted(results: Path, wanted: Iterable[Path]) -> None:
    """Cancels the study's jobs for all but the `wanted` artifacts. They would only waste time."""
    if not (logs_of(results).exists() and shutil.which("squeue")):
        return
    study, kept = name_prefix(results), tuple(name_prefix(results, out) for out in wanted)
    try:
        for job in own_jobs().values():
            if job.name.startswith(study) and not (job.has_ended or job.name.startswith(kept)):
                print(f"Cancelling SLURM job {job.id}: its settings have changed.", file=sys.stderr)
                ask("scancel", job.id)
    except SlurmError as error:
        print(f"{error} Any jobs of earlier settings stay in the queue.", file=sys.stderr)
