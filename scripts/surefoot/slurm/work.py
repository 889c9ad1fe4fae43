"""One of Snakemake's jobs, and what its next SLURM job asks for."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from surefoot.artifacts.resuming import resume_folder_of
from surefoot.errors import UserError
from surefoot.slurm.batch import Batch, Exit
from surefoot.slurm.endings import Request
from surefoot.slurm.limits import partition

THREAD_VARIABLES = (
    "OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS"
).split()


@dataclass(frozen=True)
class Place:
    """Where a job runs, by the names of `sbatch`'s options. Jobs of one place share its limits."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None


@dataclass(eq=False)
class Work:
    """One of Snakemake's jobs. It may take several SLURM jobs, one after the other."""

    title: str
    """The name by which messages call the work."""
    rule: str
    prefix: str
    """The start of the name of every SLURM job that writes the same output."""
    fingerprint: str
    """The rest of the SLURM jobs' name, which is equal for jobs that do the same."""
    command: list[str]
    logs: Path
    """The folder for its SLURM jobs' logs."""
    place: Place
    request: Request
    cores: int = 1
    nodes: int = 1
    options: list[str] = field(default_factory=list)
    """Further options for `sbatch`."""
    out: Path | None = None
    """The artifact of a step. A rule of the user's own has none, and is never resubmitted."""
    follows: bool = False
    """Whether the stored artifact holds, as long as its inputs have come out as before."""
    log: Path | None = None
    max_minutes: int = 0
    mb_a_core: int = 0
    """The most memory that its partition gives for each core. 0 is no limit."""

    @property
    def name(self) -> str:
        return self.prefix + self.fingerprint

    @property
    def exit_file(self) -> Path:
        return self.logs / f".{self.name}.exit.json"

    def exit_of(self, job: str) -> Exit | None:
        found = Exit.find(self.exit_file)
        return found if found and found.slurm_job == job else None

    def log_of(self, job: str) -> Path:
        return self.logs / f"{job}.log"

    def checkpoints(self) -> set[Path]:
        return set(resume_folder_of(self.out).glob("*/step-*")) if self.out else set()

    def fit_to_partition(self) -> Request:
        """Cuts a step's request down to what can ever start there, and returns that limit."""
        found = partition(self.place.partition)
        if self.nodes > found.nodes:
            raise UserError(
                f"It needs {self.nodes} node(s), and partition {found.name} gives a job "
                f"{found.nodes}. Lower resources.*.nodes, or choose another partition."
            )
        # A cluster that does not count memory says that each node has 1 MB.
        memory_mb = found.memory_mb if found.memory_mb > 1 else 0
        most = Request(int(min(found.minutes, self.max_minutes)), memory_mb)
        self.cores, self.request = min(self.cores, found.cores), self.request.within(most)
        self.mb_a_core = found.mb_a_core
        return most

    def sbatch_options(self) -> list[str]:
        for_memory = math.ceil(self.request.memory_mb / self.mb_a_core) if self.mb_a_core else 0
        options = vars(self.place) | {
            "job-name": self.name,
            "comment": f"rule_{self.rule}",
            "output": os.fspath(self.logs.absolute()).replace("%", "%%") + "/%j.log",
            "export": "ALL",
            "cpus-per-task": max(self.cores, for_memory),
            "time": self.request.minutes,
            "mem": self.request.memory_mb,
        }
        return [f"--{name}={value}" for name, value in options.items() if value] + self.options

    def script(self) -> str:
        return Batch(
            command=self.command,
            variables=dict.fromkeys(THREAD_VARIABLES, str(self.cores)) if self.out else {},
            exit_file=self.exit_file,
            out=self.out,
            log=self.log,
            minutes=self.request.minutes,
        ).script()
