"""XLNet's settings. The defaults are those of `small` under the recipe `original`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from surefoot.config.sections.base import (
    BatchSize,
    Count,
    DecayMethod,
    LearningRate,
    Location,
    Number,
    OnTheHub,
    Positive,
    RecipeName,
    Section,
    Seed,
    Share,
    Size,
    Training,
    Weight,
)
from surefoot.config.sections.text import (
    CorpusSettings,
    FinetuneSettings,
    MinimalPairsSettings,
    one_or_listed,
    tasks_in,
)

SEPARATORS = 3  # Each record ends A, <sep>, B, <sep>, <cls>.
VocabularySize = Annotated[Size, Field(ge=32, description="Pieces, with the 17 special ones.")]


class TokenizerSettings(Section):
    path: Location | None = None
    """Your own `spiece.model`, or its folder. It must have XLNet's special ids."""
    vocab_size: VocabularySize = 4000
    uncased: bool = False
    """Whether all text is put into lower case."""
    strip_marks: bool = False
    """Whether accents and other combining marks are removed, as the original does. That damages
    many scripts."""
    character_coverage: Annotated[Weight, Field(ge=0.98, le=1)] = 0.99995
    """The share of the text that the alphabet covers; rarer characters become `<unk>`."""
    sample_mb: Positive = 200
    """The most text that the tokenizer is trained on, in MB, drawn from all files."""
    seed: Seed = 0
    """The seed that chooses the text that the tokenizer is trained on."""


def most_targets(seq_len: int, reuse_len: int) -> int:
    """Returns the most targets of a record. Each part gets half, and must keep half as context."""
    return min(reuse_len, seq_len - reuse_len - SEPARATORS)


def _default_targets(values: dict[str, Any]) -> int:
    seq_len = values["seq_len"]
    return max(1, min(round(seq_len / 6), most_targets(seq_len, values["reuse_len"])))


class RecordSettings(Section):
    path: Location | None = None
    """Your own records: the folder that holds `corpus_info.json`. Needs `tokenizer.path`."""
    batch_size: BatchSize = 16
    seq_len: Annotated[Size, Field(ge=10)] = 128
    """The number of tokens in a record."""
    reuse_len: Size = Field(default_factory=lambda values: values["seq_len"] // 2)
    """The number of tokens by which a row advances, and which enter the memory. By default half of
    `seq_len`."""
    num_predict: Size = Field(default_factory=_default_targets)
    """The number of tokens to predict in a record. By default a sixth of `seq_len`."""
    mask_alpha: Size = 6
    """The number of words of context for every `mask_beta` words that are predicted."""
    mask_beta: Size = 1
    """The number of words that are predicted for every `mask_alpha` words of context."""
    bi_data: bool = True
    """Whether half of the rows read the text backwards."""
    num_passes: Size = 2
    """How often the corpus is written, each time with other segments and targets."""
    num_core_per_host: Size = 1
    """The number of cores for which the reversed rows are placed, as the original's trainer
    expects. Ours trains on any value."""
    use_eod: bool = True
    """Whether each document ends with `<eod>`."""
    seed: Seed = 0
    """The seed that chooses segments and targets."""


class ModelSettings(Section):
    n_layer: Size = 4
    """The number of transformer layers."""
    d_model: Size = 256
    """The width of the hidden states. It must be even."""
    n_head: Size = 4
    """The number of attention heads."""
    d_head: Size = Field(
        default_factory=lambda values: max(1, values["d_model"] // values["n_head"])
    )
    """The width of a head. By default `d_model` / `n_head`, which transformers needs."""
    d_inner: Size = 1024
    """The width of the feed-forward layers."""
    ff_activation: Literal["gelu", "gelu_erf", "relu"] = "gelu"
    """`gelu` is the original's tanh form, and `gelu_erf` what transformers calls `gelu`."""
    untie_r: bool = True
    """Whether each layer has attention biases of its own."""
    clamp_len: Annotated[int, Field(ge=-1), Number] = -1
    """The largest relative distance that attention tells apart. -1 or 0 sets no limit."""

    @property
    def fits_transformers(self) -> bool:
        return self.n_head * self.d_head == self.d_model


class StartSettings(ModelSettings):
    path: Location | None = None
    """Starting weights: the original's checkpoint, or a folder of transformers' or of ours."""
    hub: OnTheHub | None = None
    """The name of an XLNet on the Hugging Face hub to start from."""
    revision: OnTheHub = "main"
    """The branch, tag or commit of `hub`."""

    @property
    def shape(self) -> ModelSettings:
        return ModelSettings(**self.without("path", "hub", "revision"))


class PretrainSettings(Training):
    steps: Count = 2000
    """The number of optimiser steps. Under the recipe `fast` the rate falls over the last four
    fifths, so a later, longer run keeps only a fifth of them, and only with `warmup_steps` set."""
    decay_method: DecayMethod = "poly"
    learning_rate: LearningRate = 1.5e-3
    init: Literal["neighbours", "original"] = "neighbours"
    """`neighbours` starts from word frequencies and attention to near tokens, which saves small
    models hundreds of steps; `original` is all random."""
    weight_decay: Weight = 0.0
    """Each step shrinks the matrices by this times the learning rate. Above 0, `adamw` follows the
    original's rule, which has no bias correction."""
    adam_epsilon: Positive = 1e-8
    """The constant that is added to the root of Adam's second moment."""
    dropout: Share = 0.0
    """The dropout rate of hidden states and position encodings."""
    dropatt: Share = 0.0
    """The dropout rate of attention weights."""
    mem_len: Count = 32
    """The number of earlier tokens that each layer remembers. With 0 there is no memory."""
    perm_size: Size | None = None
    """The number of tokens that are permuted together. By default each part of a record is permuted
    whole."""
    extra_targets: Annotated[Weight, Field(le=10)] = 0.0
    """More tokens to predict in each training step, drawn afresh, as a multiple of
    `records.num_predict`. Half of a record always stays context. Validation has none."""
    embedding_rate_factor: Positive = 1.0
    """The word embeddings' learning rate, as a multiple of `learning_rate`."""
    validation_batches: Size | None = None
    """The most batches that a validation reads during training. The last one reads all held-out
    text, and by default so does every other."""

    def targets(self, seq_len: int, reuse_len: int, num_predict: int) -> int:
        """Returns a record's targets in training. Both of its parts get equally many more."""
        room = max(0, most_targets(seq_len, reuse_len) - num_predict)
        return num_predict + 2 * int(min(room, self.extra_targets * num_predict) // 2)


class XlnetFinetuneSettings(FinetuneSettings):
    even_top_layer: bool = True
    """Whether the last layer's attention starts even over all tokens. A small pretrained model
    looks only at neighbours, so its `<cls>` would not see the text. False by default with a
    starting model. Tagging and answering do not read `<cls>` alone, and ignore this setting."""
    dropout: Share = 0.0
    """The share of the states that is dropped in training."""


class XlnetSettings(Section):
    preset: Literal["demo", "small", "base", "large"] = "small"
    """The preset that gives the values of all settings that you leave out."""
    recipe: RecipeName = "fast"
    """How pretraining is optimised. `fast` has Muon and more targets in a step. `original` has the
    paper's Adam and schedule, and is the default with starting weights."""
    corpus: CorpusSettings = CorpusSettings()
    tokenizer: TokenizerSettings = TokenizerSettings()
    records: RecordSettings = RecordSettings()
    model: StartSettings = StartSettings()
    train: PretrainSettings = PretrainSettings()
    finetune: Annotated[
        XlnetFinetuneSettings | list[XlnetFinetuneSettings], one_or_listed(XlnetFinetuneSettings)
    ] = XlnetFinetuneSettings()
    minimal_pairs: MinimalPairsSettings = MinimalPairsSettings()

    @property
    def tasks(self) -> list[XlnetFinetuneSettings]:
        return tasks_in(self.finetune)

    @property
    def training_targets(self) -> int:
        records = self.records
        return self.train.targets(records.seq_len, records.reuse_len, records.num_predict)

    @property
    def uses_demo_text(self) -> bool:
        return self.preset == "demo" and not self.corpus.files and not self.records.path

    @property
    def has_text(self) -> bool:
        return bool(self.corpus.files or self.records.path or self.uses_demo_text)
