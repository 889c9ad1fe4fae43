"""The evaluator's word vectors. The two branches join here."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import WordVectorSettings
from surefoot.evaluator.words import MARKERS, WordVectors, vocabulary_of
from surefoot.mocap.samples import SPLITS, MotionData
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import UNK


def _words(data: MotionData, *splits: str) -> list[str]:
    return vocabulary_of(n for split in splits for s in data.all[split] for n in s.annotations)


def _from_xlnet(words: list[str], model: Artifact, tokenizer: Artifact) -> np.ndarray:
    """Each word is the mean of its pieces, scaled to the spread that the evaluator starts from."""
    model.require("tokenizer", tokenizer.digest)
    with safetensors.safe_open(model.file("model.safetensors"), "numpy") as weights:
        table = weights.get_tensor("transformer.word_embedding.weight")
    vectors = np.stack([table[ids or [UNK]].mean(0) for ids in Encoder.of(tokenizer).encode(words)])
    vectors = vectors - vectors.mean(0)
    vectors[: len(MARKERS)] = 0
    return np.asarray(vectors / max(vectors.std(), 1e-9))


def run(
    job: Job, *, dataset: Path, xlnet: Path | None = None, tokenizer: Path | None = None
) -> None:
    settings = job.setting("word_vectors", WordVectorSettings)
    data = MotionData(job.read(dataset, "samples"))
    if settings.path:
        vectors = WordVectors.read(Path(settings.path))
    elif xlnet and tokenizer:
        # They are fixed, so words of any split may have one.
        words = _words(data, *SPLITS)
        rows = _from_xlnet(words, job.read(xlnet, "xlnet"), job.read(tokenizer, "tokenizer"))
        vectors = WordVectors.of(words, rows)
    else:
        words = _words(data, "train")
        rows = np.random.default_rng(job.seed).standard_normal((len(words), settings.width))
        vectors = WordVectors.of(words, rows)
    with job.publish("word_vectors") as draft:
        vectors.save(draft.folder)
        draft.facts = {"source": settings.source}
