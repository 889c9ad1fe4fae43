"""Why a job ended without its output, and whether another is worth submitting."""

import re
from dataclasses import dataclass, replace
from enum import Enum

from surefoot.errors import UserError

MOST_IDLE_ROUNDS = 3


class Ending(Enum):
    PAUSED = "saved and stopped"
    TIMEOUT = "reached its time limit"
    MEMORY = "ran out of memory"
    KILLED = "was killed, most likely for memory"
    LOST = "was pre-empted, or lost its node"
    CANCELLED = "was cancelled"
    ERROR = "failed"


def ending_of(state: str, log: str) -> Ending:
    """From the job's state and SLURM's log. A step's death leaves the job itself merely FAILED.

    SLURM's words come first: when one rank is killed, the others end with errors of their own.
    """
    memory = r"oom[-_]kill|Out Of Memory|exceeded (\w+ )?memory limit"
    if state == "OUT_OF_MEMORY" or re.search(
        rf"^.*(slurmstepd|srun).*({memory})", log, re.M | re.I
    ):
        return Ending.MEMORY
    if state in ("TIMEOUT", "DEADLINE") or "DUE TO TIME LIMIT" in log:
        return Ending.TIMEOUT
    if state in ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL") or re.search("DUE TO (PREEMPT|NODE)", log):
        return Ending.LOST
    if state == "CANCELLED" or re.search(r"\*\*\* JOB \d+ .*CANCELLED AT", log):
        return Ending.CANCELLED
    if re.search("^paused after step", log, re.M):
        return Ending.PAUSED
    if not state and "Error" not in log:  # It left the queue unseen; a rerun republishes.
        return Ending.LOST
    # Lightning also kills all ranks when one of them reports an error.
    own_fault = re.search(r"^(\[rank\d+\]: )?(error: |Traceback )", log, re.M)
    killed = re.search(r"non-zero exit status 137\.|^srun: error: .*: Killed$", log, re.M)
    return Ending.KILLED if killed and not own_fault else Ending.ERROR


@dataclass(frozen=True)
class Request:
    minutes: int
    memory_mb: int
    idle_rounds: int = 0
    """Submissions in a row that were lost before any progress."""

    def within(self, most: "Request") -> "Request":
        return replace(
            self,
            minutes=min(self.minutes, most.minutes),
            memory_mb=min(self.memory_mb, most.memory_mb),
        )

    def __str__(self) -> str:
        return f"{self.minutes} min and {self.memory_mb} MB"


def next_request(ending: Ending, last: Request, most: Request, *, progress: bool) -> Request:
    """Raises `UserError` where another job would end the same way."""
    if ending in (Ending.PAUSED, Ending.TIMEOUT):
        more = Request(2 * last.minutes, last.memory_mb).within(most)
        if progress or more.minutes > last.minutes:
            return more
        raise UserError(
            f"It saved no progress in {last.minutes} min, the most that a job may ask for. Raise "
            "site.max_minutes, choose another partition, or raise resources.*.shards for data."
        )
    if ending in (Ending.MEMORY, Ending.KILLED):
        more = Request(last.minutes, 2 * last.memory_mb).within(most)
        if progress or more.memory_mb > last.memory_mb:
            return more
        raise UserError(
            f"It had {last.memory_mb} MB, the most that the partition gives. Set "
            "resources.*.memory_gb lower so that batches are sliced, or choose another partition."
        )
    if ending is Ending.LOST:
        idle_rounds = 0 if progress else last.idle_rounds + 1
        if idle_rounds <= MOST_IDLE_ROUNDS:
            return replace(last, idle_rounds=idle_rounds)
        raise UserError(
            f"That happened {idle_rounds} times before any save. Lower resources.*.save_minutes, "
            "or choose another partition."
        )
    raise UserError("It is not submitted again. The same command resumes it.")
