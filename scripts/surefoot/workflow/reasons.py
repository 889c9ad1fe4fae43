"""What a run says of its plan: which results are made again, and why."""

from collections.abc import Iterator
from itertools import product

from surefoot.artifacts.resuming import (
    resume_folder_of,
    stable_checkpoints,
    stable_folder_name,
    training_step_of,
    usable_suffixes,
)
from surefoot.config.sections.base import LARGEST, Training
from surefoot.store.changes import Changes
from surefoot.store.currency import Currency
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan


def resumed_training_step(job: PlannedJob) -> int:
    """Returns the step after which the job's last begun training will go on, or 0."""
    node, folder = job.node, resume_folder_of(job.out)
    inputs = map(job.store.find, node.sources if node.trainings else ())
    suffixes = usable_suffixes(list(filter(None, inputs)))
    for name, section in reversed(list(node.trainings.items())):
        saved = [path for end in suffixes for path in folder.glob(f"{name}-{node.key}{end}/step-*")]
        if stable_key := node.provenance.stable_keys.get(name):
            values = {key: node.flat_settings[f"{section}.{key}"] for key in Training.model_fields}
            # The number of steps that `epochs` comes to is known only to the job.
            start = LARGEST if values["epochs"] else Training(**values).decay_start
            for end in suffixes:
                saved += stable_checkpoints(
                    folder, stable_folder_name(name, stable_key) + end, start
                )
        if saved:
            return max(map(training_step_of, saved))
    return 0


def _restart(job: PlannedJob, changes: Changes) -> Iterator[str]:
    """Names what makes a trainer train again, if it has a result of other settings or files."""
    if reasons := changes.of(job.node.provenance):
        step, why = resumed_training_step(job), "; ".join(reasons)
        what = "will start again from training step 1"
        if step:
            what = f"goes on after training step {step}"
        line = f"{job.title} {what}, as {why}. The earlier model is kept."
        lengths = product(job.node.trainings.values(), ("steps", "epochs"))
        is_longer = any(f"{section}.{key} was" in why for section, key in lengths)
        if is_longer and not step:
            line += " Only `decay_method: wsd` with `warmup_steps` set can train on."
        yield line


def of_plan(plan: Plan, currency: Currency, jobs: list[PlannedJob]) -> Iterator[str]:
    if plan.store.elsewhere:
        yield f"A run will first take {len(plan.store.elsewhere)} earlier result(s) into the store."
    needs = {job: need for job in jobs if (need := currency.need_of(job.node))}
    if following := sum(need.kind == "follows" for need in needs.values()):
        yield f"{following} of the jobs compute only if their inputs come out differently."
    changes = plan.changes()
    for job, need in needs.items():
        if cause := need.cause or plan.upgrade.rekeying.doubts.get(job.node.key):
            yield f"{job.title} is made again, as {cause}."
        elif need.kind == "missing" and job.node.trainings:
            yield from _restart(job, changes)
