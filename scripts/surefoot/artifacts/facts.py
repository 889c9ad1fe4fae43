"""The facts in each kind of artifact's manifest. `Artifact.facts_as` checks and returns them.

They are part of an artifact's digest, and stored artifacts must keep opening. So a new fact is
`NotRequired`, and no fact changes its name.
"""

from typing import Any, NotRequired, TypedDict

Score = dict[str, float]
"""A metric's `mean`, with what `artifacts.scores.described` says of it. Releases up to 7a8df68
gave only `ci95`, the half-width of its 95% interval."""


class CorpusFacts(TypedDict):
    chunks: int
    training_bytes: int
    documents: NotRequired[int]
    held_out_documents: NotRequired[int]
    spells_unk: NotRequired[bool]
    """Whether `<unk>` in the text stands for the unknown token."""


class TokenizerFacts(TypedDict):
    vocab_size: int
    uncased: bool
    strip_marks: bool
    spells_unk: NotRequired[bool]


class ChunkFacts(TypedDict):
    """An `encoded` artifact has these under the name of each of its chunks."""

    tokens: int
    unknown: int


class RecordShardFacts(TypedDict):
    layout: dict[str, Any]
    training_tokens: int
    held_out_tokens: int


class RecordsFacts(RecordShardFacts, TokenizerFacts):
    tokenizer: str
    """The tokenizer's digest. Other facts that are named after an artifact are digests too."""


class RecordFileFacts(TypedDict):
    name: str
    split: str
    pass_id: int
    batches: int


class RecordIndexFacts(TypedDict):
    tokenizer: str
    records: str
    layout: dict[str, Any]
    vocab_size: int
    files: list[RecordFileFacts]


class PretrainingMetrics(TypedDict):
    steps: int
    world_size: int
    precision: str
    train_loss: float | None
    val_loss: float | None
    unigram_entropy: float | None


class XlnetFacts(TypedDict):
    tokenizer: str
    parameters: int
    dropout: float
    metrics: PretrainingMetrics


class StartFacts(TypedDict):
    val_loss: float | None


class EncoderFacts(TypedDict):
    architecture: str
    parameters: int
    most_tokens: int | None
    has_head: bool
    """Whether it came with the weights that predict masked tokens."""
    start: str
    """The SHA-256 of the released weights."""
    metrics: NotRequired[dict[str, Any]]
    """What this study's pretraining did, if it had any."""


class TokenizedFacts(TypedDict):
    training_tokens: int
    held_out_tokens: dict[str, int]
    """By the name of the set. The corpus's own held-out text has the name ""."""


class PairsFacts(TypedDict):
    pairs: int
    groups: int
    in_corpus: int
    frequencies_of: str


class FilledInFacts(TypedDict):
    held_out: str
    samples: list[list[tuple[str, str | None]]]
    """Held-out rows as pieces, each with the model's guess if it was hidden."""


class LabelledFacts(TypedDict):
    labels: list[str]
    rows: dict[str, int]
    majority_accuracy: NotRequired[float]


class SeenRowsFacts(TypedDict):
    seen: int
    unseen: int
    copies_of_training_rows: NotRequired[int]
    """How many test rows are left out for that reason. `seen` counts those of any pretraining."""
    start_is_known: NotRequired[bool]
    """Whether the starting model, if there is one, tells all that it was trained on."""


class LinearBaselineFacts(TypedDict):
    penalty: float
    validation: dict[str, float]


class ClassifierFacts(TypedDict):
    batch_size: int
    validation: dict[str, float]
    truncated_share: float
    max_len: NotRequired[int]
    rate_factors: NotRequired[list[float]]
    trials: NotRequired[list[dict[str, Any]]]
    """The rates and the validation scores of each pair of factors that was tried."""


class FinetunedExportFacts(TypedDict):
    format_version: NotRequired[int]
    task: NotRequired[str]
    labels: NotRequired[list[str]]


class VerdictFacts(TypedDict):
    format_version: int
    protocol: dict[str, Any]
    rows: dict[str, dict[str, Score]]
    whole_test_split: NotRequired[dict[str, dict[str, Score]]]
    gain: dict[str, Score]


class DatasetFacts(TypedDict):
    takes: int
    rejected: int
    clips: dict[str, int]
    is_humanml3d: NotRequired[bool]
    is_model_labelled: NotRequired[bool]


class SamplesFacts(TypedDict):
    width: int
    statistics: str
    samples: dict[str, int]
    out_of_range: int
    flaws: int
    built_here: bool
    tagged: bool
    language: NotRequired[str]
    """The captions' language, if the config states one."""


class WordVectorFacts(TypedDict):
    source: str


class EvaluatorFacts(TypedDict):
    widths: dict[str, int]
    reads_tags: bool
    brought_official: NotRequired[bool]


class EvaluatorCheckFacts(TypedDict):
    evaluator: str
    real: dict[str, float]
    pool_size: int


class VaeFacts(TypedDict):
    shape: dict[str, Any]


class LatentFacts(TypedDict):
    scale: float
    vae: str
    dataset: str


class SpliceFacts(TypedDict):
    clips: dict[str, int]


class TextModelFacts(TypedDict):
    vocab_size: int
    end_of_text: int


class MotionModelFacts(TextModelFacts):
    stages: int
    """The number of training stages that the model has been through."""
    vae: str
    prediction: NotRequired[str]
    has_text_encoder: NotRequired[bool]
    has_attribute_classifier: NotRequired[bool]
    parameters: NotRequired[int]


class ScoresFacts(TypedDict):
    format_version: int
    evaluator: str
    protocol: dict[str, Any]
    rows: dict[str, dict[str, Score]]
    whole_test_split: NotRequired[dict[str, dict[str, Score]]]
    obedience: NotRequired[dict[str, Score]]
