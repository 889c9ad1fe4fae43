"""Trains the evaluator."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.motion import EvaluatorSettings
from surefoot.evaluator.embedding import Evaluator, own_statistics
from surefoot.evaluator.networks import Encoders, Widths
from surefoot.evaluator.training import Matching, Movements
from surefoot.evaluator.words import WordVectors
from surefoot.mocap.samples import MotionData
from surefoot.runner.loop import reseed
from surefoot.runner.training import train


def run(job: Job, *, dataset: Path, word_vectors: Path) -> None:
    settings, vectors = (
        job.setting("evaluator", EvaluatorSettings),
        job.read(word_vectors, "word_vectors"),
    )
    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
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
    learn_words = vectors.facts["source"] == "captions"
    matching = Matching(evaluator, data, settings.matching, job.seed, learn_words=learn_words)
    second = train(matching, settings.matching, job, "matching")
    with job.publish("evaluator") as draft:
        matching.result().save(draft.folder, settings.matching.steps)
        first.record_in(draft, "movement_history")
        second.record_in(draft)
        draft.facts = {"widths": widths._asdict(), "reads_tags": vectors.facts["source"] == "glove"}
