"""Snakemake's `--executor surefoot`, which runs jobs on SLURM until each is done.

Snakemake's own `retries` cannot tell a time limit from a real error, so this plugin does. Snakemake
imports it for every workflow, so it imports nothing of surefoot's until it is chosen. It then takes
the copy of surefoot that the Snakefile belongs to.
"""

from typing import Any

from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    pass_envvar_declarations_to_cmd=False,  # Jobs inherit all variables.
    auto_deploy_default_storage_provider=False,
)


class Executor(RemoteExecutor):  # type: ignore[misc]
    def __new__(cls, workflow: Any, logger: Any) -> Any:
        from surefoot.slurm.executor import SlurmExecutor

        return SlurmExecutor(workflow, logger)
