"""The room on disk that planned jobs need, by their rehearsals' forecasts."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from surefoot.artifacts.resuming import KEPT, resume_folder_of
from surefoot.disk import files_under
from surefoot.errors import UserError
from surefoot.wording.quantities import size
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan


def bytes_needed(plan: Plan, forecasts: Mapping[PlannedJob, Mapping[str, float]]) -> float:
    """A finished job deletes its checkpoints, so those count only for jobs that run at once."""
    lasting, passing = 0.0, []
    for job, forecast in forecasts.items():
        lasting += (1 + len(plan.places.get(job.node.key, ()))) * forecast["artifact_bytes"]
        if job.node.provenance.stable_keys:  # The last checkpoint before a decay stays.
            lasting += forecast["resume_bytes"] / (KEPT + 1)
        saved = sum(path.stat().st_size for path in files_under(resume_folder_of(job.out)))
        passing.append(max(0, forecast["resume_bytes"] - saved))
    at_once = None if plan.placement.slurm else plan.cores
    return lasting + sum(sorted(passing, reverse=True)[:at_once])


def require_room(plan: Plan, jobs: Iterable[PlannedJob], log: Path) -> None:
    """Adds up the jobs as far as they are rehearsed."""
    needed = bytes_needed(plan, {job: forecast for job in jobs if (forecast := job.forecast)})
    free = shutil.disk_usage(plan.store.root).free
    log.write_text(f"{size(needed)} needed, {size(free)} free\n", encoding="utf-8")
    if needed > free:
        raise UserError(
            f"The jobs still to run need {size(needed)} of disk, and {plan.results} has "
            f"{size(free)} free. Make room (`surefoot clean` lists what can go), or set `results` "
            "to a folder on another disk."
        )
