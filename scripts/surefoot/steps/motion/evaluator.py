"""Trains an evaluator of the official architecture: GRUs over words and over movements."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EvaluatorFacts, WordVectorFacts
from surefoot.config.sections.motion import EvaluatorSettings
from surefoot.graph import Context, Node, cached
from surefoot.steps import word_vectors
from surefoot.steps.motion import bring_evaluator, contrastive_evaluator, verify_dataset


@cached
def node(context: Context) -> Node:
    """A brought evaluator, or one with a text encoder, takes this step's place."""
    if context.motion.evaluator.path:
        return bring_evaluator.node(context)
    if context.motion.evaluator.text_encoder.is_set:
        return contrastive_evaluator.node(context)
    unread = "word_vectors", "text_encoder", "contrastive"
    return Node(
        run,
        version=2,
        rule="train_evaluator",
        seed=context.motion.evaluator.seed,
        settings={"evaluator": context.setting("motion.evaluator", without=unread)},
        inputs={
            "dataset": verify_dataset.node(context),
            "word_vectors": word_vectors.node(context),
        },
        public={"motion/evaluator": ""},
        runtime="motion",
        devices="one",
        trainings={name: f"motion.evaluator.{name}" for name in ("movement", "matching")},
    )


def run(job: Job, *, dataset: Path, word_vectors: Path) -> None:
    from surefoot.evaluator.embedding import Evaluator, own_statistics
    from surefoot.evaluator.networks import Encoders, Widths
    from surefoot.evaluator.training import Matching, Movements
    from surefoot.evaluator.words import WordVectors
    from surefoot.mocap.samples import MotionData
    from surefoot.mocap.seen import fingerprints_of
    from surefoot.runner.loop import reseed
    from surefoot.runner.training import train

    settings = job.setting("evaluator", EvaluatorSettings)
    vectors = job.read(word_vectors, "word_vectors")
    data = MotionData.read(job, dataset)
    vectors.check_files()
    words = WordVectors.read(vectors.folder)
    reseed(job.seed)
    widths = Widths(
        features=data.skeleton.width,
        movement_hidden=settings.movement_width,
        movement=settings.movement_width,
        word=words.vectors.shape[1],
        text=settings.text_width,
        motion=settings.motion_width,
        embedding=settings.embedding_width,
    )
    evaluator = Evaluator(Encoders(widths), own_statistics(data.statistics), words)
    movements = Movements(evaluator, data, settings.movement.batch_size, job.seed)
    first = train(movements, settings.movement, job, "movement")
    learn_words = vectors.facts_as(WordVectorFacts)["source"] == "captions"
    matching = Matching(evaluator, data, settings.matching, job.seed, learn_words=learn_words)
    second = train(matching, settings.matching, job, "matching")
    with job.publish("evaluator") as draft:
        matching.result().save(draft.folder, second.steps)
        first.record_in(draft, "movement_history")
        second.record_in(draft)
        fingerprints_of(data).save(draft.folder)
        draft.architecture = "gru"
        draft.facts = EvaluatorFacts(
            widths=widths._asdict(),
            reads_tags=vectors.facts_as(WordVectorFacts)["source"] == "glove",
        )
