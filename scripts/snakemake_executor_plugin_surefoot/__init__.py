"""Snakemake's `--executor surefoot`, which runs jobs on SLURM until each is done.

Snakemake's own `retries` cannot tell a time limit from a real error, so this plugin does.
"""

from snakemake_interface_executor_plugins.settings import CommonSettings

from snakemake_executor_plugin_surefoot.executor import Executor

__all__ = ["Executor", "common_settings"]

common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    pass_envvar_declarations_to_cmd=False,  # Jobs inherit all variables.
    auto_deploy_default_storage_provider=False,
)
