"""Which variant of a comparison is best, and whether its lead could be chance."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from surefoot.artifacts.files import digest_of
from surefoot.artifacts.scores import in_words
from surefoot.report.differences import Row, half_width
from surefoot.report.results import Results


class Score(NamedTuple):
    """One run's headline score."""

    protocol: tuple[object, ...]
    """What it was measured with. Scores compare only if this is equal."""
    name: str
    value: float
    over_repeats: float = 0
    """The half-width of its 95% interval over fine-tuning seeds."""
    left_out: tuple[float, ...] = ()
    """Its values without each group of test takes in turn."""


def _held_out_loss(run: Results) -> Score | None:
    model = run.facts.get("pretrain")
    if not model or model["metrics"]["val_loss"] is None:
        return None
    protocol = model["tokenizer"], run.facts.get("fill_in", {}).get("held_out")
    return Score(protocol, "held-out loss", model["metrics"]["val_loss"])


def _finetuned(run: Results) -> Score | None:
    if not (verdict := run.facts.get("judge")):
        return None
    metric = verdict["protocol"].get("headline", "accuracy")
    score = verdict["rows"]["pretrained"][metric]
    protocol = verdict["protocol"]["test_split"], metric
    return Score(protocol, f"fine-tuned {in_words(metric)}", score["mean"], score["ci95"])


def _motion_score(metric: str, name: str, run: Results) -> Score | None:
    if not (scores := run.facts.get("evaluate")):
        return None
    row = Row.of(run, list(scores["rows"])[-1])
    if not (left_out := row.left_out.get(metric)):
        return None
    protocol = scores["evaluator"], scores["protocol"]["test_split"]
    return Score(protocol, name, row.means[metric], left_out=tuple(left_out))


HEADLINES: dict[Callable[[Results], Score | None], str] = {
    _held_out_loss: "lowest",
    _finetuned: "highest",
    partial(_motion_score, "r_precision_3", "R-precision@3"): "highest",
    partial(_motion_score, "fid", "FID"): "lowest",
}


def variants_of(runs: Mapping[str, Results]) -> dict[str, list[str]]:
    """Groups the names of the runs that differ only in their seed, under the name they share."""
    groups: dict[tuple[str, int], list[str]] = defaultdict(list)
    seen: dict[tuple[str, object], int] = defaultdict(int)
    for name, run in runs.items():
        settings = run.outline.settings
        recipe = digest_of([settings.get("xlnet"), settings.get("motion")])
        # Runs of one recipe and one seed are no independent draws, so they stay apart.
        groups[recipe, seen[recipe, settings.get("seed")]].append(name)
        seen[recipe, settings.get("seed")] += 1
    variants = {}
    for names in groups.values():
        shared, *others = {re.sub(r"-seed\d+$", "", name) for name in names}
        is_named = names[1:] and not others and shared not in variants
        variants[shared if is_named else ", ".join(names)] = names
    return variants


def _mean(scores: list[Score]) -> float:
    return float(np.mean([score.value for score in scores]))


def _margin(best: list[Score], other: list[Score]) -> tuple[float, list[str]]:
    """Returns the half-width of the 95% interval of a difference, and what it covers."""
    parts: dict[str, float] = {}
    ours, theirs = ([score.value for score in each] for each in (best, other))
    if ours[1:] and theirs[1:]:
        parts["the seeds"] = 0
        if np.ptp(ours) or np.ptp(theirs):
            low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
            parts["the seeds"] = (high - low) / 2
    elif repeats := math.hypot(best[0].over_repeats, other[0].over_repeats):
        parts["the fine-tuning seeds"] = repeats
    if best[0].left_out:
        first, second = (np.mean([score.left_out for score in each], 0) for each in (best, other))
        parts["the test takes"] = half_width(first - second)
    return math.hypot(*parts.values()), list(parts)


def _judged(variants: dict[str, list[Score]], end: str) -> str:
    order = sorted(variants, key=lambda name: _mean(variants[name]), reverse=end == "highest")
    best, second = (variants[name] for name in order[:2])
    lead, score = abs(_mean(best) - _mean(second)), best[0].name
    if not lead:
        return f'"{order[0]}" and "{order[1]}" have the same {score}, {_mean(best):.3f}.'
    margin, covered = _margin(best, second)
    found = (
        f'"{order[0]}" has the {end} {score}, {_mean(best):.3f}, and "{order[1]}" comes next '
        f"with {_mean(second):.3f}."
    )
    if covered:
        size = "is clear" if lead > margin else "could be chance"
        found += f" The lead {size}: {lead:.3f} ± {margin:.3f}, over {' and '.join(covered)}."
    if "the seeds" not in covered:
        found += " Whether it holds for other training seeds is unknown: set the key seeds."
    return found


def conclusions(runs: Mapping[str, Results]) -> Iterator[str]:
    """Yields a conclusion for each headline score that two or more runs can be compared by."""
    variants = variants_of(runs)
    for score_of, end in HEADLINES.items():
        comparable: dict[object, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
        for variant, names in variants.items():
            for score in filter(None, (score_of(runs[name]) for name in names)):
                comparable[score.protocol][variant].append(score)
        for scores in comparable.values():
            first, *others = scores.values()
            if others:
                yield _judged(scores, end)
            elif values := [score.value for score in first] * (len(first) > 1):
                yield (
                    f'Over {len(values)} seeds of "{next(iter(scores))}", the {first[0].name} lies '
                    f"between {min(values):.3f} and {max(values):.3f}, and is {_mean(first):.3f} "
                    "on average."
                )
