"""Scores with their intervals, and their names in words."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

Score = Mapping[str, float]
Rows = Mapping[str, Mapping[str, Score]]
"""A table of scores, as {row: {column: score}}. A column is a metric, or `task.metric`."""
Validation = tuple[int, dict[str, float]]
JACKKNIFE = "jackknife.json"
"""Holds motion scores with each group of test takes left out in turn."""
BROUGHT = "brought"
"""The row of a motion model as it was brought, before this study trained it."""
SUFFIXES = ".json", ".csv", ".tex"
HEADINGS = {
    **{f"r_precision_{top}": f"R@{top}" for top in (1, 2, 3)},
    "fid": "FID",
    "mm_dist": "MM-Dist",
    "multimodality": "MultiModality",
    "foot_sliding": "Foot sliding (cm/s)",
    "mpjpe_mm": "MPJPE (mm)",
    "bleu_1": "BLEU-1",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "bertscore": "BERTScore",
    "macro_f1": "Macro-F1",
    "matthews": "Matthews' correlation",
    "pearson": "Pearson's r",
    "spearman": "Spearman's rho",
    "rmse": "RMSE",
    "entity_f1": "Entity F1",
    "val_loss": "Held-out loss",
    "train_loss": "Training loss",
}
GROUPS = {
    "caption_unseen_": "Captions, of clips whose own caption is not in training",
    "caption_": "Captions",
    "unseen_": "Motions, for captions that are not in training",
    "": "",
}
"""Titles by the start of a metric's name, the longest first."""
RANGES = {
    **dict.fromkeys(("accuracy", "macro_f1", "entity_f1", "precision", "recall"), (0, 1)),
    **dict.fromkeys(("exact_match", "f1", *(f"r_precision_{top}" for top in (1, 2, 3))), (0, 1)),
    "obedience": (0, 1),
    **dict.fromkeys(("matthews", "pearson", "spearman"), (-1, 1)),
    **dict.fromkeys(("bleu_1", "bleu_4", "rouge_l"), (0, 100)),
    "bertscore": (-math.inf, 100),
}
"""The values that a metric can take. Any other is a distance, or a ratio: 0 or more."""
STAGE_CHOSEN_BY = "distance"
"""The validation metric whose lowest value chooses a motion stage's checkpoint."""


def column_of(task: str, metric: str) -> str:
    return f"{task}.{metric}" if task else metric


def plain(column: str) -> str:
    """Returns a column's metric, without its task and its group."""
    metric = column.rpartition(".")[2]
    return metric.removeprefix(next(filter(metric.startswith, GROUPS)))


def students_margin(values: Sequence[float]) -> float:
    """Returns the half-width of the 95% interval of a mean. One value has none."""
    from scipy import stats  # The plan imports this module, and has no SciPy.

    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if values[1:] else 0.0


def jackknife_margin(left_out: Any) -> Any:
    """Returns the half-width of a 95% interval, from an array of scores without each group."""
    from scipy import stats

    freedom = len(left_out) - 1
    return stats.t.ppf(0.975, freedom) * (freedom * left_out.var(axis=0)) ** 0.5


def described(
    column: str, values: Sequence[float], margin: float, *, is_change: bool = False
) -> dict[str, float]:
    """Describes the repeats of a score. Its interval ends where the metric's range does.

    `ci95` is the longer side of the interval, which is `margin` unless the range cuts both.
    """
    least, most = RANGES.get(plain(column), (0, math.inf))
    least, most = (least - most, most - least) if is_change else (least, most)
    mean, deviation = fmean(values), stdev(values) if values[1:] else 0.0
    low, high = min(mean, max(least, mean - margin)), max(mean, min(most, mean + margin))
    ci95 = min(margin, max(mean - least, most - mean))
    return {"mean": mean, "ci95": ci95, "low": low, "high": high, "sd": deviation, "n": len(values)}


def kept_validation(validations: Sequence[Validation], by: str | None) -> Validation:
    """Returns the validation of the weights that are handed on: the last with the lowest `by`."""
    return min(reversed(validations), key=lambda each: each[1].get(by or "", 0), default=(0, {}))


def heading(metric: str) -> str:
    if "." in metric:
        return f"{metric.partition('.')[0]}: {heading(metric.partition('.')[2])}"
    if metric.startswith("caption_"):
        return f"Caption {heading(metric.removeprefix('caption_'))}"
    return HEADINGS.get(metric, metric.replace("_", " ").capitalize())


def in_words(metric: str) -> str:
    """Returns a metric's heading as it stands within a sentence."""
    name = heading(metric)
    is_common = metric in ("accuracy", "macro_f1", "entity_f1")
    return name[0].lower() + name[1:] if is_common else name


def obedience_rows(scores: Mapping[str, Any]) -> Rows:
    """Returns a motion model's obedience as a table, with a row for each kind of pair."""
    return {
        heading(kind): {"obedience": each} for kind, each in scores.get("obedience", {}).items()
    }


def by_group(rows: Rows) -> Rows:
    """Turns scores on minimal pairs into a row for each group, with a column for each model."""
    return {
        column.rpartition(".")[0] or "All pairs": {
            model: own[column] for model, own in rows.items()
        }
        for column in metrics_of(rows)
    }


def metrics_of(rows: Mapping[str, Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(metric for scores in rows.values() for metric in scores))


def grouped(rows: Rows) -> dict[str, Rows]:
    """Divides the scores into tables, by their titles: one for each task, and for each group."""
    tables: dict[str, dict[str, dict[str, Score]]] = {}
    for row, scores in rows.items():
        for column, score in scores.items():
            task, _, metric = column.rpartition(".")
            title = task or GROUPS[next(filter(metric.startswith, GROUPS))]
            tables.setdefault(title, {}).setdefault(row, {})[plain(column)] = score
    return dict(tables)


def in_digits(score: Score, part: str = "mean") -> str:
    return f"{score[part]:.{3 if abs(score['mean']) < 10 else 2}f}"


def interval_of(score: Score) -> str:
    """Writes the interval as ±, or by its ends where the metric's range cuts it."""
    if not score["ci95"] and score.get("n") == 1:
        return ""
    if "low" in score and score["high"] - score["low"] < 2 * score["ci95"] - 1e-9:
        return f"[{in_digits(score, 'low')}, {in_digits(score, 'high')}]"
    return f"± {in_digits(score, 'ci95')}"


def shown(score: Score | None) -> str:
    return f"{in_digits(score)} {interval_of(score)}".strip() if score else ""


def repeats_of(scores: Mapping[str, Score]) -> str:
    """Says how many repeats a row's scores have. Releases up to 7a8df68 did not note that."""
    return " or ".join(dict.fromkeys(f"{each['n']:.0f}" for each in scores.values() if "n" in each))
