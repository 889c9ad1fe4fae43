# The plan, and the helpers that the rules share.

from snakemake.settings.types import DeploymentMethod

from surefoot.errors import explained
from surefoot.workflow.plan import Plan
from surefoot.workflow.run import Forced, Run
from surefoot.workflow.runtime import RESOURCES
from surefoot.workflow.screen import Screen

GATE = 10  # Steps that can reveal a mistake go before those that train.
EARLY = 5  # The longest trainings that the stages wait for start first, and others run beside them.


def mode():
    if not workflow.is_main_process:
        return "job"
    return "dry run" if workflow.dryrun else "run" if workflow.executor_plugin else "inspect"


def uses_slurm():
    """A dry run is not told its executor, but `--jobs` gives a cluster's profile away."""
    if workflow.dryrun:
        return (workflow.resource_settings.nodes or 1) > 1
    return bool(workflow.executor_plugin) and workflow.executor_plugin.name == "surefoot"


def forced(rule_name=workflow.modifier.modify_rulename):
    asked = workflow.dag_settings
    targets = (asked.targets or [workflow.default_target]) if asked.forcetargets else []
    return Forced(asked.forceall, {*asked.forcerun, *targets}, rule_name)


with explained():
    plan = Plan(config, config_files, workflow.resource_settings.cores or 1, uses_slurm)
    this_run = Run(
        plan,
        Screen(plan, logger, quiet=not (is_module or workflow.output_settings.verbose)),
        workflow.config_settings.config,
        mode,
        forced,
        snakemake_uses_apptainer=DeploymentMethod.APPTAINER
        in workflow.deployment_settings.deployment_method,
    )
    SMALL_TEXT, FEW_CAPTURES = plan.is_small("xlnet"), plan.is_small("motion")


JOB_LOGS = plan.results / "logs" / "jobs"


def stored(rule):
    """Snakemake deletes a job's outputs when it likes, so it is given only a mark in the artifact."""
    return touch(plan.store.root / rule / "{key}" / this_run.done)


def resource(name):
    # With `input`, Snakemake asks again once the rehearsal has given its forecast.
    return lambda wildcards, input: this_run.job(wildcards).resources[name]


def target(name):
    """Looked up only when it is asked for, which a study without its branch is told."""
    return lambda wildcards: this_run.target(name)
