"""Did pretraining help? Scores of predicted classes, and how sure their difference is."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

METRICS = "accuracy", "macro_f1"
RESAMPLES = 500
Intervals = dict[str, dict[str, float]]


def scores_of(labels: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Macro-F1 is over the classes that occur in `labels`."""
    truth, guess = np.asarray(labels), np.asarray(predicted)
    classes = max(truth.max(), guess.max()) + 1
    right, real, said = (
        np.bincount(x, minlength=classes) for x in (truth[truth == guess], truth, guess)
    )
    f1 = 2 * right[real > 0] / (real + said)[real > 0]
    return {"accuracy": float((truth == guess).mean()), "macro_f1": float(f1.mean())}


def _by_repeat(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """[repeats, metrics]"""
    return np.array([list(scores_of(labels, each).values()) for each in predictions])


def _intervals(means: np.ndarray, half_widths: np.ndarray) -> Intervals:
    both = zip(METRICS, means.tolist(), half_widths.tolist(), strict=True)
    return {metric: {"mean": mean, "ci95": half_width} for metric, mean, half_width in both}


def _over_repeats(scores: np.ndarray) -> np.ndarray:
    return np.asarray(stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores))


def compare_arms(
    labels: Sequence[int], predictions: Mapping[str, Sequence[Sequence[int]]]
) -> tuple[dict[str, Intervals], Intervals]:
    """Each arm's scores, with the interval over its repeats; and the pretrained one's gain.

    The gain's interval also counts the luck of the test rows, by resampling them.
    """
    truth, arms = np.array(labels), {arm: np.array(each) for arm, each in predictions.items()}
    scores = {arm: _by_repeat(truth, each) for arm, each in arms.items()}

    def gains(rows: np.ndarray) -> np.ndarray:
        ours, theirs = (
            _by_repeat(truth[rows], arms[a][:, rows]) for a in ("pretrained", "baseline")
        )
        return np.asarray(ours - theirs)

    rng, by_repeat = np.random.default_rng(0), gains(np.arange(len(truth)))
    resampled = [gains(rng.integers(len(truth), size=len(truth))).mean(0) for _ in range(RESAMPLES)]
    half_width = np.hypot(_over_repeats(by_repeat), 1.96 * np.std(resampled, axis=0))
    rows = {arm: _intervals(each.mean(0), _over_repeats(each)) for arm, each in scores.items()}
    return rows, _intervals(by_repeat.mean(0), half_width)
