# The rules of one `plan`, and the helpers that they share.
#
# A rule runs one module of `surefoot.steps`. It publishes `output.artifact`, and is told of each named
# input but `after`. Its `recipe` holds all the settings that it reads, so it reruns when they change.

from surefoot.artifacts.scores import SUFFIXES
from surefoot.errors import explained
from surefoot.workflow.plan import follows, listing, recipe
from surefoot.workflow.runtime import Host

study, xlnet, motion = plan.study, plan.study.xlnet, plan.study.motion
DATA, XLNET, MOTION = (plan.runtimes.get(name) for name in ("data", "xlnet", "motion"))
GATE = 10  # Steps that can reveal a mistake go before those that train.
TARGETS, REPORTED, DOWNLOADS = plan.targets, plan.reported, plan.downloads
log_of = plan.log


wildcard_constraints:
    shard=r"\d+",
    shards=r"\d+",


def public(folder):
    return plan.place(folder) / "manifest.json"


def private(folder):
    return plan.place(f"work/{folder}") / "manifest.json"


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


def download(name, section, settings, files):
    """Adds a rule that fetches a section's model from the hub, and returns its manifest."""
    wanted = recipe(1, section=section, hub=settings.hub, revision=settings.revision, files=files)
    DOWNLOADS.append(private(f"downloaded_{name}"))

    rule:
        name:
            f"download_{name}"
        output:
            artifact=DOWNLOADS[-1],
        log:
            log_of(f"download_{name}"),
        priority: GATE
        localrule: True
        params:
            **Host().step("download", wanted, f"download_{name}"),
        run:
            shell("{params.command} 2>&1 | tee {log:q}")

    return DOWNLOADS[-1]


if xlnet:

    include: "xlnet_start.smk"
    include: "records.smk"
    include: "xlnet.smk"

    if xlnet.finetune.table:

        include: "finetune.smk"


if motion:

    include: "motion_recipes.smk"
    include: "motion_dataset.smk"
    include: "motion_evaluator.smk"
    include: "motion_starts.smk"
    include: "motion_stages.smk"


if plan.run or not plan.origin.runs:

    include: "report.smk"
