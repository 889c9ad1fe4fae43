# This run, and the functions through which the rules ask it about a job.
#
# A step's module says which step makes each of its inputs, and so what its key is. A rule serves all
# keys of its step, for any variant and seed, and looks its job up by that wildcard.

from surefoot.errors import explained
from surefoot.workflow.invocation import Invocation
from surefoot.workflow.job_spec import RESOURCES, RUN_ID
from surefoot.workflow.run import Run
from surefoot.workflow.submitted import SubmittedRun

GATE = 10  # Steps that can reveal a mistake go before those that train.
EARLY = 5  # The longest trainings that the stages wait for start first, and others run beside them.

with explained():
    if workflow.is_main_process:
        this_run = Run(config, config_files, Invocation(workflow, logger))
    else:
        this_run = SubmittedRun(config)


envvars:
    RUN_ID,


# Little data is prepared on the login node, in less time than its jobs would queue.
SMALL_TEXT = this_run.is_small("xlnet") and this_run.is_small("encoder")
FEW_CAPTURES = this_run.is_small("motion")
BRINGS_TOKENIZER = this_run.brings_tokenizer()
JOB_LOGS = this_run.results / "logs" / "jobs"
JOB_LOG = JOB_LOGS / "{key}.log"


def artifact(role):
    """The input of that role: other steps' artifacts, a file of the user's, or nothing."""
    return lambda wildcards: this_run.spec(wildcards.key).inputs.get(role, [])


def all_artifacts(wildcards):
    return sum(this_run.spec(wildcards.key).inputs.values(), [])


def prerequisites(wildcards):
    """What a job waits for without reading it: its image, and a trainer's rehearsal."""
    return this_run.spec(wildcards.key).after


def stored(step):
    """Snakemake deletes a job's outputs when it likes, so it is given only a mark in the artifact.

    `step` is the step's fixed id, which names its folder in the store and counts in its keys.
    """
    return touch(this_run.results / "store" / step / "{key}" / this_run.done)


def image(runtime=None):
    """The image of `data`, `tagger` or a branch. The `host` and `containers: false` have none."""
    return lambda wildcards: this_run.spec(wildcards.key).container_of(runtime)


def job_threads(wildcards):
    return this_run.spec(wildcards.key).threads


def request(name):
    # With `input`, Snakemake asks again once the rehearsal has given its forecast.
    return lambda wildcards, input: this_run.resources(wildcards.key)[name]


REQUESTS = {name: request(name) for name in RESOURCES}


def python(wildcards):
    """The image's Python, or what starts another: a locked environment's, your own, or srun."""
    return this_run.spec(wildcards.key).python


def job_options(wildcards, input):
    """The step's settings, its folder in the store, its key and its share of the machine."""
    return this_run.spec(wildcards.key).options_for(input.keys())


def rehearsed_steps(wildcards):
    return this_run.spec(wildcards.key).rehearsed_steps


def target(name):
    """Looked up only when it is asked for, which a study without its branch is told."""
    return lambda wildcards: this_run.target(name)
