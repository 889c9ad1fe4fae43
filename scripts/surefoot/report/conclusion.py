"""Which variant of a comparison validation chooses, and whether its lead could be chance."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import stats

from surefoot.report.differences import Row, findings_of
from surefoot.report.results import Results
from surefoot.report.variants import variants_of
from surefoot.wording.scores import (
    STAGE_CHOSEN_BY,
    described,
    in_words,
    jackknife_margin,
    kept_validation,
    shown,
)
from surefoot.wording.verdict import step_of_task, verdicts_by_task

EQUAL = 5e-4
"""Scores that lie closer are equal in all the digits that are shown."""
WEIGHTS = "model.safetensors"
MOTION_HEADLINES = {"r_precision_3": ("R-precision@3", "highest"), "fid": ("FID", "lowest")}


class Contest(NamedTuple):
    """What runs are compared by. Scores compare only if all of this is equal."""

    step: str
    """The step whose finding grades the model."""
    metric: str
    chosen_by: str
    end: str
    """Which value is best: the `highest` or the `lowest`."""
    tested_by: str | None
    protocol: tuple[object, ...]


class Entry(NamedTuple):
    """One run's scores in a contest."""

    validation: float
    value: float
    """The test score, or the validation score where there is no test split."""
    weights: tuple[str, ...]
    over_repeats: float = 0
    """The half-width of its 95% interval over fine-tuning seeds."""
    left_out: tuple[float, ...] = ()
    """Its values without each group of test takes in turn."""


def _entries(run: Results) -> Iterator[tuple[Contest, Entry]]:
    def weights(*names: str) -> tuple[str, ...]:
        return tuple(run.made[name].manifest.checksums[WEIGHTS] for name in names)

    if (model := run.facts.get("pretrain")) and (loss := model["metrics"]["val_loss"]) is not None:
        protocol = model["tokenizer"], run.facts.get("fill_in", {}).get("held_out")
        contest = Contest("pretrain", "val_loss", "held-out loss", "lowest", None, protocol)
        yield contest, Entry(loss, loss, weights("pretrain"))
    if (losses := run.facts.get("export_encoder")) and (loss := losses["val_loss"]) is not None:
        lowest = "held-out loss of the encoder", "lowest", None
        yield (
            Contest("export_encoder", "val_loss", *lowest, (losses["held_out"],)),
            Entry(loss, loss, weights("pretrain_encoder")),
        )
    for task, verdict in verdicts_by_task(run.facts).items():
        stated, on = verdict["protocol"], (f" on {task}" if task else "")
        metric, chosen_by = stated.get("headline", "accuracy"), stated.get("chosen_by", "macro_f1")
        start = step_of_task("finetune", task)
        tuned = [f"{start}_pretrained_{repeat}" for repeat in range(stated["repeats"])]
        validation = fmean(run.facts[name]["validation"][chosen_by] for name in tuned)
        words = f"validation {in_words(chosen_by)}{on}", "highest", f"test {in_words(metric)}"
        score = verdict["rows"]["pretrained"][metric]
        contest = Contest(step_of_task("judge", task), metric, *words, (stated["test_split"],))
        yield contest, Entry(validation, score["mean"], weights(*tuned), score["ci95"])
    if scores := run.facts.get("evaluate"):
        row = Row.of(run, last := list(scores["rows"])[-1])
        _, validated = kept_validation(run.history(last)["validations"], STAGE_CHOSEN_BY)
        protocol = scores["evaluator"], scores["protocol"]["test_split"]
        for metric, (name, end) in MOTION_HEADLINES.items():
            if left_out := tuple(row.left_out.get(metric, ())):
                contest = Contest(
                    "evaluate", metric, f"validation {name}", end, f"test {name}", protocol
                )
                yield (
                    contest,
                    Entry(validated[metric], row.means[metric], weights(last), 0, left_out),
                )


def _mean(entries: list[Entry]) -> float:
    return fmean(entry.value for entry in entries)


def _validation(entries: list[Entry]) -> float:
    return fmean(entry.validation for entry in entries)


def _margin(best: list[Entry], other: list[Entry]) -> tuple[float, list[str]]:
    """Returns the half-width of the 95% interval of a difference, and what it covers."""
    parts: dict[str, float] = {}
    ours, theirs = ([entry.value for entry in each] for each in (best, other))
    if ours[1:] and theirs[1:]:
        parts["the seeds"] = 0
        if np.ptp(ours) or np.ptp(theirs):
            low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
            parts["the seeds"] = (high - low) / 2
    elif repeats := math.hypot(best[0].over_repeats, other[0].over_repeats):
        parts["the fine-tuning seeds"] = repeats
    if best[0].left_out:
        first, second = (np.mean([entry.left_out for entry in each], 0) for each in (best, other))
        parts["the test takes"] = jackknife_margin(first - second)
    return math.hypot(*parts.values()), list(parts)


def _judged(contest: Contest, variants: dict[str, list[Entry]]) -> str:
    sign = 1 if contest.end == "highest" else -1
    first, second, *_ = sorted(variants, key=lambda name: -sign * _validation(variants[name]))
    best, other = variants[first], variants[second]
    both, tested_by = f'"{first}" and "{second}"', contest.tested_by
    if abs(_validation(best) - _validation(other)) < EQUAL:
        is_same = [each.weights for each in best] == [each.weights for each in other]
        weights = "identical weights, and " if is_same else ""
        found = f"{both} have {weights}the same {contest.chosen_by}, "
        found += f"{_validation(best):.3f}, so neither is chosen."
        if tested_by:
            found += f" Their {tested_by} is {_mean(best):.3f} and {_mean(other):.3f}."
        return found
    found = (
        f'"{first}" has the {contest.end} {contest.chosen_by}, {_validation(best):.3f}, and '
        f'"{second}" comes next with {_validation(other):.3f}.'
    )
    if tested_by:
        found += (
            f' So "{first}" is chosen. Its {tested_by} is {_mean(best):.3f}, against '
            f"{_mean(other):.3f}."
        )
    lead, (margin, covered) = sign * (_mean(best) - _mean(other)), _margin(best, other)
    if lead < EQUAL:
        found += " The lead does not hold on the test split."
    elif covered:
        size = "is clear" if lead > margin else "could be chance"
        interval = shown(described(contest.metric, [lead], margin, is_change=True))
        found += f" The lead {size}: {interval}, over {' and '.join(covered)}."
    if "the seeds" not in covered:
        found += " Whether it holds for other training seeds is unknown: set `seeds`."
    return found


def conclusions(runs: Mapping[str, Results]) -> Iterator[str]:
    """Yields a conclusion for each headline score that two or more runs can be compared by."""
    contests: dict[Contest, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    grades = defaultdict(set)
    for variant, names in variants_of(runs).items():
        for run in map(runs.__getitem__, names):
            found = findings_of(run)
            for contest, entry in _entries(run):
                contests[contest][variant].append(entry)
                grades[contest].add(found[contest.step][:2])
    for contest, variants in contests.items():
        (name, first), *others = variants.items()
        faults = sorted(headline for grade, headline in grades[contest] if grade == "poor")
        are_all_poor = len(faults) == len(grades[contest])
        warning = f"All of these runs are poor. {' '.join(faults)} " if are_all_poor else ""
        if others:
            yield warning + _judged(contest, variants)
        elif (values := [entry.value for entry in first])[1:]:
            yield (
                f'{warning}Over {len(values)} seeds of "{name}", the '
                f"{contest.tested_by or contest.chosen_by} lies between {min(values):.3f} and "
                f"{max(values):.3f}, and is {_mean(first):.3f} on average."
            )
