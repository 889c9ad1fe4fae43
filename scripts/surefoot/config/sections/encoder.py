"""The settings of a released encoder: any masked language model that transformers loads."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator

from surefoot.config.sections.base import (
    BatchSize,
    Count,
    DecayMethod,
    LearningRate,
    Location,
    OnTheHub,
    Positive,
    SaveSteps,
    Section,
    Size,
    Training,
    Weight,
    one_or_more,
    warm_up_of,
)
from surefoot.config.sections.text import (
    CorpusSettings,
    FinetuneSettings,
    MinimalPairsSettings,
    RateFactors,
    one_or_listed,
    tasks_in,
)

MOST_SETS = 20
Patterns = Annotated[list[Location], one_or_more(str)]
SetName = Annotated[str, Field(pattern=r"^\w[\w-]{0,39}$")]
NamedSets = Annotated[
    dict[SetName, Annotated[Patterns, Field(min_length=1)]], Field(max_length=MOST_SETS)
]


def _listed_or_named(values: Any, _: ValidatorFunctionWrapHandler) -> Any:
    """A union would report each mistake twice, once for each of its members."""
    return TypeAdapter(NamedSets if isinstance(values, dict) else Patterns).validate_python(values)


class EncoderModelSettings(Section):
    hub: OnTheHub | None = None
    """The name of a masked language model on the Hugging Face hub."""
    revision: OnTheHub = "main"
    """The branch, tag or commit of `hub`."""
    path: Location | None = None
    """In place of `hub`, a folder with such a model and its tokenizer, as transformers saves
    them."""


class EncoderCorpusSettings(CorpusSettings):
    held_out_files: Annotated[Patterns | NamedSets, WrapValidator(_listed_or_named)] = []  # type: ignore[assignment]
    """Your own validation text, in place of the share `held_out`. Or named sets beside that share,
    as in `{news: news/, wiki: wiki.txt}`, which each get a loss. None of it is trained on."""

    @property
    def named_sets(self) -> dict[str, list[str]]:
        return self.held_out_files if isinstance(self.held_out_files, dict) else {}


class MaskedTrainingSettings(Training):
    batch_size: BatchSize = 32
    seq_len: Annotated[Size, Field(ge=8)] = 128
    """The number of tokens in a row, with the special ones at its ends."""
    mask_share: Annotated[Positive, Field(le=0.8)] = 0.15
    """The share of a row's tokens that are predicted in training. The held-out loss always has
    15%."""
    learning_rate: LearningRate = 1e-4
    decay_method: DecayMethod = "poly"
    weight_decay: Weight = 0.01


class EncoderFinetuneSettings(FinetuneSettings):
    repeats: Annotated[Size, Field(ge=2, le=100)] = 3
    save_steps: SaveSteps = 250
    batch_size: BatchSize = 32
    learning_rate: LearningRate = 5e-5
    warmup_steps: Count | None = warm_up_of(10)
    """The number of steps over which the learning rate rises from 0. By default 10% of `steps`."""
    weight_decay: Weight = 0.01
    embedding_rate_factor: Positive = 1.0
    """The word embeddings' learning rate, as a multiple of `learning_rate`."""
    rate_factors: RateFactors = [[1, 1], [0.4, 1]]


class EncoderSettings(Section):
    model: EncoderModelSettings = EncoderModelSettings()
    corpus: EncoderCorpusSettings = EncoderCorpusSettings()
    train: MaskedTrainingSettings = MaskedTrainingSettings()
    finetune: Annotated[
        EncoderFinetuneSettings | list[EncoderFinetuneSettings],
        one_or_listed(EncoderFinetuneSettings),
    ] = EncoderFinetuneSettings()
    minimal_pairs: MinimalPairsSettings = MinimalPairsSettings()

    @property
    def tasks(self) -> list[EncoderFinetuneSettings]:
        return tasks_in(self.finetune)
