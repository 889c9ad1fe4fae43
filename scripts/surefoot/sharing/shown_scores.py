"""Confirms that the tables and pages show the scores that the manifests store."""

import base64
import csv
import html
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from surefoot.artifacts import Artifact
from surefoot.disk import read_json
from surefoot.graph.graph import TABLE_FILES
from surefoot.wording.scores import Rows, by_group, column_of, in_digits, obedience_rows
from surefoot.wording.verdict import verdicts_by_task

type Faults = Iterator[tuple[Path, str]]
METRICS = "metrics.json"
SCORED_KINDS = "verdict", "scores", "encoder_export", "pair_scores"
"""The artifacts whose facts are their `metrics.json`."""


def rows_in(metrics: Mapping[str, Rows]) -> Rows:
    gain = {"gain": metrics["gain"]} if "gain" in metrics else {}
    return {**metrics["rows"], **gain}  # type: ignore[dict-item]


def _each(rows: Rows) -> Iterator[tuple[str, str, Mapping[str, float]]]:
    return ((row, name, score) for row, scores in rows.items() for name, score in scores.items())


def of_tables(artifact: Artifact) -> Faults:
    """Sets an artifact's JSON against its manifest, and its CSV and LaTeX against its JSON."""
    path = artifact.folder / METRICS
    metrics = read_json(path)
    if artifact.manifest.kind in SCORED_KINDS and metrics != artifact.facts:
        yield path, "has other scores than its manifest"
        metrics = artifact.facts
    if "rows" not in metrics:
        return
    rows, sheet, latex = rows_in(metrics), path.with_suffix(".csv"), path.with_suffix(".tex")
    with sheet.open(encoding="utf-8", newline="") as file:
        cells = dict(zip(rows, csv.DictReader(file), strict=False))
    numbers = set(re.findall(r"-?\d+\.\d+", latex.read_text("utf-8").replace("$-$", "-")))
    for row, name, score in _each(rows):
        if any(cells[row][f"{name}_{part}"] != str(each) for part, each in score.items()):
            yield sheet, f"does not show the stored {name} of {row}, {in_digits(score)}"
        if name in metrics.get("headlines", [name]) and in_digits(score) not in numbers:
            yield latex, f"does not show the stored {name} of {row}, {in_digits(score)}"


def of_gathered_tables(made: Mapping[str, Artifact]) -> Faults:
    """Checks the tables that repeat other steps' scores. `made` goes by the steps' names."""
    if made.keys() >= {"export", "pretrain"}:
        path = made["export"].folder / METRICS
        if not read_json(path).items() >= made["pretrain"].facts["metrics"].items():
            yield path, "has other scores than the model's manifest"
    verdicts = verdicts_by_task({name: each.facts for name, each in made.items()})
    for name, gathered in made.items():
        if gathered.manifest.kind == "verdicts":
            shown = rows_in(read_json(path := gathered.folder / METRICS))
            for task in gathered.manifest.settings["tasks"]:
                own = rows_in(verdicts[task if name == "gather_verdicts" else f"encoder_{task}"])
                if any(shown[row][column_of(task, n)] != score for row, n, score in _each(own)):
                    yield path, f"has other scores than the verdict on {task}"


def of_report(page: Path, made: Mapping[str, Artifact]) -> Faults:
    text = page.read_text("utf-8")
    cells = dict[str, set[str]]()
    for row, rest in re.findall(r"<tr><th>(.*?)</th>(.*)", text):
        cells.setdefault(html.unescape(row), set()).update(re.findall(r"<span>(.*?)</span>", rest))
    for artifact in (each for each in made.values() if each.manifest.kind in SCORED_KINDS):
        rows = {**rows_in(artifact.facts), **obedience_rows(artifact.facts)}
        for row, name, score in _each(
            by_group(rows) if artifact.manifest.kind == "pair_scores" else rows
        ):
            if in_digits(score) not in cells.get(row, ()):
                yield page, f"does not show the stored {name} of {row}, {in_digits(score)}"
    loss = made["pretrain"].facts["metrics"]["val_loss"] if "pretrain" in made else None
    if loss is not None and f"Held-out loss<td>{loss:.3f}" not in text:
        yield page, f"does not show the stored held-out loss, {loss:.3f}"


def of_comparison(page: Path) -> Faults:
    """The page holds a copy of each table that came with it."""
    text = page.read_bytes()
    for path in filter(Path.exists, map(page.with_name, TABLE_FILES)):
        if b"," + base64.b64encode(path.read_bytes()) + b'"' not in text:
            yield path, f"is not the table that {page.name} was written with"
