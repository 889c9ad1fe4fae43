"""What Snakemake has been asked to do. Most of that is known only after the Snakefile is read."""

import io
import logging
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import redirect_stderr
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from surefoot import ROOT
from surefoot.errors import UserError

Mode = Literal["run", "dry run", "inspect"]
"""`inspect` is for `--dag` and the like."""
OWN_EXECUTOR = "surefoot"
_STATUS = "would list only marks. `surefoot status` shows each step's state."
REFUSED = {
    "delete_all_output": "would delete nothing, as results are stored by setting. `surefoot clean` "
    "deletes what the config does not need. To start afresh, delete the results folder.",
    "archive": "would leave out the code and the results. Archive the study's folder, with its "
    "`.surefoot` or your checkout.",
    "containerize": "would find no conda environments. The target `prepare` builds the images from "
    "containers/image.def and envs/locks.",
    "summary": _STATUS,
    "detailed_summary": _STATUS,
    "report": "would hold no results and no times. results/report.html has both.",
    "touch": "would change nothing, as results are known by their content and not by their dates.",
}
"""The options that go by Snakemake's own outputs, each with what to do instead."""


def _with_nulls(value: Any) -> Any:
    """Snakemake leaves `null` in `--config` as text, where a file would give no value."""
    if isinstance(value, Mapping):
        return {name: _with_nulls(value) for name, value in value.items()}
    return None if value in ("null", "Null", "NULL") else value


class Invocation:
    def __init__(self, workflow: Any, logger: logging.Logger) -> None:
        self._workflow, self.logger = workflow, logger
        self.rule_name = workflow.modifier.modify_rulename
        """Gives the name that one of our rules has, as a workflow may rename a module's."""
        self.cores: int = workflow.resource_settings.cores or 1
        self.overrides: dict[str, Any] = _with_nulls(workflow.config_settings.config)
        """The settings that were given with `--config`."""
        self.is_verbose: bool = workflow.output_settings.verbose

    @property
    def mode(self) -> Mode:
        if self._workflow.executor_plugin is None:
            return "inspect"
        return "dry run" if self._workflow.dryrun else "run"

    @property
    def is_brief(self) -> bool:
        """Returns whether this is a dry run that is not asked to print each job's command."""
        return self.mode == "dry run" and not self._workflow.output_settings.printshellcmds

    @cached_property
    def _arguments(self) -> Namespace:
        """Returns the command line with its profiles, or nothing if a program calls Snakemake."""
        from snakemake.cli import parse_args

        if "snakemake" not in Path(sys.argv[0]).parts[-2:]:
            return Namespace()
        with redirect_stderr(io.StringIO()):  # It would name the profiles again.
            arguments: Namespace = parse_args(sys.argv[1:])[1]
        return arguments

    def refuse_misleading_options(self) -> None:
        if self.mode == "inspect" or self._workflow.touch:
            for name, reason in REFUSED.items():
                is_of_use = name == "report" and self.has_other_rules
                if getattr(self._arguments, name, None) and not is_of_use:
                    raise UserError(f"--{name.replace('_', '-')} {reason}")

    @property
    def cluster_executor(self) -> str | None:
        """Names the executor, if it submits jobs. Only a real run is told that by Snakemake."""
        from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

        plugin = self._workflow.executor_plugin
        if self.mode != "run":
            name = getattr(self._arguments, "executor", None) or "local"
            plugin = ExecutorPluginRegistry().get_plugin(name)
        return str(plugin.name) if plugin.common_settings.non_local_exec else None

    @property
    def uses_apptainer(self) -> bool:
        methods = self._workflow.deployment_settings.deployment_method
        return "APPTAINER" in {method.name for method in methods}

    @property
    def uses_threads(self) -> bool:
        """Returns whether rules with `run:` stay in this process."""
        return bool(self._workflow.execution_settings.use_threads)

    @cached_property
    def has_other_rules(self) -> bool:
        """Returns whether the workflow has jobs that are not surefoot's."""
        running = (rule for rule in self._workflow.rules if not rule.norun)
        files = (Path(str(rule.snakefile)).resolve() for rule in running)
        return any(file.parent != ROOT / "rules" for file in files)

    @property
    def forces_all(self) -> bool:
        return bool(self._workflow.dag_settings.forceall)

    @property
    def forced(self) -> set[str]:
        """Returns the rules and files that the command line asks to have made again."""
        asked = self._workflow.dag_settings
        targets = (asked.targets or [self._workflow.default_target]) if asked.forcetargets else []
        return {*asked.forcerun, *targets}
