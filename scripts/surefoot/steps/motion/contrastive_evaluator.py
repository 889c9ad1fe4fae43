"""Trains an evaluator on a pretrained text encoder's token states."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EvaluatorFacts
from surefoot.config.sections.motion import ContrastiveTraining
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import encode_captions, verify_dataset

SECTION = "motion.evaluator.contrastive"


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=1,
        name="evaluator",
        rule="train_contrastive_evaluator",
        seed=context.motion.evaluator.seed,
        settings={"contrastive": context.setting(SECTION)},
        inputs={
            "dataset": verify_dataset.node(context),
            "captions": encode_captions.of_evaluator(context),
        },
        public={"motion/evaluator": ""},
        runtime="motion",
        devices="one",
        trainings={"evaluator": SECTION},
    )


def run(job: Job, *, dataset: Path, captions: Path) -> None:
    from surefoot.captions.text_encoder import TextEncoder
    from surefoot.evaluator.contrastive import ContrastiveEvaluator, Towers, TowerWidths
    from surefoot.evaluator.contrastive_training import ContrastiveMatching
    from surefoot.mocap.samples import MotionData
    from surefoot.mocap.seen import fingerprints_of
    from surefoot.runner.loop import reseed
    from surefoot.runner.training import train

    settings = job.setting("contrastive", ContrastiveTraining)
    data = MotionData.read(job, dataset)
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
        draft.architecture = "contrastive"
        draft.facts = EvaluatorFacts(widths=widths._asdict(), reads_tags=False)
