"""What a fine-tuning task offers: how its table is read, its head, and its scores.

Tables are read in an image without PyTorch or the scorers, so tasks import those where they use
them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.files.tables import Headings, Table, stream_table, tidy
from surefoot.finetuning.labelled import Example, Labelled, Row, TableOptions
from surefoot.finetuning.windows import Window

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from torch import Tensor

IGNORED = -100
"""A target that PyTorch's cross entropy passes over."""
EXPORT_VERSION = 2
"""A tagger of version 1 has learnt a word's tag at its first piece, even at a bare space."""
MOST_CHARACTERS_A_TOKEN = 100
"""Far more than any piece has. A text is cut to this many for each token before it is encoded."""
TEXT_HEADINGS = {
    "text": ("text", "text1", "text_a", "sentence", "sentence1", "premise", "question1"),
    "text2": (
        *("text2", "text_b", "text_pair", "second_text"),
        *("sentence2", "hypothesis", "question2"),
    ),
}


class Prediction(NamedTuple):
    label: Any
    probabilities: list[float]


def required_cell(row: Row, column: str) -> str:
    if not row.cells[column].strip():
        raise UserError(f"{row.where}, has no {column}. Fill it in, or remove the row.")
    return row.cells[column]


class FinetuneTask(ABC):
    """A fine-tuning task. The defaults give one label to a text, or to a pair of texts."""

    headings: ClassVar[Headings]
    inputs: ClassVar[tuple[str, ...]] = ("text",)
    """The columns without which nothing can be predicted."""
    label_column: ClassVar[str] = "label"
    reads_every_token: ClassVar[bool] = False
    """Whether the head reads the state of each token, or only the one for the whole."""
    word: ClassVar[str | None] = None
    """A regular expression for the words that the tokenizer encodes one by one, if it must."""
    chosen_by: ClassVar[str]
    """The validation score that chooses checkpoints, rates and the model to export."""
    headline: ClassVar[str]
    """The test score on which the verdict rests."""

    def __init__(self, labels: list[str], export_version: int = EXPORT_VERSION) -> None:
        self.labels, self.export_version = labels, export_version

    # Reading

    @classmethod
    def open(
        cls, path: Path, headings: Headings, required: Sequence[str], options: TableOptions
    ) -> Table:
        return stream_table(path, headings, required, **options._asdict())

    @classmethod
    def texts_of(cls, row: Row) -> tuple[str, str]:
        return tidy(required_cell(row, "text")), tidy(row.cells.get("text2", ""))

    @classmethod
    def is_labelled(cls, row: Row) -> bool:
        return bool(row.cells[cls.label_column].strip())

    @classmethod
    @abstractmethod
    def read_labels(
        cls, path: Path, rows: Sequence[Row], settings: FinetuneSettings
    ) -> tuple[list[str], list[Any]]:
        """Returns the names of the labels, if they have any, and each row's label."""

    @classmethod
    def stratum(cls, example: Example) -> int:
        """Returns an example's stratum.

        Splits are drawn within each, so all have the table's mix.
        """
        return 0

    def check(self, paths: Mapping[str, Path], splits: Labelled, given: set[str]) -> Iterator[str]:
        """Refuses splits that cannot be learnt or scored, and yields notices of lesser faults."""
        return iter(())

    def facts(self, test: Sequence[Example]) -> dict[str, float]:
        """Returns what a reader needs to know of these test rows to make sense of their scores."""
        return {}

    # The head

    @property
    def outputs(self) -> list[str]:
        """Returns the name of each of the head's outputs."""
        return self.labels

    def scale(self, training: Sequence[Example]) -> tuple[float, float]:
        """Returns the mean and the spread that the head's outputs start from."""
        return 0.0, 1.0

    def config(self, **more: object) -> dict[str, object]:
        """Returns the head's part of transformers' `config.json`."""
        names = dict(enumerate(self.outputs))
        return {"id2label": names, "label2id": {name: n for n, name in names.items()}, **more}

    def windows(self, example: Example, tokenizer: "Tokenizer", max_len: int) -> list[Window]:
        tokenizer.enable_truncation(max_len)
        most = MOST_CHARACTERS_A_TOKEN * max_len
        encoded = tokenizer.encode(example.text[:most], example.second[:most] or None)
        is_truncated = bool(encoded.overflowing) or max(map(len, example[:2])) > most
        return [
            Window(np.array(encoded.ids), np.array(encoded.type_ids), is_truncated=is_truncated)
        ]

    def targets(self, example: Example, window: Window) -> np.ndarray:
        return np.array([example.label])

    @abstractmethod
    def loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        """Returns the sum of the rows' losses. Like the tokens, targets are padded on the left."""

    @abstractmethod
    def predict(
        self, example: Example, windows: Sequence[Window], logits: Sequence[np.ndarray]
    ) -> Prediction:
        """Predicts from `logits`, which are those of each window without padding."""

    # Scores and tables

    def tally(self, example: Example, predicted: Any) -> Sequence[float]:
        """Returns the few numbers that `scores` needs of one row."""
        return example.label, predicted

    def tallies(self, examples: Sequence[Example], predicted: Sequence[Any]) -> np.ndarray:
        return np.array([self.tally(*each) for each in zip(examples, predicted, strict=True)])

    @abstractmethod
    def scores(self, tallies: np.ndarray) -> dict[str, float]:
        """Computes the scores from `tallies`, which is [rows, numbers]."""

    @abstractmethod
    def cells_of(self, example: Example) -> dict[str, str]:
        """Returns the example as a row of a table that this task reads."""

    @abstractmethod
    def predicted_cells(self, example: Example, prediction: Prediction) -> dict[str, str]:
        """Returns the columns that a prediction adds to its row."""
