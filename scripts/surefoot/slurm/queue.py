"""The user's jobs, as SLURM's queue and its accounting list them."""

from typing import NamedTuple

from surefoot.slurm.commands import SlurmError, ask

ENDED = (
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
).split()


class Listed(NamedTuple):
    id: str
    state: str
    reason: str
    name: str

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED


def own_jobs() -> dict[str, Listed]:
    """Lists the user's jobs by id. One that has ended stays for MinJobAge, usually five minutes."""
    listed = ask("squeue", "--all", "--me", "--states=all", "--noheader", "--format=%i|%T|%r|%j")
    jobs = (Listed(*line.split("|", 3)) for line in listed.splitlines() if line.count("|") >= 3)
    return {job.id: job for job in jobs}


def accounted_state(job: str) -> str | None:
    """Returns the state in which a job ended, or None if the accounting cannot tell."""
    try:
        said = ask("sacct", "--allocations", "-nP", "--format=State", f"--jobs={job}").split()
    except SlurmError:  # Many clusters keep no accounts, and the job's own files then decide.
        return None
    return said[0] if said and said[0] in ENDED else None
