"""The text branch's settings. The defaults are those of `small` under the recipe `original`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter
from pydantic_core import PydanticCustomError

from surefoot.config.sections.base import (
    BatchSize,
    Columns,
    Count,
    Credited,
    DecayMethod,
    Encoding,
    LearningRate,
    Location,
    Number,
    OnTheHub,
    Positive,
    RecipeName,
    SaveSteps,
    Section,
    Seed,
    Share,
    Size,
    Steps,
    Training,
    Weight,
    one_or_more,
    warm_up_of,
)

SEPARATORS = 3  # Each record ends A, <sep>, B, <sep>, <cls>.
TABLES = ("table", "val_table", "test_table")
TABLE_SETTINGS = (
    *TABLES,
    *"encoding columns sheet split_column val_share test_share seed tag_names".split(),
)
"""The settings of `finetune` that say how its table is read and split."""
MOST_RATES = MOST_TASKS = 20
USUAL_LENGTH, MOST_LENGTH = 128, 512
"""The bounds, in tokens, of a `max_len` that follows from the table."""
FactorPair = Annotated[list[Positive], Field(min_length=2, max_length=2)]
RateFactors = Annotated[list[FactorPair], Field(min_length=1, max_length=MOST_RATES)]
VocabularySize = Annotated[Size, Field(ge=32, description="Pieces, with the 17 special ones.")]


class CorpusSettings(Credited):
    files: Annotated[list[Location], one_or_more(str)] = []
    """Files, globs or folders of text, JSON Lines or tables. Files that are named as a validation
    or test split are not trained on."""
    held_out_files: Annotated[list[Location], one_or_more(str)] = []
    """Your own validation text, in place of the share `held_out`. It is never trained on."""
    encoding: Encoding = "utf-8"
    """The encoding of all the files, by Python's name for it."""
    format: Literal["auto", "text", "jsonl", "table"] = "auto"
    """The format of the files. `auto` goes by each file's name, and takes a file whose first line
    is an object for JSON Lines."""
    layout: Literal[
        "auto", "lines", "wrapped", "abstracts", "subtitles", "doc_tags", "wikitext"
    ] = "auto"
    """How lines make sentences and documents: each as it is, hard-wrapped prose, the same with two
    blank lines after each document, SRT or WebVTT, WikiExtractor's `<doc>` tags, or WikiText.
    `auto` tells from the beginning of each file."""
    text_field: str = "text"
    """The key or column of each document's text, in JSON Lines and tables."""
    columns: Columns = {}
    """`{text: HEADING}` names that column as for any other table, and overrides `text_field`."""
    sheet: str | None = None
    """The sheet to read from a workbook in which several fit."""
    document_a_line: bool = False
    """Whether each line of a plain text file is a whole document."""
    split_sentences: Annotated[str, Field(pattern=r"^[a-z]{2,3}$")] | None = None
    """A language's code, such as `en`, by whose rules each line is split into sentences. Layouts
    other than `lines` are always split, by default by the rules for `en`."""
    held_out: Annotated[Share, Field(le=0.5)] = 0.05
    """The share of the text, in whole documents, that only validation sees."""
    seed: Seed = 0
    """The seed that chooses the held-out documents."""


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


def _names_a_task(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name) or name.lower() == "classifier":
        raise PydanticCustomError(
            "name", "Input should have up to 40 letters, digits, - and _, and not be `classifier`"
        )
    return name


class FinetuneSettings(Credited, Training):
    name: Annotated[str, AfterValidator(_names_a_task)] | None = None
    """In a list of tasks, the name of this one, and of its folder under `xlnet/finetune`."""
    table: Location | None = None
    """A table of labelled examples, in a format that `task` reads. Setting it turns fine-tuning
    on."""
    task: Literal["classification", "regression", "tagging", "answering"] = "classification"
    """What the model learns to give: a text's class, a text's number, each token's tag, or the span
    of a passage that answers a question."""
    val_table: Location | None = None
    """Your own validation rows, in place of the share `val_share`."""
    test_table: Location | None = None
    """Your own test rows, in place of the share `test_share`."""
    encoding: Encoding = "utf-8"
    """The encoding of the fine-tuning tables."""
    columns: Columns = {}
    """Your headings for the task's columns, as in `{text: review, label: sentiment}`."""
    sheet: str | None = None
    """The sheet to read from a workbook in which several fit."""
    tag_names: list[str] = []
    """For tagging, the names of tags that the tables give as numbers, from 0 on, as in
    `[O, B-PER, I-PER]`."""
    split_column: str | None = "split"
    """The column of `table` that gives each row's split, if it has one; `none` ignores it."""
    val_share: Annotated[Share, Field(gt=0, le=0.4)] = 0.1
    """The share of texts that chooses checkpoints, rates and the model to export."""
    test_share: Annotated[Share, Field(gt=0, le=0.4)] = 0.2
    """The share of texts that is only scored."""
    seed: Seed = 0
    """The seed that chooses the splits."""
    repeats: Annotated[Size, Field(ge=2, le=100)] = 4
    """How often the pretrained model and its baseline are each fine-tuned, each time with another
    seed."""
    max_len: Annotated[Size, Field(ge=8)] | None = Field(
        default_factory=lambda values: (
            USUAL_LENGTH if values["task"] in ("tagging", "answering") else None
        )
    )
    """The most tokens that the model reads at once. Tagging and answering read longer texts in
    windows, by default of 128. For the other tasks, longer texts lose their ends, and by default it
    is the length of the longest row, from 128 to 512."""
    steps: Annotated[Steps, Field(ge=1)] = 250
    save_steps: SaveSteps = 50
    batch_size: Size | None = None
    """The number of rows in one update. By default as many as hold 1,280 tokens, from 8 to 16."""
    learning_rate: LearningRate = 3e-4
    warmup_steps: Count | None = warm_up_of(30)
    """The number of steps over which the learning rate rises from 0. By default 30% of `steps`.
    After a shorter warm-up, the repeats lie further apart."""
    decay_method: DecayMethod = "poly"
    embedding_rate_factor: Positive = 1.0
    """A factor on the word embeddings' rate, which is already in proportion to their size."""
    rate_factors: RateFactors = [[1, 1], [1, 10], [1, 100], [3, 1]]
    """Pairs of factors on `learning_rate` and `embedding_rate_factor`. The pretrained model and its
    baseline each try every pair, and go on with their own best by validation."""
    even_top_layer: bool = True
    """Whether the last layer's attention starts even over all tokens. A small pretrained model
    looks only at neighbours, so its `<cls>` would not see the text. False by default with a
    starting model. Tagging and answering do not read `<cls>` alone, and ignore this setting."""
    dropout: Share = 0.0
    """The share of the states that is dropped in training."""

    @property
    def rates(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("learning_rate", "embedding_rate_factor")}

    def with_rates(self, factors: list[float]) -> Self:
        """Returns these settings with one pair of `rate_factors` applied."""
        both = zip(self.rates.items(), factors, strict=True)
        return self.model_copy(update={name: rate * factor for (name, rate), factor in both})

    def rows_for(self, mean_tokens: float) -> int:
        """Returns the batch size.

        By default a table of long texts takes no longer than one of passages.
        """
        return self.batch_size or min(16, max(8, int(1280 / mean_tokens)))


_LISTED = TypeAdapter(Annotated[list[FinetuneSettings], Field(min_length=1, max_length=MOST_TASKS)])
OneOrListed = FinetuneSettings | list[FinetuneSettings]


def _one_or_listed(values: Any) -> OneOrListed:
    """A union would report each mistake twice, once for each of its members."""
    if isinstance(values, list):
        return _LISTED.validate_python(values)
    return FinetuneSettings.model_validate({} if values is None else values)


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
    finetune: Annotated[OneOrListed, BeforeValidator(_one_or_listed)] = FinetuneSettings()

    @property
    def tasks(self) -> list[FinetuneSettings]:
        """Returns what the pretrained model is fine-tuned for."""
        listed = self.finetune if isinstance(self.finetune, list) else [self.finetune]
        return [task for task in listed if task.table]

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
