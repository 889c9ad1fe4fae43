"""Snakemake's SLURM executor, taught to fit, resubmit and adopt our jobs.

Snakemake's own `retries` cannot tell a time limit from a real error. The plugin also waits for
ever for a job that pre-emption has ended, or that has left the queue unseen.
"""

import shlex
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import snakemake_executor_plugin_slurm as plugin
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from surefoot.artifacts.job import resume_folder_of
from surefoot.artifacts.manifest import folder_of
from surefoot.errors import UserError
from surefoot.slurm import queries
from surefoot.slurm.endings import Ending, Request, ending_of, next_request

LONGEST_SLEEP_SECONDS = 60
UNSEEN_SECONDS = 15  # Accounting lags behind the queue, and a requeued job passes through states.


@dataclass
class Submissions:
    """What a run tells its executor, and hears back."""

    family: str
    """The start of the names of all SLURM jobs on one results folder."""
    logs: Path
    max_minutes: int
    member: str = ""
    """The rest of the name: equal for runs whose jobs do the same."""
    given_up: dict[Path, str] = field(default_factory=dict)
    """Why a job was not submitted again, by its log."""


@dataclass
class Round:
    request: Request
    most: Request
    checkpoints: set[Path] = field(default_factory=set)
    since: float = 0.0


def _is_ours(job: Any) -> bool:
    """Rules of a workflow that imports ours keep the plugin's behaviour."""
    return not job.is_group() and "recipe" in job.params.keys()  # noqa: SIM118


def _checkpoints(job: Any) -> set[Path]:
    return set(resume_folder_of(folder_of(Path(job.output.artifact))).glob("*/step-*"))


def _comment(job: Any) -> str:
    wildcards = get_job_wildcards(job)
    return f"rule_{job.name}" + (f"_wildcards_{wildcards}" if wildcards else "")


class Executor(plugin.Executor):  # type: ignore[misc]
    submissions: ClassVar[Submissions]

    def __post_init__(self) -> None:
        self.rounds: dict[Any, Round] = {}
        self.unseen_since: dict[str, float] = {}
        self.left_running: dict[str, queries.Queued] | None = None
        super().__post_init__()
        self.slurm_logdir = self.submissions.logs.absolute()

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """SLURM knows the user's default account, where the plugin would guess one."""
        account = job.resources.get("slurm_account")
        yield f" -A {shlex.quote(str(account))}" if account else ""

    def get_job_args(self, job: Any) -> str:
        """The job works out its threads again, and must not ask `srun` for more than it has."""
        cores = job.resources.get("cpus_per_task") or job.threads
        return f"{super().get_job_args(job)} --max-threads {max(1, cores)}"

    def run_jobs(self, jobs: list[Any]) -> None:
        if self.left_running is None:  # Only now does this run hold the results folder.
            self.run_uuid = self.submissions.family + self.submissions.member
            found = [j for j in queries.own_jobs() if j.name.startswith(self.submissions.family)]
            self._cancel([job for job in found if job.name != self.run_uuid])
            self.left_running = {job.comment: job for job in found if job.name == self.run_uuid}
        super().run_jobs(jobs)

    def _cancel(self, jobs: list[queries.Queued]) -> None:
        for job in jobs:
            self.logger.info(f"Cancelling SLURM job {job.id}: its settings or inputs have changed.")
        queries.cancel(jobs)

    def run_job(self, job: Any) -> None:
        if not _is_ours(job):
            super().run_job(job)
            return
        try:
            self.rounds[job] = self._fitted(job)
            adopted = self._adopt(job)
        except UserError as error:
            self._give_up(SubmittedJobInfo(job), str(error))
            return
        if not adopted:
            self._submit(job)

    def _fitted(self, job: Any) -> Round:
        """A request beyond the partition's limits would be refused, or would wait for ever."""
        resources = job.resources
        partition = queries.partition(resources.get("slurm_partition"))
        if (nodes := resources.get("nodes", 1)) > partition.nodes:
            raise UserError(
                f"It needs {nodes} node(s), and partition {partition.name} gives a job "
                f"{partition.nodes}. Lower resources.*.nodes, or choose another partition."
            )
        if not resources.get("cpus_per_task"):
            resources.cpus_per_task = min(job.threads, partition.cores)
        minutes = int(min(partition.minutes, self.submissions.max_minutes))
        # A cluster that does not count memory says that each node has 1 MB.
        most = Request(minutes, partition.memory_mb if partition.memory_mb > 1 else 0)
        return Round(Request(resources.runtime, resources.mem_mb).within(most), most)

    def _adopt(self, job: Any) -> bool:
        """Takes over a job of a killed run, with its place in the queue and all its progress."""
        if not (self.left_running and (earlier := self.left_running.pop(_comment(job), None))):
            return False
        if any(map(self.dag.finished, self.dag.job_dependencies(job))):
            self._cancel([earlier])
            return False
        self.logger.info(f"{job.name} goes on in SLURM job {earlier.id}, of an earlier run.")
        log = self.slurm_logdir / f"rule_{job.name}" / get_job_wildcards(job) / f"{earlier.id}.log"
        self.rounds[job].since = time.monotonic()
        self.report_job_submission(SubmittedJobInfo(job, earlier.id, {"slurm_logfile": log}))
        return True

    def _submit(self, job: Any) -> None:
        this = self.rounds[job]
        this.checkpoints, this.since = _checkpoints(job), time.monotonic()
        job.resources.runtime, job.resources.mem_mb = this.request.minutes, this.request.memory_mb
        super().run_job(job)

    def _give_up(self, info: SubmittedJobInfo, why: str, **details: Any) -> None:
        self.submissions.given_up[Path(info.job.log[0])] = why
        super().report_job_error(info, f"{why} ", **details)

    def report_job_success(self, info: SubmittedJobInfo) -> None:
        if _is_ours(info.job):  # Its screen was the node's, and a forecast is worth seeing.
            with suppress(FileNotFoundError):  # A file server may not show it yet.
                for line in Path(info.job.log[0]).read_text("utf-8", "replace").splitlines():
                    if " about " in line or ": done in " in line:
                        self.logger.info(line)
        super().report_job_success(info)

    def report_job_error(self, info: SubmittedJobInfo, msg: str = "", **details: Any) -> None:
        job = info.job
        if job not in self.rounds or not self.wait:
            super().report_job_error(info, msg, **details)
            return
        if not info.external_jobid:
            self._give_up(info, msg.partition("sbatch call:")[0].strip())
            return
        this, ending = self.rounds[job], self._ending(info)
        what = f"SLURM job {info.external_jobid} {ending.value}."
        progress = bool(_checkpoints(job) - this.checkpoints)
        try:
            this.request = next_request(ending, this.request, this.most, progress=progress)
        except UserError as error:
            self._give_up(info, f"{what} {error} See {info.aux['slurm_logfile']}.", **details)
            return
        self.logger.info(f"{job.name}: {what} Submitting it again, with {this.request}.")
        self._submit(job)

    def _states(self) -> dict[str, str] | None:
        try:
            jobs = queries.own_jobs("--states=all", f"--name={self.run_uuid}")
        except queries.SlurmError as error:
            self.logger.warning(f"{error} Asking again later.")
            return None
        return {job.id: job.state for job in jobs}

    def _ending(self, info: SubmittedJobInfo) -> Ending:
        state, log = (self._states() or {}).get(info.external_jobid, ""), info.aux["slurm_logfile"]
        return ending_of(state, log.read_text("utf-8", "replace") if log.exists() else "")

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        undecided = [info async for info in super().check_active_jobs(active_jobs)]
        states, now = self._states() if undecided else None, time.monotonic()
        for info in undecided:
            number = info.external_jobid
            if states is None or info.job not in self.rounds:
                yield info
            elif states.get(number, "PREEMPTED") not in ("PREEMPTED", "CANCELLED"):
                self.unseen_since.pop(number, None)
                yield info
            elif now - self.unseen_since.setdefault(number, now) < UNSEEN_SECONDS:
                yield info
            else:
                self.report_job_error(info)
        if active_jobs:  # Short jobs are seen to end soon, and long ones are rarely asked about.
            age = min((now - this.since for this in list(self.rounds.values())), default=0)
            shortest = self.workflow.executor_settings.init_seconds_before_status_checks
            self.next_seconds_between_status_checks = max(
                shortest, min(age / 20, LONGEST_SLEEP_SECONDS)
            )


def install(submissions: Submissions) -> None:
    """Makes `--executor slurm` mean this subclass, with all the plugin's own options."""
    Executor.submissions = submissions
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
