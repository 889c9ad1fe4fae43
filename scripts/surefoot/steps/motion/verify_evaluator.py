"""Embeds real texts and motions, so that no stage starts with an evaluator that cannot score it."""

import logging
import math
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EvaluatorCheckFacts, EvaluatorFacts, SamplesFacts
from surefoot.errors import UserError
from surefoot.graph import Context, Node, target
from surefoot.steps.motion import evaluator, verify_dataset

log = logging.getLogger(__name__)


@target("motion_evaluator")
def node(context: Context) -> Node:
    return Node(
        run,
        version=2,
        inputs={"dataset": verify_dataset.node(context), "evaluator": evaluator.node(context)},
        runtime="motion",
        rehearsed_as=True,
        minutes=20,
        gb=4,
    )


def run(job: Job, *, dataset: Path, evaluator: Path) -> None:
    from surefoot.evaluator.opening import open_evaluator
    from surefoot.evaluator.protocol import Replication, beats_chance
    from surefoot.mocap.samples import MotionData

    samples, stored_evaluator = job.read(dataset, "samples"), job.read(evaluator, "evaluator")
    data = MotionData(samples, few=bool(job.rehearsal))
    validation = Replication(open_evaluator(stored_evaluator), data, "val", 0)
    scores = validation.score(validation.clips)
    if not all(map(math.isfinite, scores.values())):
        raise UserError(
            f"The evaluator in {stored_evaluator.folder} gives real texts or motions embeddings "
            "that are not finite. Check its weights, and its std.npy for zeros."
        )
    if (
        stored_evaluator.facts_as(EvaluatorFacts)["reads_tags"]
        and not samples.facts_as(SamplesFacts)["tagged"]
    ):
        job.notice(
            "This evaluator expects lemmas with parts of speech, and the dataset's captions are "
            "untagged. Its scores will not compare with published ones."
        )
    precision, pool = scores["r_precision_1"], validation.sizes["pool_size"]
    if not beats_chance(precision, data, "val"):
        job.notice(
            "The evaluator is no better than its shuffled baseline: R-precision@1 on real "
            f"validation pairs is {precision:.2f}, and chance is {1 / pool:.2f}. Its scores will "
            "mean little."
        )
    elif not job.rehearsal:
        log.info("real validation pairs reach R-precision@1 %.3f in pools of %d", precision, pool)
    with job.publish("evaluator_check") as draft:
        draft.facts = EvaluatorCheckFacts(
            evaluator=stored_evaluator.digest, real=scores, pool_size=pool
        )
