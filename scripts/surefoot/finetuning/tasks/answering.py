"""Finds the span of a passage that answers a question, as in SQuAD."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_softmax

from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.files.tables import Headings, Table, tidy
from surefoot.finetuning.cells import structure_in
from surefoot.finetuning.labelled import SPLIT_NAMES, Example, Labelled, Row, TableOptions
from surefoot.finetuning.squad import is_squad, read_squad
from surefoot.finetuning.tasks.base import (
    MOST_CHARACTERS_A_TOKEN,
    FinetuneTask,
    Prediction,
    required_cell,
)
from surefoot.finetuning.windows import Window, window_of

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from torch import Tensor

ANSWER, NO_ANSWER = "answer", "no answer"
LONGEST_ANSWER = 64
"""The most tokens in an answer, as in the original."""
Answer = tuple[int, str]
"""An answer's first character in the passage, and its text."""
NOWHERE = -1
"""The start of an answer in other words than the passage's, which counts only in scoring."""
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
"""A character of Thai, Lao, Tibetan, Burmese, Khmer, Japanese or Chinese."""


def _stated_answers(cell: str) -> list[tuple[Any, Any]]:
    """Returns each answer's start, if that is stated, and its text."""
    match structure_in(cell):
        case {"text": [*texts], "answer_start": [*starts]} if len(texts) == len(starts):
            return list(zip(starts, texts, strict=True))
        case {"text": [*texts]}:
            return [(None, text) for text in texts]
        case dict(answer):
            return [(answer.get("answer_start"), answer.get("text"))]
        case list(answers):
            return [
                (each.get("answer_start"), each.get("text")) if type(each) is dict else (None, each)
                for each in answers
            ]
    return [(None, cell)]


def _located(passage: str, stated: object, text: str) -> Answer:
    """Finds an answer. Starts are often a little off, so the nearest occurrence counts."""
    start = stated if isinstance(stated, int) else 0
    if not text or (stated == start >= 0 and passage.startswith(text, start)):
        return start if text else NOWHERE, text
    wanted = r"\s+".join(map(re.escape, text.split()))
    # Whole words come first, so that "one" is not found within "stone".
    for pattern in (rf"(?<!\w){wanted}(?!\w)", wanted):
        if found := list(re.finditer(pattern, passage, re.IGNORECASE)):
            nearest = min(found, key=lambda each: abs(each.start() - start))
            return nearest.start(), nearest[0]
    return NOWHERE, text


def _answers(row: Row) -> list[Answer]:
    """Returns the row's answers, with those first that are in the passage."""
    answers = [
        _located(row.cells["context"], start, "" if text is None else str(text).strip())
        for start, text in _stated_answers(row.cells["answers"])
    ]
    if answers and all(start == NOWHERE for start, _ in answers):
        raise UserError(
            f"{row.where}, has the answer {answers[0][1]!r:.60}, which is not in its passage. Copy "
            "an answer from the passage."
        )
    return sorted((each for each in answers if each[1]), key=lambda each: each[0] == NOWHERE)


def _by_character(text: str) -> str:
    """Makes a word of each character of a script without spaces, and drops all punctuation."""
    bare = "".join(each for each in text if not unicodedata.category(each).startswith("P"))
    return UNSPACED.sub(r" \g<0> ", bare)


def _is_unspaced(example: Example) -> bool:
    return any(UNSPACED.search(text) for _, text in example.label)


class Answering(FinetuneTask):
    """Question answering. An example's text is its passage, so its questions share a split."""

    headings = {
        "context": ("context", "passage", "paragraph"),
        "question": ("question",),
        "answers": ("answers", "answer"),
    }
    inputs, label_column = ("context", "question"), "answers"
    reads_every_token = True
    chosen_by = headline = "f1"

    @classmethod
    def open(
        cls, path: Path, headings: Headings, required: Sequence[str], options: TableOptions
    ) -> Table:
        if is_squad(path, options.encoding):
            return read_squad(path, options.encoding)
        return super().open(path, headings, required, options)

    @classmethod
    def texts_of(cls, row: Row) -> tuple[str, str]:
        return required_cell(row, "context"), tidy(required_cell(row, "question"))

    @classmethod
    def read_labels(
        cls, path: Path, rows: Sequence[Row], settings: FinetuneSettings
    ) -> tuple[list[str], list[list[Answer]]]:
        """Only a model whose table has questions without an answer may ever give none."""
        answers = list(map(_answers, rows))
        return [ANSWER] if all(answers) else [ANSWER, NO_ANSWER], answers

    def check(self, paths: Mapping[str, Path], splits: Labelled, given: set[str]) -> Iterator[str]:
        for split, rows in splits.splits.items():
            if not any(row.label for row in rows):
                raise UserError(
                    f"{paths.get(split, paths['train'])}: no {SPLIT_NAMES[split]} question has an "
                    "answer. Give more questions, or leave out those whose answers a benchmark "
                    "keeps secret."
                )
        return iter(())

    def facts(self, test: Sequence[Example]) -> dict[str, float]:
        count = sum(map(_is_unspaced, test))
        return {"rows_scored_by_character": count} if count else {}

    @property
    def outputs(self) -> list[str]:
        return ["start", "end"]

    def windows(self, example: Example, tokenizer: "Tokenizer", max_len: int) -> list[Window]:
        """Cuts windows that overlap by half.

        `places` holds the characters of each passage token.
        """
        start_of_question = example.second[: MOST_CHARACTERS_A_TOKEN * max_len]
        question = tokenizer.encode(start_of_question, add_special_tokens=False).ids
        passage = tokenizer.encode(example.text, add_special_tokens=False)
        max_len -= tokenizer.num_special_tokens_to_add(is_pair=True)
        ids, offsets, asked = passage.ids, passage.offsets, question[: max_len // 2]
        room = max_len - len(asked)
        return [
            window_of(tokenizer, ids[first : first + room], asked)._replace(
                places=np.reshape(offsets[first : first + room], (-1, 2)),
                is_truncated=asked != question,
            )
            for first in range(0, max(1, len(ids) - room // 2), room - room // 2)
        ]

    def targets(self, example: Example, window: Window) -> np.ndarray:
        """Returns the answer's first and last token, counted from the end. `cls` is no answer."""
        (starts, ends), span = window.places.T, np.full(2, window.cls)
        for start, text in example.label[:1]:
            end = start + len(text)
            tokens = np.flatnonzero((ends > start) & (starts < end))
            if len(tokens) and starts[0] <= start and end <= ends[-1]:
                span = window.text.start + tokens[[0, -1]]
        return np.asarray(len(window.ids) - 1 - span)

    def loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn import functional

        tokens = logits.shape[1] - 1 - targets.flatten()
        return functional.cross_entropy(logits.mT.flatten(0, 1), tokens, reduction="sum") / 2

    def predict(
        self, example: Example, windows: Sequence[Window], logits: Sequence[np.ndarray]
    ) -> Prediction:
        """Returns the likeliest span of any window, or none if every window finds none."""
        best, answer, no_answer = -np.inf, "", 0.0
        for window, each in zip(windows, logits, strict=True):
            starts, ends = log_softmax(each, 0).T
            no_answer = min(no_answer, starts[window.cls] + ends[window.cls])
            tokens = np.array(window.text, int)
            lengths = tokens - tokens[:, None] + 1
            is_span = (lengths > 0) & (lengths <= LONGEST_ANSWER)
            spans = np.where(is_span, starts[tokens, None] + ends[tokens], -np.inf)
            if spans.max(initial=-np.inf) > best:
                first, last = np.unravel_index(spans.argmax(), spans.shape)
                best = spans.max()
                answer = example.text[window.places[first, 0] : window.places[last, 1]].strip()
        if NO_ANSWER in self.labels and no_answer > best:
            best, answer = no_answer, ""
        return Prediction(answer, [float(np.exp(best))])

    def tally(self, example: Example, predicted: str) -> Sequence[float]:
        from torchmetrics.functional.text import squad

        texts = [text for _, text in example.label] or [""]
        if _is_unspaced(example):
            predicted, *texts = map(_by_character, (predicted, *texts))
        scores = squad(
            {"id": "", "prediction_text": predicted}, {"id": "", "answers": {"text": texts}}
        )
        return scores["exact_match"].item() / 100, scores["f1"].item() / 100

    def scores(self, tallies: np.ndarray) -> dict[str, float]:
        return dict(zip(("exact_match", "f1"), tallies.mean(0).tolist(), strict=True))

    def cells_of(self, example: Example) -> dict[str, str]:
        answers = json.dumps([text for _, text in example.label], ensure_ascii=False)
        return {"context": example.text, "question": example.second, "answers": answers}

    def predicted_cells(self, example: Example, prediction: Prediction) -> dict[str, str]:
        return {"predicted": prediction.label, "probability": f"{prediction.probabilities[0]:.6f}"}
