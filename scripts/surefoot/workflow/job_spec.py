"""All that a step's rule needs to know of one job."""

from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

RUN_ID = "SUREFOOT_RUN_ID"
RESOURCES = (
    "runtime mem_mb gres nodes slurm_partition slurm_account qos constraint max_minutes results "
    "follows"
).split()
"""The last three are for our own executor. The others have the names that SLURM's plugin knows."""
type Resources = dict[str, str | int | None]


def marks_of(results: Path, run_id: str) -> Path:
    """Returns the folder for the outputs of the rules that store nothing, which ends with a run."""
    return results / "work" / "marks" / run_id


class JobSpec(BaseModel):
    step: str
    inputs: dict[str, list[str]]
    """The paths by role. Those of a rehearsal are all under one."""
    after: list[str]
    runtime: str
    container: str | None
    threads: int
    python: str
    options: str
    rehearsed_steps: list[str]

    def container_of(self, runtime: str | None) -> str | None:
        if runtime not in (None, self.runtime):
            raise ValueError(f"{self.step} runs in {self.runtime}, and its rule names {runtime}")
        return self.container

    def options_for(self, roles: Collection[str]) -> str:
        """A rule that left out an optional input would store another result under the same key."""
        if missing := self.inputs.keys() - set(roles):
            raise ValueError(f"the rule of {self.step} lacks the input {min(missing)}")
        return self.options
