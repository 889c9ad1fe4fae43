# The plan, and what happens when a run starts and ends.

from snakemake.settings.types import DeploymentMethod

from surefoot.errors import explained
from surefoot.workflow.lineage import Lineage, same_rules
from surefoot.workflow.plan import Origin, Plan
from surefoot.workflow.run import Run


def uses_slurm():
    """A dry run is not told its executor, but `--jobs` gives a cluster's profile away."""
    if workflow.executor_plugin and workflow.dryrun:
        return (workflow.resource_settings.nodes or 1) > 1
    return bool(workflow.executor_plugin) and workflow.executor_plugin.name == "surefoot"


with explained():
    origin = Origin(
        config,
        config_files,
        cores=workflow.resource_settings.cores or 1,
        uses_slurm=uses_slurm,
    )
    plan = Plan(origin)
    methods = workflow.deployment_settings.deployment_method
    this_run = Run(plan, snakemake_uses_apptainer=DeploymentMethod.APPTAINER in methods)


def lineage_of(plan, rules_before):
    return Lineage(plan, list(workflow.rules)[rules_before:])


def target(name):
    """Looked up only when it is asked for, which a study without its branch is told."""

    def outputs(wildcards):
        if not (found := [str(path) for each in PLANS for path in each.targets.get(name, [])]):
            section = (
                "motion" if name.startswith("motion") else "xlnet.corpus" if xlnet else "xlnet"
            )
            sys.exit(
                f"error: The target {name} needs the section `{section}`. Add it to the config."
            )
        return found

    return outputs


def start_run(log=None):
    with explained():
        this_run.start()


onstart:
    start_run()


if is_module:  # Snakemake passes over a module's handlers, and ours is needed.
    workflow._onstart = start_run


onerror:
    this_run.prune_resume_state()
    for failure in this_run.failures():
        logger.error(failure)


onsuccess:
    this_run.prune_resume_state()
    for notice in this_run.notices():
        logger.warning(f"notice: {notice}")
