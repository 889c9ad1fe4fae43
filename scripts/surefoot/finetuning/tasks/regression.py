"""Gives each text, or each pair of texts, a number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surefoot.config.sections.base import LARGEST
from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.finetuning.labelled import SPLIT_NAMES, Example, Labelled, Row
from surefoot.finetuning.labels import NUMBER
from surefoot.finetuning.tasks.base import TEXT_HEADINGS, FinetuneTask, Prediction
from surefoot.finetuning.windows import Window

if TYPE_CHECKING:
    from torch import Tensor

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
"""How spreadsheets, R and pandas write a number that is absent."""
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
FEWEST_VALUES = 3


class Regression(FinetuneTask):
    headings = TEXT_HEADINGS | {"label": ("label", "labels", "score", "rating", "target", "value")}
    chosen_by = headline = "pearson"

    @classmethod
    def is_labelled(cls, row: Row) -> bool:
        return row.cells["label"].strip().lower() not in MISSING

    @classmethod
    def read_labels(
        cls, path: Path, rows: Sequence[Row], settings: FinetuneSettings
    ) -> tuple[list[str], list[float]]:
        cells = [row.cells["label"].strip().lower().replace("\N{MINUS SIGN}", "-") for row in rows]
        has_decimal_commas = any(
            "," in cell and NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell)
            for cell in cells
        )
        values = []
        for row, cell in zip(rows, cells, strict=True):
            found = f"{row.where}, has the label {row.cells['label']!r:.60}"
            if not NUMBER.fullmatch(cell):
                raise UserError(f"{found}, which is no number. Write one, such as 1234.5.")
            if "," in cell and not has_decimal_commas:
                raise UserError(
                    f"{found}, whose comma may mark thousands or decimals. Write numbers with no "
                    "thousands mark, and with a decimal point."
                )
            values.append(float(cell.removesuffix("%").replace(",", ".")))
            if abs(values[-1]) > LARGEST:
                raise UserError(f"{found}, and the limit is {LARGEST:.0e}. Use a larger unit.")
        if len(set(values)) < FEWEST_VALUES:
            raise UserError(
                f"{path} has {len(set(values))} different label(s), and a regression needs "
                f"{FEWEST_VALUES} or more."
            )
        is_brief = len(rows[-1].cells["text"].split()) <= 2
        if is_brief and values[-1] and np.isclose(values[-1], sum(values[:-1])):
            raise UserError(
                f"{rows[-1].where}, has the total of the labels above it. Remove the row, or move "
                "it up if it is an example."
            )
        return [], values

    def check(self, paths: Mapping[str, Path], splits: Labelled, given: set[str]) -> Iterator[str]:
        for split, rows in splits.splits.items():
            if len({row.label for row in rows}) == 1:
                raise UserError(
                    f"{paths.get(split, paths['train'])}: every {SPLIT_NAMES[split]} row has the "
                    f"label {rows[0].label:g}, so nothing can correlate with them. Give more rows, "
                    "or leave out those whose labels a benchmark keeps secret."
                )
        return iter(())

    @property
    def outputs(self) -> list[str]:
        return ["value"]

    def scale(self, training: Sequence[Example]) -> tuple[float, float]:
        values = np.array([row.label for row in training])
        return float(values.mean()), float(values.std())

    def config(self, **more: object) -> dict[str, object]:
        return super().config(**more, problem_type="regression")

    def targets(self, example: Example, window: Window) -> np.ndarray:
        return np.array([example.label], np.float32)

    def loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        return (logits - targets).square().sum()

    def predict(
        self, example: Example, windows: Sequence[Window], logits: Sequence[np.ndarray]
    ) -> Prediction:
        return Prediction(logits[0].item(), [])

    def scores(self, tallies: np.ndarray) -> dict[str, float]:
        """Computes the scores. A constant correlates with nothing, where SciPy would give NaN."""
        from scipy import stats
        from sklearn.metrics import root_mean_squared_error

        varies = np.ptp(tallies, axis=0).all()
        return {
            "pearson": float(stats.pearsonr(*tallies.T).statistic) if varies else 0.0,
            "spearman": float(stats.spearmanr(*tallies.T).statistic) if varies else 0.0,
            "rmse": float(root_mean_squared_error(*tallies.T)),
        }

    def cells_of(self, example: Example) -> dict[str, str]:
        return {"text": example.text, "text2": example.second, "label": _plain(example.label)}

    def predicted_cells(self, example: Example, prediction: Prediction) -> dict[str, str]:
        return {"predicted": _plain(np.float32(prediction.label))}


def _plain(number: float | np.float32) -> str:
    return np.format_float_positional(number, trim="-")
