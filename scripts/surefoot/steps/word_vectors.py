"""The evaluator's word vectors. The two branches join here."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import WordVectorFacts
from surefoot.config.sections.motion import WordVectorSettings
from surefoot.graph import Context, Node, cached
from surefoot.graph.settings import Setting
from surefoot.steps.motion import verify_dataset
from surefoot.steps.text import pretrain, tokenizer

if TYPE_CHECKING:
    import numpy as np

SECTION = "motion.evaluator.word_vectors"


@cached
def node(context: Context) -> Node:
    settings = context.setting(SECTION)
    vectors = Node(
        run,
        version=1,
        seed=context.motion.evaluator.seed,
        settings={"word_vectors": settings},
        inputs={"dataset": verify_dataset.node(context)},
        files=[context.files(f"{SECTION}.path")],
        runtime="motion",
        rehearsed_as=True,
    )
    if context.motion.evaluator.word_vectors.source != "xlnet":
        return vectors
    # The rehearsal does not wait for XLNet: random vectors of the same width stand in for its own.
    width = {"width": context.setting("xlnet.model.d_model").value}
    return replace(
        vectors,
        inputs={
            **vectors.inputs,
            "xlnet": pretrain.node(context),
            "tokenizer": tokenizer.node(context),
        },
        rehearsed_as=replace(
            vectors, settings={"word_vectors": Setting(SECTION, settings.value | width)}
        ),
    )


def _from_xlnet(words: list[str], model: Artifact, tokenizer: Artifact) -> "np.ndarray":
    """Averages each word's piece embeddings, scaled to the evaluator's starting spread."""
    import numpy as np
    import safetensors.numpy

    from surefoot.evaluator.words import MARKERS
    from surefoot.text.encoding import Encoder
    from surefoot.text.symbols import UNK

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
    import numpy as np

    from surefoot.evaluator.words import WordVectors, vocabulary_of
    from surefoot.mocap.samples import SPLITS, MotionData

    settings = job.setting("word_vectors", WordVectorSettings)
    data = MotionData(job.read(dataset, "samples"))

    def words_of(*splits: str) -> list[str]:
        return vocabulary_of(note for split in splits for note in data.annotations(split))

    if settings.path:
        vectors = WordVectors.read(Path(settings.path))
    elif xlnet and tokenizer:
        # They are fixed, so words of any split may have one.
        words = words_of(*SPLITS)
        rows = _from_xlnet(words, job.read(xlnet, "xlnet"), job.read(tokenizer, "tokenizer"))
        vectors = WordVectors.of(words, rows)
    else:
        words = words_of("train")
        rows = np.random.default_rng(job.seed).standard_normal((len(words), settings.width))
        vectors = WordVectors.of(words, rows)
    with job.publish("word_vectors") as draft:
        vectors.save(draft.folder)
        draft.facts = WordVectorFacts(source=settings.source)
