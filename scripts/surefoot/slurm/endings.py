"""Why a job ended, and whether another is worth submitting."""

import re
from dataclasses import dataclass, replace
from enum import Enum

from surefoot.errors import UserError

MOST_IDLE_ROUNDS = 3


class Ending(Enum):
    DONE = "is done"
    PAUSED = "saved and stopped"
    TIMEOUT = "reached its time limit"
    MEMORY = "ran out of memory"
    KILLED = "was killed, most likely for memory"
    LOST = "was pre-empted, or lost its node"
    CANCELLED = "was cancelled"
    ERROR = "failed"


OUTCOMES = {
    "done": Ending.DONE,
    "paused": Ending.PAUSED,
    "killed": Ending.KILLED,
    "failed": Ending.ERROR,
}


def ending_of(state: str | None, outcome: str | None, log: str) -> Ending | None:
    """Judges by SLURM's state, the command's outcome and the job's log, any of which may be lost.

    SLURM's causes come before the command's: when one rank is killed, the others fail too. A kill
    for memory often leaves the state at FAILED, so SLURM's own lines in the log count as well.
    """
    said = "\n".join(re.findall(r"^(?:slurmstepd|srun:|\[[\dT:.-]+\] error:).*", log, re.M))
    memory = r"oom[-_]kill|Out Of Memory|exceeded (\w+ )?memory limit"
    if outcome == "done":
        return Ending.DONE
    if state == "OUT_OF_MEMORY" or re.search(memory, said, re.IGNORECASE):
        return Ending.MEMORY
    if state in ("TIMEOUT", "DEADLINE") or "DUE TO TIME LIMIT" in said:
        return Ending.TIMEOUT
    if state in ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL") or re.search("DUE TO (PREEMPT|NODE)", said):
        return Ending.LOST
    # The log of a job that SLURM has requeued may also hold the end of its earlier run.
    cancelled = r"\*\*\* JOB \d+ .*CANCELLED AT \S+ (DUE to SIGNAL [^*]*)?\*\*\*"
    if state == "CANCELLED" or re.search(cancelled, said):
        return Ending.CANCELLED
    return OUTCOMES[outcome] if outcome else None


@dataclass(frozen=True)
class Request:
    minutes: int
    """The time to ask for. With 0, the job gets the cluster's default."""
    memory_mb: int
    """The memory to ask for. With 0, the job gets the cluster's default."""
    idle_rounds: int = 0
    """Submissions in a row that were lost before any progress."""

    def within(self, most: "Request") -> "Request":
        return replace(
            self,
            minutes=min(self.minutes, most.minutes),
            memory_mb=min(self.memory_mb, most.memory_mb),
        )

    def __str__(self) -> str:
        return f"{self.minutes} min" + (f" and {self.memory_mb} MB" if self.memory_mb else "")


def next_request(ending: Ending, last: Request, most: Request, *, progress: bool) -> Request:
    """Returns what to ask for next, or raises `UserError` if another job would end the same way."""
    if ending in (Ending.PAUSED, Ending.TIMEOUT):
        more = Request(2 * last.minutes, last.memory_mb).within(most)
        if progress or more.minutes > last.minutes:
            return more
        raise UserError(
            f"It saved no progress in {last.minutes} min, the most that a job may ask for. Raise "
            "site.max_minutes, choose another partition or QOS, or raise resources.*.shards for "
            "data."
        )
    if ending in (Ending.MEMORY, Ending.KILLED):
        more = Request(last.minutes, 2 * last.memory_mb).within(most)
        if progress or more.memory_mb > last.memory_mb:
            return more
        had = f"{last.memory_mb} MB, the most" if last.memory_mb else "the memory"
        raise UserError(
            f"It had {had} that the partition gives. Set resources.*.memory_gb lower so that "
            "batches are split, or choose another partition."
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
