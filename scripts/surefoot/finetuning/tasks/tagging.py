"""Tags each word of a sentence, to find named entities and other spans."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.files.tables import Headings, Table, tidy
from surefoot.finetuning.cells import structure_in
from surefoot.finetuning.conll import is_conll, read_conll
from surefoot.finetuning.labelled import SPLIT_NAMES, Example, Labelled, Row, TableOptions
from surefoot.finetuning.labels import TAG
from surefoot.finetuning.tasks.base import IGNORED, FinetuneTask, Prediction, required_cell
from surefoot.finetuning.windows import Window, window_of
from surefoot.text.symbols import WORD_MARK

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from torch import Tensor

OUTSIDE = "O"
BETWEEN_WORDS = "\t"
"""Joins the words in an example's text. A word may hold a space."""
IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
"""Chinese and Japanese characters. Nothing marks their words, so each counts as one."""
LETTERS = rf"[\w&&[^{IDEOGRAPH}]]+"
WORD = rf"{LETTERS}(?:[-'\x{{2019}}]{LETTERS})*|\w|([^\s\p{{C}}])\1*"
"""A word, or a run of one punctuation mark, in the syntax of the `tokenizers` library."""
AS_IOBES = str.maketrans("LUW", "ESS")


@cache
def _word_splitter() -> Any:
    from surefoot.text.fast_tokenizer import word_splitter

    return word_splitter(WORD)


def _items(row: Row, column: str) -> list[str] | None:
    """Returns the items of a list, or None where the cell holds none."""
    cell = row.cells[column].strip()
    if isinstance(items := structure_in(cell), list):
        return [tidy(str(item)) for item in items]
    if re.fullmatch(r"""\[['"].*['"]\]""", cell, re.DOTALL):
        raise UserError(
            f"{row.where}, has a list of {column} that is broken or shortened: {cell!r:.60}. Save "
            "the table as JSON Lines or Parquet."
        )
    return None


def _tags(row: Row, names: Sequence[str]) -> list[str]:
    """Returns the row's tags by name. `names` are those of the numbers from 0 on."""
    tags = _items(row, "tags") or row.cells["tags"].split()
    named = {str(number): name for number, name in enumerate(names)}
    for tag in (tags := [named.get(tag, tag) for tag in tags]):
        if tag.isdecimal():
            raise UserError(
                f"{row.where}, has the tag {tag}, and finetune.tag_names has {len(names)} "
                "name(s). List there the name of each number from 0 on, as in [O, B-PER, I-PER]."
            )
        if not TAG.fullmatch(tag):
            raise UserError(
                f"{row.where}, has the tag {tag!r:.60}. Write tags by name, as O or with their "
                "place in the entity, as in B-PER and I-PER. If they stand in another column, name "
                "it in finetune.columns."
            )
    return tags


def _inside(tag: str) -> str:
    """Returns the tag of a word's later pieces, which go on with the entity that it is in."""
    return tag if tag == OUTSIDE else f"I{tag[1:]}"


def _joined(words: Sequence[str]) -> str:
    return re.sub(f"(?<=[{IDEOGRAPH}]) (?=[{IDEOGRAPH}])", "", " ".join(words))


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
    reads_every_token, word = True, WORD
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
        text = tidy(required_cell(row, "tokens"))
        if (words := _items(row, "tokens")) is None and row.cells.get("tags"):
            words = text.split()
        elif words is None:
            words = [word for word, _ in _word_splitter().pre_tokenize_str(text)]
        if not words:
            raise UserError(f"{row.where}, has no tokens. Fill them in, or remove the row.")
        return BETWEEN_WORDS.join(words), ""

    @classmethod
    def is_labelled(cls, row: Row) -> bool:
        return row.cells["tags"].strip() not in ("", "[]")

    @classmethod
    def read_labels(
        cls, path: Path, rows: Sequence[Row], settings: FinetuneSettings
    ) -> tuple[list[str], list[list[int]]]:
        sentences = [_tags(row, settings.tag_names) for row in rows]
        for row, tags in zip(rows, sentences, strict=True):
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
        spelt = {tag: tag[:2].upper().replace("M", "I") + kinds[tag[2:].casefold()] for tag in used}
        inner = map(_inside, spelt.values())
        names = sorted({OUTSIDE, *spelt.values(), *inner}, key=lambda name: (name[2:], name))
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
        """Cuts a long sentence between words.

        `places` holds each word, its first piece, and the first that is more than a space.
        """
        room = max_len - tokenizer.num_special_tokens_to_add(is_pair=False)
        space = tokenizer.token_to_id(WORD_MARK) if self.export_version > 1 else None
        unknown = tokenizer.token_to_id("<unk>") or tokenizer.token_to_id("[UNK]") or 0
        parts: list[tuple[list[int], list[tuple[int, int, int]]]] = [([], [])]
        for number, word in enumerate(_words(example)):
            pieces = tokenizer.encode(word, add_special_tokens=False).ids[:room] or [unknown]
            if len(parts[-1][0]) + len(pieces) > room:
                parts.append(([], []))
            ids, places = parts[-1]
            places.append((number, len(ids), len(ids) + (pieces[0] == space and len(pieces) > 1)))
            ids += pieces
        return [window_of(tokenizer, ids)._replace(places=np.array(at)) for ids, at in parts]

    def targets(self, example: Example, window: Window) -> np.ndarray:
        """Tags every piece, since transformers' pipeline reads them all."""
        targets = np.full(len(window.ids), IGNORED)
        of_text = targets[window.text.start : window.text.stop]
        for word, first, tagged in window.places:
            name = self.labels[example.label[word]]
            inside = self.labels.index(_inside(name))
            of_text[first:] = inside
            # The space before an entity is no part of it.
            of_text[first] = inside if name[0] in "IEL" else self.labels.index(OUTSIDE)
            of_text[tagged] = example.label[word]
        return targets

    def loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn import functional

        each = functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        return (each.view_as(targets).sum(1) / (targets != IGNORED).sum(1)).sum()

    def predict(
        self, example: Example, windows: Sequence[Window], logits: Sequence[np.ndarray]
    ) -> Prediction:
        both = zip(windows, logits, strict=True)
        of_words = np.concatenate([each[w.text.start + w.places[:, 2]] for w, each in both])
        return Prediction(of_words.argmax(1).tolist(), softmax(of_words, 1).max(1).tolist())

    def _entities(self, tags: Sequence[int]) -> list[tuple[str, int, int]]:
        """Returns each entity's type, and its first and last word."""
        from seqeval.metrics.sequence_labeling import get_entities

        names = (self.labels[tag] for tag in tags)
        return list(get_entities([name[0].translate(AS_IOBES) + name[1:] for name in names]))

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
                [(_joined(words[first : last + 1]), kind) for kind, first, last in entities]
            ),
        }
