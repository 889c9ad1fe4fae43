# The plan, and the helpers that all rules share.
#
# A rule runs one module of `surefoot.steps`. It publishes `output.artifact`, and is told of each named
# input but `after`. Its `recipe` holds all the settings that it reads, so it reruns when they change.

from snakemake.settings.types import DeploymentMethod
from snakemake_executor_plugin_slurm import ExecutorSettings as SlurmSettings

from surefoot.errors import explained
from surefoot.workflow.plan import Plan, follows, listing, recipe
from surefoot.workflow.run import Run, notices
from surefoot.workflow.runtime import Host


def uses_slurm():
    """A dry run is not told its executor, but `--jobs` gives a cluster's profile away."""
    if workflow.executor_plugin and workflow.dryrun:
        return (workflow.resource_settings.nodes or 1) > 1
    return isinstance(workflow.executor_settings, SlurmSettings)


with explained():
    plan = Plan(
        config,
        workflow.overwrite_configfiles,
        cores=workflow.resource_settings.cores or 1,
        uses_slurm=uses_slurm,
        is_on_node=workflow.remote_exec,
    )
    methods = workflow.deployment_settings.deployment_method
    this_run = Run(plan, snakemake_uses_apptainer=DeploymentMethod.APPTAINER in methods)

study, xlnet, motion = plan.study, plan.study.xlnet, plan.study.motion
DATA, XLNET, MOTION = (plan.runtimes.get(name) for name in ("data", "xlnet", "motion"))
GATE = 10  # Steps that can reveal a mistake go before those that train.
REPORTED = {}  # The manifests that the report shows, by job.
TARGETS = {}
DOWNLOADS = []


wildcard_constraints:
    shard=r"\d+",
    shards=r"\d+",


def public(folder):
    return plan.results / folder / "manifest.json"


def private(folder):
    return plan.work / folder / "manifest.json"


def log_of(name):
    return plan.logs / f"{name}.log"


def all_shards(manifest, branch):
    count = plan.shards(branch)
    return expand(manifest, shard=range(count), shards=count)


def rehearsed(manifest, own_recipe, rehearsal, rehearsal_recipe):
    """Makes a trainer wait for the rehearsal, without redoing it when another trainer changes.

    `ancient` alone will not do: Snakemake skips its other checks for all jobs after one that reruns.
    """
    with explained():
        if follows(rehearsal, rehearsal_recipe):
            return [ancient(rehearsal)]
        return [] if follows(manifest, own_recipe) else [rehearsal]


def target(name):
    """Looked up only when it is asked for, which a study without its branch is told."""

    def outputs(wildcards):
        if name not in TARGETS:
            section = (
                "motion" if name.startswith("motion") else "xlnet.corpus" if xlnet else "xlnet"
            )
            sys.exit(
                f"error: The target {name} needs the section `{section}`. Add it to the config."
            )
        return list(TARGETS[name])

    return outputs


onstart:
    with explained():
        this_run.start()


onerror:
    this_run.prune_resume_state()
    for failure in this_run.failures():
        logger.error(failure)


onsuccess:
    this_run.prune_resume_state()
    for notice in notices(REPORTED.values()):
        logger.warning(f"notice: {notice}")
