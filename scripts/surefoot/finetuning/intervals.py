"""Did pretraining help? Each arm's scores, and how sure their difference is."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from surefoot.wording.scores import described, jackknife_margin, students_margin

MOST_GROUPS = 40
Intervals = dict[str, dict[str, float]]
Scorer = Callable[[np.ndarray], Mapping[str, float]]


def _groups(units: Sequence[Hashable]) -> np.ndarray:
    """Deals the units into groups at random, and returns each row's group."""
    numbers = {unit: number for number, unit in enumerate(dict.fromkeys(units))}
    dealt = np.random.default_rng(0).permutation(len(numbers)) % MOST_GROUPS
    return np.asarray(dealt[[numbers[unit] for unit in units]])


def compare_arms(
    score: Scorer, tallies: Mapping[str, np.ndarray], units: Sequence[Hashable]
) -> tuple[dict[str, Intervals], Intervals]:
    """Returns each arm's scores with the interval over its repeats, and the pretrained one's gain.

    Each arm's `tallies` are [repeats, rows, numbers]. The gain's interval also covers the sampling
    of the test rows, by a jackknife that leaves out together the rows that have one of `units`.
    """
    metrics = list(score(tallies["pretrained"][0]))

    def by_repeat(arm: np.ndarray) -> np.ndarray:
        return np.array([list(score(each).values()) for each in arm])  # [repeats, metrics]

    def gains(rows: np.ndarray | slice) -> np.ndarray:
        ours, theirs = (by_repeat(tallies[arm][:, rows]) for arm in ("pretrained", "baseline"))
        return np.asarray(ours - theirs)

    def intervals(scores: np.ndarray, over_rows: np.ndarray | None = None) -> Intervals:
        more = [0.0] * len(metrics) if over_rows is None else over_rows.tolist()
        return {
            metric: described(
                metric,
                values,
                math.hypot(students_margin(values), margin),
                is_change=over_rows is not None,
            )
            for metric, values, margin in zip(metrics, scores.T.tolist(), more, strict=True)
        }

    rows = {arm: intervals(by_repeat(each)) for arm, each in tallies.items()}
    if "baseline" not in tallies:  # A released model was fine-tuned as it is.
        return rows, {}
    groups = _groups(units)
    without_each = [gains(groups != group).mean(0) for group in np.unique(groups)]
    over_rows = jackknife_margin(np.array(without_each))
    return rows, intervals(gains(slice(None)), over_rows)
