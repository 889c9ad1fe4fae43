"""Trains an evaluator on a pretrained text encoder's token states."""

from pathlib import Path

from surefoot.artifacts.facts import EvaluatorFacts
from surefoot.artifacts.job import Job
from surefoot.config.sections.motion import ContrastiveTraining
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps.motion import encode_captions, verify_dataset

SECTION = "motion.evaluator.contrastive"


@once
def node(given: Context) -> Node:
    return Node(
        run,
        version=1,
        name="evaluator",
        rule="train_contrastive_evaluator",
        seed=given.motion.evaluator.seed,
        settings={"contrastive": given.setting(SECTION)},
        inputs={
            "dataset": verify_dataset.node(given),
            "captions": encode_captions.of_evaluator(given),
        },
        public={"motion/evaluator": ""},
        runtime="motion",
        devices="one",
        trainings={"evaluator": SECTION},
    )


def run(job: Job, *, dataset: Path, captions: Path) -> None:
    from surefoot.evaluator.contrastive import ContrastiveEvaluator, Towers, TowerWidths
    from surefoot.evaluator.contrastive_training import ContrastiveMatching
    from surefoot.evaluator.text_encoder import TextEncoder
    from surefoot.mocap.samples import MotionData
    from surefoot.mocap.seen import fingerprints_of
    from surefoot.runner.loop import reseed
    from surefoot.runner.training import train

    settings = job.setting("contrastive", ContrastiveTraining)
    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
    states = job.read(captions, "caption_states")
    encoder = TextEncoder.of(states).knowing(states)
    reseed(job.seed)
    widths = TowerWidths(
        data.skeleton.width, encoder.width, settings.width, settings.embedding_width
    )
    evaluator = ContrastiveEvaluator(Towers(widths, settings.dropout), data.statistics, encoder)
    trained = train(ContrastiveMatching(evaluator, data, settings, job.seed), settings, job)
    with job.publish("evaluator") as draft:
        evaluator.save(draft.folder)
        trained.record_in(draft)
        fingerprints_of(data).save(draft.folder)
        draft.facts = EvaluatorFacts(widths=widths._asdict(), reads_tags=False)
