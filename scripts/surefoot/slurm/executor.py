"""Connects Snakemake's executor interface to the supervisor of SLURM jobs."""

from collections.abc import AsyncIterator
from typing import Any

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

from surefoot.artifacts.state import State, write_state
from surefoot.slurm.snakemake_jobs import is_step, work_of_other_rule, work_of_step
from surefoot.slurm.supervisor import Supervisor
from surefoot.slurm.work import Work

SECONDS_BETWEEN_LOOKS = 1  # A look reads one small file for each job, and does not ask SLURM.


class SlurmExecutor(RemoteExecutor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        # The base class starts the thread that checks jobs, which needs the supervisor at once.
        poll_seconds = workflow.remote_execution_settings.seconds_between_status_checks
        self.supervisor = Supervisor(poll_seconds, logger.info)
        super().__init__(workflow, logger)

    def run_job(self, job: Any) -> None:
        """Leaves the submission to the checking thread, since SLURM may not take the job yet."""
        if is_step(job):
            work = work_of_step(job, self.workflow.deployment_settings.apptainer_args or "")
        else:
            work = work_of_other_rule(job, self.format_job_exec(job))
        # An artifact appears whole or not at all, so Snakemake must never hold it for incomplete.
        info = SubmittedJobInfo(job, aux={"work": work})
        self.report_job_submission(info, register_job=not work.out)

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        self.next_seconds_between_status_checks = SECONDS_BETWEEN_LOOKS
        ended = self.supervisor.advance([info.aux["work"] for info in active_jobs])
        for info in active_jobs:
            work = info.aux["work"]
            if work not in ended:
                yield info
            elif error := ended[work]:
                self._record_failure(work, error)
                self.report_job_error(info, f"{error}\n")
            else:
                self.report_job_success(info)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """`active_jobs` is empty during a check, so the supervisor goes by its own list."""
        self.supervisor.cancel()

    def _record_failure(self, work: Work, error: str) -> None:
        if work.out and work.log:
            write_state(work.out, State(name=work.title, status="failed", message=error))
            try:
                with work.log.open("a", encoding="utf-8") as log:
                    log.write(f"error: {error}\n")
            except OSError as fault:
                self.logger.error(f"Could not add to {work.log}: {fault.strerror}")
