"""Training curves, as pictures that lie within the page."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

from surefoot.report.results import Results

STYLE: Any = {
    "svg.hashsalt": "surefoot",  # The same curves give the same page.
    "svg.fonttype": "none",  # The browser has fonts for any script.
    "font.family": "sans-serif",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
WATCHED = {
    "accuracy": "validation accuracy",
    "pearson": "validation Pearson's r",
    "entity_f1": "validation entity F1",
    "exact_match": "validation exact match",
    "r_precision_3": "validation R@3",
    "mpjpe_mm": "validation MPJPE (mm)",
    "val_loss": "held-out loss",
}
"""A model's curve shows the first of these that it has."""
History = Mapping[str, Any]


class Line(NamedTuple):
    label: str
    points: Sequence[Sequence[float]]
    style: str = "o-"


def as_address(content: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def chart(quantity: str, lines: Sequence[Line]) -> str:
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(3.8, 2.5))
        figure.subplots_adjust(left=0.17, bottom=0.18, right=0.96, top=0.96)
        axes = figure.subplots()
        drawn = {
            line.label: axes.plot(*zip(*line.points, strict=True), line.style, ms=2.5, lw=1)[0]
            for line in lines
        }
        axes.set(xlabel="step", ylabel=quantity)
        axes.legend(drawn.values(), drawn, fontsize=8)
        figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    return as_address(picture.getvalue())


def _validations(history: History, metric: str) -> list[tuple[float, float]]:
    return [(step, found[metric]) for step, found in history["validations"] if metric in found]


def watched(history: History) -> tuple[str, list[tuple[float, float]]]:
    for metric, quantity in WATCHED.items():
        if points := _validations(history, metric):
            return quantity, points
    return "training loss", history["losses"]


def _level(label: str, value: float, history: History, style: str = "k--") -> Line:
    return Line(label, [(0, value), (history["losses"][-1][0], value)], style)


def _with_baselines(history: History, results: Results) -> tuple[str, list[Line]]:
    quantity, points = watched(history)
    if unigram := _validations(history, "unigram_entropy"):
        baseline = _level("unigram baseline", unigram[0][1], history)
        return "loss", [
            Line("training", history["losses"], "-"),
            Line("held out", points),
            baseline,
        ]
    if quantity == WATCHED["val_loss"]:
        return "loss", [Line("training", history["losses"], "-"), Line("held out", points)]
    if quantity == WATCHED["mpjpe_mm"] and len(points) == 1:
        return "loss", [Line("training", history["losses"], "-")]
    lines, check = [Line("model", points)], results.facts.get("verify_evaluator")
    if quantity == WATCHED["r_precision_3"] and check:
        lines.append(_level("real clips", check["real"]["r_precision_3"], history))
        lines.append(_level("chance", min(1, 3 / check["pool_size"]), history, "k:"))
    return quantity, lines


def curves_of(results: Results) -> Iterator[tuple[str, str]]:
    """(title, picture). All fine-tunings share one."""
    arms, quantity = [], ""
    for name, history in results.histories.items():
        if arm := results.made[name].manifest.settings.get("arm"):
            quantity, points = watched(history)
            arms.append(Line(arm, points, "C0o-" if arm == "pretrained" else "C1o--"))
        else:
            yield name, chart(*_with_baselines(history, results))
    if arms:
        yield "finetune", chart(quantity, arms)
