"""Runs side by side: the settings that differ, their scores, and whether those compare."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from surefoot.artifacts.outline import Outline
from surefoot.artifacts.ownership import check_page
from surefoot.config.dotted import lookup
from surefoot.disk import atomic, backup_of
from surefoot.report.conclusion import conclusions
from surefoot.report.curves import Line, chart, watched
from surefoot.report.differences import Change, Row, differences
from surefoot.report.page import as_download, write_page
from surefoot.report.results import Results, flat
from surefoot.report.variants import OWN, headlines_of, scores_of, table_of, variants_of
from surefoot.wording.score_files import of_columns, write_scores
from surefoot.wording.scores import JACKKNIFE, SUFFIXES, Rows, grouped
from surefoot.wording.verdict import SCORED_PAIRS, step_of_task, verdicts_by_task

FORMAT_VERSION = 1
MUST_AGREE = {
    "pretrain.tokenizer": "XLNet's losses do not compare: there is another tokenizer",
    "fill_in.held_out": "XLNet's losses do not compare: there is other held-out text or masking",
    "export_encoder.held_out": "Encoder losses do not compare: there are other held-out tokens",
    **{
        f"{step}.protocol.test_split": "Minimal pairs do not compare: there are other pairs"
        for step in SCORED_PAIRS
    },
    "evaluate.evaluator": "Motion scores do not compare: there is another evaluator",
    "evaluate.protocol.test_split": "Motion scores do not compare: there is another test split",
}
"""The warning for each fact, by its path, in which runs must agree for their scores to compare."""
NOTE = (
    "The repeats are the study's seeds. With one seed, they are the run's own: fine-tunings, or "
    "replications of the motion scores."
)
DASHES = "-", "--", "-.", ":"
MARKERS = "os^Dv"


def _settings_read(outline: Outline) -> set[str]:
    """Returns the settings that a run's steps read. An outline of version 1 does not tell them."""
    made = (step.provenance for step in outline.steps.values())
    return {setting for each in made if each for setting in each.settings}


@dataclass(frozen=True)
class Comparison:
    runs: Mapping[str, Results]

    def warnings(self) -> Iterator[str]:
        tasks = {task: 0 for run in self.runs.values() for task in verdicts_by_task(run.facts)}
        of_tasks = {
            f"{step_of_task('judge', task)}.protocol.test_split": f"{task or 'Fine-tuning'} scores "
            "do not compare: there is another test split"
            for task in tasks
        }
        for fact, warning in (MUST_AGREE | of_tasks).items():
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
                    "Run its study, which scores it again."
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

    def settings(self) -> dict[str, dict[str, str]]:
        """Returns each run's values of the settings that differ."""
        stated = {name: dict(flat(run.outline.settings)) for name, run in self.runs.items()}

        def differs(setting: str) -> bool:
            """A branch that a run lacks is one difference, not one for each of its settings."""
            branch = setting.partition(".")[0]
            having = [
                n for n, run in self.runs.items() if run.outline.settings.get(branch) is not None
            ]
            asked = self.runs if setting == f"{branch}.preset" else having
            return len({stated[name].get(setting) for name in asked}) > 1

        differing = list(
            filter(differs, dict.fromkeys(setting for each in stated.values() for setting in each))
        )
        read = {name: _settings_read(run.outline) for name, run in self.runs.items()}
        read_by_any = set().union(*read.values())

        def cell(name: str, setting: str) -> str:
            is_unused = read[name] and setting in read_by_any - read[name]
            return "not used" if is_unused else stated[name].get(setting, "-")

        return {
            name: {setting: cell(name, setting) for setting in differing}
            for name in stated
            if differing
        }

    @cached_property
    def rows(self) -> Rows:
        return table_of(self.runs)

    @property
    def headline_rows(self) -> Rows:
        return of_columns(self.rows, headlines_of(self.runs))

    def changes(self) -> dict[str, dict[str, dict[str, Change]]]:
        """Sets the motion scores of each run against those of the first that they compare with."""
        tables = {}
        for names in self._comparable_motion():
            runs = {name: self.runs[name] for name in names}
            first, *rows = (Row.of(r, list(r.facts["evaluate"]["rows"])[-1]) for r in runs.values())
            found = zip(names[1:], (differences(row, first) for row in rows), strict=True)
            tables[f"Motion, the change from {names[0]}"] = {n: each for n, each in found if each}
        return {title: rows for title, rows in tables.items() if rows}

    def _result(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "headlines": headlines_of(self.runs),
            "rows": self.rows,
            "variants": variants_of(self.runs),
            "runs": {
                name: {column: each["mean"] for row, column, each in scores_of(run) if row == OWN}
                for name, run in self.runs.items()
            },
            "conclusions": self.conclusions(),
            "warnings": list(self.warnings()),
        }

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

    def _files(self) -> dict[str, bytes]:
        """Returns the table in each format, by its suffix."""
        with TemporaryDirectory() as folder:
            path, note = Path(folder, "comparison.json"), " ".join([NOTE, *self.warnings()][:4])
            write_scores(path, self._result(), "Variants and baselines", note)
            return {suffix: path.with_suffix(suffix).read_bytes() for suffix in SUFFIXES}

    def write(self, page: Path, table: Path, home: Path) -> list[str]:
        """Writes the page, and `table` with each suffix. The page's links start at `home`.

        Returns a notice for each file of the user's that had to make way.
        """
        check_page(page)
        earlier = page.read_text("utf-8") if page.exists() else ""
        files = self._files()
        notices = []
        for suffix, content in files.items():
            path = table.with_name(table.name + suffix)
            # Our last page holds a copy of each file that came with it.
            old = path.read_bytes() if path.exists() else content
            if old != content and f'"{as_download(old, suffix)}"' not in earlier:
                notices.append(f"Your {path} is now {path.rename(backup_of(path))}.")
            with atomic(path) as partial:
                partial.write_bytes(content)
        write_page(
            "comparison.html",
            page,
            comparison=self,
            note=NOTE,
            tables=grouped(self.rows),
            downloads={table.name + end: as_download(each, end) for end, each in files.items()},
            links={
                name: quote(os.path.relpath(run.folder / "report.html", home))
                for name, run in self.runs.items()
            },
        )
        return notices
