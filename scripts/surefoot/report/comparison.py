"""Runs side by side: the settings that differ, their scores, and whether those compare."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot.artifacts.scores import JACKKNIFE, heading, shown
from surefoot.config.keys import lookup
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
"""By the path of a fact."""
Table = dict[str, dict[str, str]]
"""{line: {run: cell}}"""


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}".lstrip("."))
    elif value is not None:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _scores(facts: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """(table, line, cell)"""
    for metric in ("val_loss", "unigram_entropy", "train_loss"):
        if (value := lookup(facts, f"pretrain.metrics.{metric}")) is not None:
            yield "XLNet, in nats", metric, f"{value:.3f}"
    for row, scores in (lookup(facts, "judge.rows") or {}).items():
        for metric, score in scores.items():
            yield "Fine-tuning", f"{row} {heading(metric)}", shown(score)
    rows = lookup(facts, "evaluate.rows") or {}
    for row in ("real", *list(rows)[-1:]) if rows else ():
        for metric, score in rows[row].items():
            if "unseen_" not in metric:
                name = heading(metric.removeprefix("caption_"))
                yield (
                    "Motion",
                    f"{row} {'caption ' * metric.startswith('caption_')}{name}",
                    f"{score['mean']:.3f}",  # Its interval would leave out the luck of the takes.
                )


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

    def _motion_changes(self) -> Iterator[tuple[str, str, str, str]]:
        """(table, line, run, cell), for each run against the first whose scores compare with it."""
        firsts: dict[tuple[str, str], tuple[str, Row]] = {}
        for name, run in self.runs.items():
            if scores := run.facts.get("evaluate"):
                row = Row.of(run, list(scores["rows"])[-1])
                yardstick = scores["evaluator"], scores["protocol"]["test_split"]
                first, theirs = firsts.setdefault(yardstick, (name, row))
                for line, cell in differences(row, theirs) if first != name else ():
                    yield f"Motion, the change from {first}", line, name, cell

    def tables(self) -> dict[str, Table]:
        settings: Table = defaultdict(dict)
        tables: dict[str, Table] = defaultdict(lambda: defaultdict(dict))
        for name, run in self.runs.items():
            for key, value in _flat(run.outline.settings):
                settings[key][name] = value
            for title, line, cell in _scores(run.facts):
                tables[title][line][name] = cell
        for title, line, name, cell in self._motion_changes():
            tables[title][line][name] = cell

        def differs(key: str) -> bool:
            """A branch that a run lacks is one difference, not one for each of its keys."""
            branch = key.partition(".")[0]
            having = [n for n, run in self.runs.items() if run.outline.settings[branch] is not None]
            asked = self.runs if key == f"{branch}.preset" else having
            return len(set(map(settings[key].get, asked))) > 1

        return {"Settings that differ": {k: settings[k] for k in settings if differs(k)}} | tables

    def curves(self) -> dict[str, str]:
        lines = defaultdict(list)
        for colour, (name, run) in enumerate(self.runs.items()):
            for job, history in run.histories.items():
                if not job.startswith("finetune_") or job.endswith("_0"):
                    quantity, points = watched(history)
                    lines[job, quantity].append(Line(name, points, f"C{colour % 10}o-"))
        return {job: chart(quantity, each) for (job, quantity), each in lines.items()}

    def write(self, path: Path) -> None:
        write_page("comparison.html", path, comparison=self)
