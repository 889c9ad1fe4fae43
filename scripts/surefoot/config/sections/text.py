"""The settings that XLNet and an encoder share: their text, their tasks and minimal pairs."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter
from pydantic_core import PydanticCustomError

from surefoot.config.sections.base import (
    Columns,
    Count,
    Credited,
    DecayMethod,
    Encoding,
    LearningRate,
    Location,
    Positive,
    SaveSteps,
    Seed,
    Share,
    Size,
    Steps,
    Training,
    one_or_more,
    warm_up_of,
)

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

    @property
    def named_sets(self) -> dict[str, list[str]]:
        """Returns the held-out files that have names. Only an encoder's corpus may have any."""
        return {}

    @property
    def patterns(self) -> dict[str, list[str]]:
        """Returns all that names files, by the setting's dotted name within this section."""
        named = {f"held_out_files.{name}": each for name, each in self.named_sets.items()}
        return {"files": self.files} | (named or {"held_out_files": self.held_out_files})


def _names_a_task(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name) or name.lower() == "classifier":
        raise PydanticCustomError(
            "name", "Input should have up to 40 letters, digits, - and _, and not be `classifier`"
        )
    return name


class FinetuneSettings(Credited, Training):
    name: Annotated[str, AfterValidator(_names_a_task)] | None = None
    """In a list of tasks, the name of this one, and of its folder under `finetune`."""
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


def one_or_listed(kind: type[FinetuneSettings]) -> BeforeValidator:
    """A union would report each mistake twice, once for each of its members."""
    tasks = Annotated[list[kind], Field(min_length=1, max_length=MOST_TASKS)]  # type: ignore[valid-type]
    listed: TypeAdapter[Any] = TypeAdapter(tasks)

    def validate(values: Any) -> Any:
        if isinstance(values, list):
            return listed.validate_python(values)
        return kind.model_validate({} if values is None else values)

    return BeforeValidator(validate)


def tasks_in[T: FinetuneSettings](finetune: T | list[T]) -> list[T]:
    """Returns what a pretrained model is fine-tuned for."""
    return [task for task in (finetune if isinstance(finetune, list) else [finetune]) if task.table]


class MinimalPairsSettings(Credited):
    table: Location | None = None
    """A table of sentences in the columns `good`, `bad` and optionally `group`, or a folder or glob
    of such tables, such as BLiMP's JSON Lines files. Setting it turns the scoring on."""
    sample: Size | None = None
    """The number of pairs to draw from each group. By default all."""
    seed: Seed = 0
    """The seed that draws them."""
    encoding: Encoding = "utf-8"
    """The encoding of the tables."""
    columns: Columns = {}
    """Your headings for the columns, as in `{good: grammatical}`."""
    sheet: str | None = None
    """The sheet to read from a workbook in which several fit."""
