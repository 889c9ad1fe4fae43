"""Did pretraining help? Each arm's scores, and how sure their difference is."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from scipy import stats

MOST_GROUPS = 40
Intervals = dict[str, dict[str, float]]
Scorer = Callable[[np.ndarray], Mapping[str, float]]


def _over_repeats(scores: np.ndarray) -> np.ndarray:
    if len(scores) == 1:  # The linear baseline has no seed.
        return np.zeros(scores.shape[1])
    return np.asarray(stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores))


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

    def intervals(scores: np.ndarray, over_rows: np.ndarray | float = 0) -> Intervals:
        half_widths = np.hypot(_over_repeats(scores), over_rows)
        columns = zip(metrics, scores.mean(0).tolist(), half_widths.tolist(), strict=True)
        return {metric: {"mean": mean, "ci95": ci95} for metric, mean, ci95 in columns}

    groups = _groups(units)
    without_each = [gains(groups != group).mean(0) for group in np.unique(groups)]
    freedom = len(without_each) - 1
    over_rows = stats.t.ppf(0.975, freedom) * np.sqrt(freedom * np.var(without_each, axis=0))
    rows = {arm: intervals(by_repeat(each)) for arm, each in tallies.items()}
    return rows, intervals(gains(slice(None)), over_rows)
