"""Training curves, as pictures that lie within the page."""

import base64
import io
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

STYLE: Any = {
    "svg.hashsalt": "surefoot",  # The same curves give the same page.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
VALIDATION_LINES = {
    "val_loss": ("held out", "o-"),
    "unigram_entropy": ("unigram baseline", "k--"),
}


def as_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def loss_curve(history: dict[str, Any]) -> str | None:
    """An SVG as a data address, or None for a model that took no step."""
    if not history["losses"]:
        return None
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(3.8, 2.4))
        figure.subplots_adjust(left=0.16, bottom=0.19, right=0.96, top=0.96)
        axes = figure.subplots()
        axes.plot(*zip(*history["losses"], strict=True), linewidth=1, label="training")
        for metric, (label, style) in VALIDATION_LINES.items():
            points = [
                (step, found[metric]) for step, found in history["validations"] if metric in found
            ]
            if points and metric == "unigram_entropy":
                points.insert(0, (0, points[0][1]))
            if points:
                axes.plot(*zip(*points, strict=True), style, markersize=3, linewidth=1, label=label)
        axes.set(xlabel="step", ylabel="loss")
        axes.legend()
        figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    return as_address(picture.getvalue())
