"""Training curves, as pictures that lie within the page."""

import base64
import io
from collections import defaultdict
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
    "legend.fontsize": 8,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "markers.fillstyle": "none",  # Markers that coincide still show.
}
MOST_MARKERS, LEGEND_CHARACTERS = 12, 66
WATCHED = {
    "accuracy": "validation accuracy",
    "pearson": "validation Pearson's r",
    "entity_f1": "validation entity F1",
    "exact_match": "validation exact match",
    "r_precision_3": "validation R@3",
    "mpjpe_mm": "validation MPJPE (mm)",
    "val_loss": "held-out loss",
}
"""The validation metrics that get a curve. A model's is the first that it has two values of."""
TRAINING_LOSS = "training loss"
History = Mapping[str, Any]


class Line(NamedTuple):
    label: str
    points: Sequence[Sequence[float]]
    style: str = "o-"


def as_address(content: bytes, kind: str = "image/svg+xml") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def as_svg(figure: Figure) -> str:
    """Returns the figure as a data address. Call it under `STYLE`."""
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return as_address(picture.getvalue())


def chart(quantity: str, lines: Sequence[Line]) -> str:
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(3.8, 2.4))
        figure.subplots_adjust(left=0.17, bottom=0.18, right=0.96, top=0.96)
        axes, drawn = figure.subplots(), {}
        for label, points, style in lines:
            every = max(1, len(points) // MOST_MARKERS)
            (drawn[label],) = axes.plot(*zip(*points, strict=True), style, markevery=every)
        axes.set(xlabel="training step", ylabel=quantity)
        # Under the axes, the legend covers no curve, however many there are.
        columns = min(len(drawn), max(1, LEGEND_CHARACTERS // (6 + max(map(len, drawn)))))
        axes.legend(
            drawn.values(), drawn, loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=columns
        )
        return as_svg(figure)


def _validations(history: History, metric: str) -> list[tuple[float, float]]:
    return [(step, found[metric]) for step, found in history["validations"] if metric in found]


def watched(history: History) -> tuple[str, list[tuple[float, float]]]:
    """Returns the name and the points of the curve that best shows how a training went."""
    for metric, quantity in WATCHED.items():
        if (points := _validations(history, metric))[1:]:
            return quantity, points
    return TRAINING_LOSS, history["losses"]


def _level(label: str, value: float, history: History, style: str = "k--") -> Line:
    return Line(label, [(0, value), (history["losses"][-1][0], value)], style)


def _loss_chart(history: History) -> str:
    lines = [Line("training", history["losses"], "-" if history["losses"][1:] else "o")]
    if held_out := _validations(history, "val_loss"):
        lines.append(Line("held out", held_out))
    if unigram := _validations(history, "unigram_entropy"):
        lines.append(_level("unigram baseline", unigram[-1][1], history))
    return chart("loss", lines)


def _validation_chart(history: History, results: Results) -> str:
    quantity, points = watched(history)
    lines, check = [Line("model", points)], results.facts.get("verify_evaluator")
    if quantity == WATCHED["r_precision_3"] and check:
        lines.append(_level("real clips", check["real"]["r_precision_3"], history))
        lines.append(_level("chance", min(1, 3 / check["pool_size"]), history, "k:"))
    return chart(quantity, lines)


def curves_of(results: Results) -> Iterator[tuple[str, str]]:
    """Yields each trainer's loss curve with its title, and its validation score's if it has one.

    All fine-tunings for one task share one pair of charts.
    """
    tuned: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for name, history in results.histories.items():
        quantity, points = watched(history)
        if arm := results.made[name].manifest.settings.get("arm"):
            title = name.rpartition(f"_{arm}_")[0].replace("finetune", "fine-tuning", 1)
            colour, dashes = ("C0", "-") if arm == "pretrained" else ("C1", "--")
            tuned[title, "loss"].append(Line(arm, history["losses"], colour + dashes))
            if quantity != TRAINING_LOSS:
                tuned[title, quantity].append(Line(arm, points, f"{colour}o{dashes}"))
            continue
        yield f"{name}: loss", _loss_chart(history)
        if quantity not in (WATCHED["val_loss"], TRAINING_LOSS):
            yield f"{name}: {quantity}", _validation_chart(history, results)
    for (title, quantity), lines in tuned.items():
        yield f"{title.replace('_', ' ', 1)}: {quantity}", chart(quantity, lines)
