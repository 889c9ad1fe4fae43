"""Whether one row of motion scores is better than another, allowing for the draw of test takes."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from surefoot.artifacts.files import read_json
from surefoot.artifacts.scores import BROUGHT, JACKKNIFE, shown
from surefoot.report.results import Results

BETTER = "better"
HIGHER_IS_BETTER = {
    "r_precision_1": True,
    "r_precision_3": True,
    "mm_dist": False,
    "fid": False,
    "caption_r_precision_3": True,
}


class Row(NamedTuple):
    means: dict[str, float]
    left_out: dict[str, list[float]]
    """Each metric's value without each group of test takes in turn."""

    @classmethod
    def of(cls, results: Results, name: str) -> Self:
        path, scores = results.file("evaluate", JACKKNIFE), results.facts["evaluate"]["rows"][name]
        means = {metric: score["mean"] for metric, score in scores.items()}
        return cls(means, read_json(path)["rows"].get(name, {}) if path else {})


def half_width(left_out: np.ndarray) -> float:
    """Returns the half-width of the jackknife's 95% interval."""
    groups = len(left_out)
    return float(stats.t.ppf(0.975, groups - 1) * math.sqrt((groups - 1) * left_out.var()))


def differences(ours: Row, other: Row) -> Iterator[tuple[str, str]]:
    """Yields each metric with its change and a verdict. Both rows are of one test split."""
    for metric, higher_is_better in HIGHER_IS_BETTER.items():
        if metric in ours.left_out and metric in other.left_out:
            change = ours.means[metric] - other.means[metric]
            margin = half_width(np.subtract(ours.left_out[metric], other.left_out[metric]))
            verdict = BETTER if (change > 0) == higher_is_better else "worse"
            verdict = verdict if abs(change) > margin else "no clear difference"
            yield metric, f"{shown({'mean': change, 'ci95': margin})}: {verdict}"


def against_baselines(results: Results) -> dict[str, dict[str, str]]:
    """Sets the last stage against the baselines, a brought model and the stage before it."""
    names = list(results.facts.get("evaluate", {}).get("rows", ()))
    others = ["shuffled", "frozen", BROUGHT, *names[-2:-1]]
    found = {
        name: dict(differences(Row.of(results, names[-1]), Row.of(results, name)))
        for name in others
        if name in names
    }
    found.get("shuffled", {}).pop("fid", None)  # Its motions are the real ones.
    return {name: cells for name, cells in found.items() if cells}


def beats_baselines(results: Results) -> bool:
    """Returns whether the last stage's R-precision@3 is clearly above both of its baselines'."""
    found = against_baselines(results)
    cells = (found.get(name, {}).get("r_precision_3", "") for name in ("shuffled", "frozen"))
    return all(cell.endswith(BETTER) for cell in cells)
