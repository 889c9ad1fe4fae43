"""Runs side by side: the settings that differ, their scores, and whether those compare."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot.artifacts.outline import Outline
from surefoot.artifacts.scores import BROUGHT, JACKKNIFE, shown
from surefoot.config.keys import lookup
from surefoot.report.conclusion import conclusions, variants_of
from surefoot.report.curves import Line, chart, watched
from surefoot.report.differences import Row, differences
from surefoot.report.page import write_page
from surefoot.report.results import Results

MUST_AGREE = {
    "pretrain.tokenizer": "XLNet's losses do not compare: there is another tokenizer",
    "fill_in.held_out": "XLNet's losses do not compare: there is other held-out text or masking",
    "judge.protocol.test_split": "Fine-tuning scores do not compare: there is another test split",
    "evaluate.evaluator": "Motion scores do not compare: there is another evaluator",
    "evaluate.protocol.test_split": "Motion scores do not compare: there is another test split",
}
"""The warning for each fact, by its path, in which runs must agree for their scores to compare."""
SETTINGS = "Settings that differ"
MOTION_BASELINES = "real", "frozen", "shuffled"
DASHES = "-", "--", "-.", ":"
MARKERS = "os^Dv"
Table = dict[str, dict[str, str]]
"""The cells of each row, by their columns. A column is a metric's name or a config key."""


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}".lstrip("."))
    elif value is not None:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _settings_read(outline: Outline) -> set[str]:
    """Returns the keys that a run's steps read. An outline of version 1 does not tell them."""
    made = (step.provenance for step in outline.steps.values())
    return {key for each in made if each for key in each.settings}


def _means(scores: Mapping[str, Any], prefix: str) -> dict[str, str]:
    """Returns one group of motion scores. Their intervals would leave out the test takes."""
    return {
        metric.removeprefix(prefix): f"{score['mean']:.3f}"
        for metric, score in scores.items()
        if "unseen_" not in metric and metric.startswith("caption_") == bool(prefix)
    }


def _rows(name: str, facts: Mapping[str, Any]) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Yields a run's rows of scores, each with its table's title and its own name."""
    metrics = lookup(facts, "pretrain.metrics") or {}
    losses = {each: metrics.get(each) for each in ("val_loss", "unigram_entropy", "train_loss")}
    yield "XLNet, in nats", name, {k: f"{v:.3f}" for k, v in losses.items() if v is not None}
    for row, scores in (lookup(facts, "judge.rows") or {}).items():
        cells = {metric: shown(score) for metric, score in scores.items()}
        yield "Fine-tuning", name if row == "pretrained" else f"{name}: {row}", cells
    if rows := lookup(facts, "evaluate.rows"):
        for title, prefix in (("Motion", ""), ("Captions", "caption_")):
            yield title, name, _means(list(rows.values())[-1], prefix)
            yield title, f"{name}: {BROUGHT}", _means(rows.get(BROUGHT, {}), prefix)


@dataclass(frozen=True)
class Comparison:
    runs: Mapping[str, Results]

    def warnings(self) -> Iterator[str]:
        for fact, warning in MUST_AGREE.items():
            groups = defaultdict(list)
            for name, run in self.runs.items():
                if value := lookup(run.facts, fact):
                    groups[value].append(name)
            if len(groups) > 1:
                yield f"{warning} ({' against '.join(map(', '.join, groups.values()))})."
        for name, run in self.runs.items():
            if "evaluate" in run.facts and not run.file("evaluate", JACKKNIFE):
                yield (
                    f"{name} was scored by surefoot 0.1.0, so its motion scores get no verdict. "
                    "With another motion.scoring.replications, a run scores it again."
                )
            if run.pending:
                yield f"{name} has not finished: {len(run.pending)} step(s) are still to run."

    def conclusions(self) -> list[str]:
        return list(conclusions(self.runs)) or ["No two of these runs have scores that compare."]

    def _comparable_motion(self) -> list[list[str]]:
        """Groups the runs whose motion scores are of one evaluator and one test split."""
        groups = defaultdict(list)
        for name, run in self.runs.items():
            if scores := run.facts.get("evaluate"):
                groups[scores["evaluator"], scores["protocol"]["test_split"]].append(name)
        return list(groups.values())

    def _settings(self) -> Table:
        flat = {name: dict(_flat(run.outline.settings)) for name, run in self.runs.items()}

        def differs(key: str) -> bool:
            """A branch that a run lacks is one difference, not one for each of its keys."""
            branch = key.partition(".")[0]
            having = [n for n, run in self.runs.items() if run.outline.settings[branch] is not None]
            asked = self.runs if key == f"{branch}.preset" else having
            return len({flat[name].get(key) for name in asked}) > 1

        keys = list(filter(differs, dict.fromkeys(key for each in flat.values() for key in each)))
        read = {name: _settings_read(run.outline) for name, run in self.runs.items()}
        read_by_any = set().union(*read.values())

        def cell(name: str, key: str) -> str:
            is_unused = read[name] and key in read_by_any - read[name]
            return "not used" if is_unused else flat[name].get(key, "-")

        return {name: {key: cell(name, key) for key in keys} for name in flat if keys}

    def tables(self) -> dict[str, Table]:
        tables: dict[str, Table] = defaultdict(dict, {SETTINGS: self._settings()})
        for name, run in self.runs.items():
            for title, row, cells in _rows(name, run.facts):
                if cells:
                    tables[title][row] = cells
        groups = self._comparable_motion()
        for first, *others in groups:
            rows = self.runs[first].facts["evaluate"]["rows"]
            for baseline in MOTION_BASELINES:
                name = f"{first}: {baseline}" if groups[1:] or baseline in self.runs else baseline
                tables["Motion"][name] = _means(rows[baseline], "")
            theirs = Row.of(self.runs[first], list(rows)[-1])
            for name in others:
                ours = Row.of(self.runs[name], list(self.runs[name].facts["evaluate"]["rows"])[-1])
                if cells := dict(differences(ours, theirs)):
                    tables[f"Motion, the change from {first}"][name] = cells
        return dict(tables)

    def curves(self) -> dict[str, str]:
        """Overlays each trainer's curves. A variant's seeds share a style and a legend's entry."""
        lines: dict[tuple[str, str], dict[str, Line]] = defaultdict(dict)
        for number, (variant, names) in enumerate(variants_of(self.runs).items()):
            style = f"C{number % 10}{MARKERS[number % 5]}{DASHES[number % 4]}"
            for job, history in (each for n in names for each in self.runs[n].histories.items()):
                if not job.startswith("finetune_") or job.endswith("_0"):
                    quantity, points = watched(history)
                    # Runs that share a training would hide each other's copy of its curve.
                    drawn = lines[job, quantity].get(str(points), Line(variant, points, style))
                    if drawn.label != variant:
                        drawn = Line("shared by several", points, "C7o-")
                    lines[job, quantity][str(points)] = drawn
        return {
            f"{job}: {quantity}": chart(quantity, list(each.values()))
            for (job, quantity), each in lines.items()
        }

    def write(self, path: Path) -> None:
        write_page("comparison.html", path, comparison=self, settings_title=SETTINGS)
