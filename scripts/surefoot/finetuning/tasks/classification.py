"""Gives each text, or each pair of texts, one of a few classes."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.files.tables import tidy
from surefoot.finetuning.labelled import FEWEST_TEXTS, Example, Labelled, Row
from surefoot.finetuning.labels import class_of, classes_in
from surefoot.finetuning.tasks.base import TEXT_HEADINGS, FinetuneTask, Prediction
from surefoot.finetuning.windows import Window

if TYPE_CHECKING:
    from torch import Tensor


class Classification(FinetuneTask):
    headings = TEXT_HEADINGS | {"label": ("label", "labels", "class", "category")}
    chosen_by, headline = "macro_f1", "accuracy"

    @classmethod
    def read_labels(
        cls, path: Path, rows: Sequence[Row], settings: FinetuneSettings
    ) -> tuple[list[str], list[int]]:
        cells = [tidy(row.cells["label"]) for row in rows]
        classes = classes_in(path, cells)
        numbers = {class_of(name): number for number, name in enumerate(classes)}
        return classes, [numbers[class_of(cell)] for cell in cells]

    @classmethod
    def stratum(cls, example: Example) -> int:
        return int(example.label)

    def check(self, paths: Mapping[str, Path], splits: Labelled, given: set[str]) -> Iterator[str]:
        path, of = paths["train"], splits.splits
        drawn = [row for split in ("val", "test") if split not in given for row in of[split]]
        training = {(row.text.casefold(), row.label) for row in (*of["train"], *drawn)}
        texts = Counter(label for _, label in training)
        scored = set(texts) if len(given) == 2 else {row.label for row in drawn}
        if len(scored) < max(2, len(texts) / 2):
            raise UserError(
                f"{path} has {len(texts)} label(s) for {texts.total()} different text(s). Labels "
                f"must be classes: at least two, and most of them with {FEWEST_TEXTS} texts or "
                "more."
            )
        for split in sorted(given):
            unknown = [self.labels[row.label] for row in of[split] if row.label not in texts]
            if len(unknown) * 2 > len(of[split]):
                raise UserError(
                    f"{paths.get(split, path)}: most rows of the split {split} have a label that "
                    f"no training row has, such as {unknown[0]!r}. If a benchmark keeps these "
                    "labels secret, leave the rows out; otherwise spell the labels alike."
                )
        few = "are in no test row" if "test" in given else f"have fewer than {FEWEST_TEXTS} texts"
        for split, fault in (
            ("test", f"{few}, and are trained on but not scored"),
            ("train", "are in no training row, and cannot be learnt"),
        ):
            present = {row.label for row in of[split]}
            if rare := [name for number, name in enumerate(self.labels) if number not in present]:
                yield (
                    f"{len(rare)} label(s) of {path}, such as {rare[0]!r}, {fault}. Is one "
                    "misspelt?"
                )

    def facts(self, test: Sequence[Example]) -> dict[str, float]:
        return {"majority_accuracy": max(Counter(row.label for row in test).values()) / len(test)}

    def loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn import functional

        return functional.cross_entropy(logits, targets[:, 0], reduction="sum")

    def predict(
        self, example: Example, windows: Sequence[Window], logits: Sequence[np.ndarray]
    ) -> Prediction:
        return Prediction(int(logits[0].argmax()), softmax(logits[0]).tolist())

    def scores(self, tallies: np.ndarray) -> dict[str, float]:
        """Computes the scores. Macro-F1 is over the classes that truly occur."""
        from sklearn import metrics

        truth, guess = tallies.astype(int).T
        with warnings.catch_warnings():  # Then Matthews' correlation is 0, as it should be.
            warnings.filterwarnings("ignore", "A single label was found")
            return {
                "accuracy": float(metrics.accuracy_score(truth, guess)),
                "macro_f1": float(
                    metrics.f1_score(truth, guess, labels=np.unique(truth), average="macro")
                ),
                "matthews": float(metrics.matthews_corrcoef(truth, guess)),
            }

    def cells_of(self, example: Example) -> dict[str, str]:
        return {"text": example.text, "text2": example.second, "label": self.labels[example.label]}

    def predicted_cells(self, example: Example, prediction: Prediction) -> dict[str, str]:
        both = zip(self.labels, prediction.probabilities, strict=False)
        return {"predicted": self.labels[prediction.label]} | {
            f"probability_{name}": f"{probability:.6f}" for name, probability in both
        }
