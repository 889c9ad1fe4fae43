"""Whether one row of motion scores is better than another, allowing for the draw of test takes."""

from typing import NamedTuple, Self

import numpy as np

from surefoot.disk import read_json
from surefoot.report.glossary import HIGHER, METRICS
from surefoot.report.results import Results
from surefoot.wording.scores import JACKKNIFE, Score, described, jackknife_margin, plain
from surefoot.wording.verdict import NO_MODELS, Finding, findings

BASELINES = "shuffled", "frozen"
COMPARED = "r_precision_1", "r_precision_3", "mm_dist", "fid", "caption_r_precision_3"


class Change(NamedTuple):
    score: Score
    sign: int
    """1 if it is clearly for the better, -1 if it is clearly for the worse, and else 0."""

    @property
    def verdict(self) -> str:
        return {1: "better", 0: "no clear difference", -1: "worse"}[self.sign]


class Row(NamedTuple):
    means: dict[str, float]
    left_out: dict[str, list[float]]
    """Each metric's value without each group of test takes in turn."""

    @classmethod
    def of(cls, results: Results, name: str) -> Self:
        path, scores = results.file("evaluate", JACKKNIFE), results.facts["evaluate"]["rows"][name]
        means = {metric: score["mean"] for metric, score in scores.items()}
        return cls(means, read_json(path)["rows"].get(name, {}) if path else {})


def differences(ours: Row, other: Row) -> dict[str, Change]:
    """Returns the change in each metric. Both rows are of one test split."""
    found = {}
    for metric in COMPARED:
        if metric in ours.left_out and metric in other.left_out:
            change = ours.means[metric] - other.means[metric]
            margin = jackknife_margin(np.subtract(ours.left_out[metric], other.left_out[metric]))
            gain = change if METRICS[plain(metric)].arrow == HIGHER else -change
            sign = 1 if gain > margin else -1 if gain < -margin else 0
            score = described(metric, [change], margin, is_change=True)
            del score["n"]  # The interval is over takes, and not over repeats.
            found[metric] = Change(score, sign)
    return found


def against_baselines(results: Results) -> dict[str, dict[str, Change]]:
    """Sets the last stage against the baselines, a brought model and each stage before it."""
    *names, last = results.facts.get("evaluate", {}).get("rows", [""])
    others = [name for name in names if name in BASELINES or name not in NO_MODELS]
    found = {name: differences(Row.of(results, last), Row.of(results, name)) for name in others}
    found.get("shuffled", {}).pop("fid", None)  # Its motions are the real ones.
    return {name: changes for name, changes in found.items() if changes}


def findings_of(results: Results) -> dict[str, Finding]:
    found = against_baselines(results)
    leads = (found.get(name, {}).get("r_precision_3") for name in BASELINES)
    return findings(results.facts, motion_lead_is_clear=all(c and c.sign > 0 for c in leads))
