"""Tags each word of a sentence, to find named entities and other spans."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from surefoot.artifacts.lines import json_value
from surefoot.artifacts.tables import Headings, Table, tidy
from surefoot.errors import UserError
from surefoot.text.conll import is_conll, read_conll
from surefoot.text.labelled import SPLIT_NAMES, Example, Labelled, Row, TableOptions
from surefoot.text.labels import TAG
from surefoot.text.symbols import UNK
from surefoot.xlnet.tasks.base import (
    IGNORED,
    FinetuneTask,
    Prediction,
    Window,
    required_cell,
    window_of,
)

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from torch import Tensor

OUTSIDE = "O"
BETWEEN_WORDS = "\t"
"""Joins the words in an example's text. A word may hold a space."""
WORD = re.compile(r"\w+(?:[-'\N{RIGHT SINGLE QUOTATION MARK}]\w+)*|\S")
BILOU_AS_IOBES = str.maketrans("LU", "ES")


def _items(cell: str) -> list[str] | None:
    """Returns the items of a JSON list, or None where the cell holds none."""
    items = json_value(cell) if cell.lstrip().startswith("[") else None
    return [tidy(str(item)) for item in items] if isinstance(items, list) else None


def _words(example: Example) -> list[str]:
    return example.text.split(BETWEEN_WORDS)


def _as_json(items: Sequence[object]) -> str:
    return json.dumps(items, ensure_ascii=False)


class Tagging(FinetuneTask):
    headings = {
        "tokens": ("tokens", "words", "text", "sentence"),
        "tags": ("tags", "ner_tags", "labels", "ner", "label"),
    }
    inputs, label_column = ("tokens",), "tags"
    architecture, output_layer = "XLNetForTokenClassification", "classifier"
    reads_every_token = True
    chosen_by = headline = "entity_f1"

    @classmethod
    def open(
        cls, path: Path, headings: Headings, required: Sequence[str], options: TableOptions
    ) -> Table:
        if is_conll(path, options.encoding):
            return read_conll(path, options, has_tags="tags" in required)
        return super().open(path, headings, required, options)

    @classmethod
    def texts_of(cls, row: Row) -> tuple[str, str]:
        """Running text is split at spaces if it has tags, and otherwise at punctuation too."""
        cell = required_cell(row, "tokens")
        if (words := _items(cell)) is None:
            words = tidy(cell).split() if row.cells.get("tags") else WORD.findall(tidy(cell))
        if not words:
            raise UserError(f"{row.where}, has no tokens. Fill them in, or remove the row.")
        return BETWEEN_WORDS.join(words), ""

    @classmethod
    def is_labelled(cls, row: Row) -> bool:
        return row.cells["tags"].strip() not in ("", "[]")

    @classmethod
    def read_labels(cls, path: Path, rows: Sequence[Row]) -> tuple[list[str], list[list[int]]]:
        sentences = [_items(row.cells["tags"]) or row.cells["tags"].split() for row in rows]
        for row, tags in zip(rows, sentences, strict=True):
            if odd := [tag for tag in tags if not TAG.fullmatch(tag)]:
                raise UserError(
                    f"{row.where}, has the tag {odd[0]!r:.60}. Write tags by name, as O or with "
                    "their place in the entity, as in B-PER and I-PER."
                )
            if len(tags) != (words := cls.texts_of(row)[0].count(BETWEEN_WORDS) + 1):
                raise UserError(
                    f"{row.where}, has {words} token(s) and {len(tags)} tag(s). Give each token "
                    "one tag."
                )
        if all(len(tags) == 1 for tags in sentences):
            raise UserError(
                f"{path} has no sentence of more than one token. Put a sentence in each row, or "
                "save a token a line as a .conll file, with a blank line after each sentence."
            )
        used = Counter(tag for tags in sentences for tag in tags)
        kinds = {tag[2:].casefold(): tag[2:] for tag, _ in reversed(used.most_common())}
        spelt = {tag: tag[:2].upper() + kinds[tag[2:].casefold()] for tag in used}
        names = sorted({OUTSIDE, *spelt.values()}, key=lambda name: (name[2:], name))
        numbers = {tag: names.index(name) for tag, name in spelt.items()}
        return names, [[numbers[tag] for tag in tags] for tags in sentences]

    def check(self, paths: Mapping[str, Path], splits: Labelled, given: set[str]) -> Iterator[str]:
        outside = self.labels.index(OUTSIDE)
        kinds = {
            split: {self.labels[tag][2:] for row in rows for tag in row.label if tag != outside}
            for split, rows in splits.splits.items()
        }
        for split, found in kinds.items():
            path = paths.get(split, paths["train"])
            if not found:
                raise UserError(
                    f"{path}: no {SPLIT_NAMES[split]} sentence has an entity. Give more sentences, "
                    "or leave out those whose tags a benchmark keeps secret."
                )
            if unknown := sorted(found - kinds["train"]):
                yield (
                    f"{len(unknown)} entity type(s) of {path}, such as {unknown[0]!r}, are in no "
                    "training sentence, and cannot be learnt. Is one misspelt?"
                )

    def windows(self, example: Example, tokenizer: "Tokenizer", max_len: int) -> list[Window]:
        """Cuts a long sentence between words. `places` holds each word and its first token."""
        room, windows, ids, places = max_len - 2, [], list[int](), list[tuple[int, int]]()
        for number, word in enumerate(_words(example)):
            pieces = tokenizer.encode(word, add_special_tokens=False).ids[:room] or [UNK]
            if len(ids) + len(pieces) > room:
                windows.append(window_of(ids, places=places))
                ids, places = [], []
            places.append((number, len(ids)))
            ids += pieces
        return [*windows, window_of(ids, places=places)]

    def targets(self, example: Example, window: Window) -> np.ndarray:
        words, tokens = window.places.T
        targets = np.full(len(window.ids), IGNORED)
        targets[tokens] = np.array(example.label)[words]
        return targets

    def loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn import functional

        each = functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        return (each.view_as(targets).sum(1) / (targets != IGNORED).sum(1)).sum()

    def predict(
        self, example: Example, windows: Sequence[Window], logits: Sequence[np.ndarray]
    ) -> Prediction:
        both = zip(windows, logits, strict=True)
        of_words = np.concatenate([each[window.places[:, 1]] for window, each in both])
        return Prediction(of_words.argmax(1).tolist(), softmax(of_words, 1).max(1).tolist())

    def _entities(self, tags: Sequence[int]) -> list[tuple[str, int, int]]:
        """Returns each entity's type, and its first and last word."""
        from seqeval.metrics.sequence_labeling import get_entities

        names = (self.labels[tag] for tag in tags)
        return list(get_entities([name[0].translate(BILOU_AS_IOBES) + name[1:] for name in names]))

    def tally(self, example: Example, predicted: Sequence[int]) -> Sequence[float]:
        real, found = set(self._entities(example.label)), set(self._entities(predicted))
        return len(real & found), len(real), len(found)

    def scores(self, tallies: np.ndarray) -> dict[str, float]:
        right, real, found = tallies.sum(0).tolist()
        return {
            "entity_f1": 2 * right / max(1, real + found),
            "precision": right / max(1, found),
            "recall": right / max(1, real),
        }

    def cells_of(self, example: Example) -> dict[str, str]:
        tags = [self.labels[tag] for tag in example.label]
        return {"tokens": _as_json(_words(example)), "tags": _as_json(tags)}

    def predicted_cells(self, example: Example, prediction: Prediction) -> dict[str, str]:
        words, entities = _words(example), self._entities(prediction.label)
        return {
            "predicted": _as_json([self.labels[tag] for tag in prediction.label]),
            "probabilities": _as_json([round(each, 6) for each in prediction.probabilities]),
            "entities": _as_json(
                [(" ".join(words[first : last + 1]), kind) for kind, first, last in entities]
            ),
        }
