"""A table of scores as files: JSON for programs, CSV for sheets and LaTeX for papers."""

import csv
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from surefoot.disk import write_json
from surefoot.wording.scores import (
    Rows,
    Score,
    grouped,
    heading,
    in_digits,
    metrics_of,
    repeats_of,
    shown,
)

PAGE_POINTS, PAGE_LINES = 345, 48
"""The room on A4 in LaTeX's `article`, whose text is narrower than that of most journals."""
DIGIT_POINTS, GAP_POINTS, NAME_POINTS = 4.3, 6, 70
NAME_CHARACTERS = 14
LEGEND = (
    "Means with 95% confidence intervals, and in parentheses the standard deviations of n repeats."
)


def as_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. A signed number is none."""
    is_number = re.fullmatch(
        r"[-+]([$€£]?[0-9.,]*[0-9][.]?([eE][-+]?[0-9]+)? ?[%€]?)?", text.strip()
    )
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def write_sheet(path: Path, rows: Iterable[Iterable[str]], separator: str = ",") -> None:
    """Writes users' text so that a spreadsheet shows it as it is."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(as_cell, row) for row in rows)


def _in_latex(text: str) -> str:
    named = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater"}
    return re.sub(
        r"[\\~^<>&%$#_{}]",
        lambda found: rf"\text{named[found[0]]}{{}}" if found[0] in named else f"\\{found[0]}",
        text,
    )


def _breakable(text: str) -> str:
    """LaTeX would let a long name run out of its column."""
    words = (textwrap.wrap(word, 6) if word[NAME_CHARACTERS:] else [word] for word in text.split())
    return " ".join(r"\allowbreak{}".join(map(_in_latex, parts)) for parts in words)


def _cells(score: Score | None) -> tuple[str, str]:
    """Returns a score's two lines."""
    first = shown(score).replace("±", r"$\pm$").replace("-", "$-$")
    return first, f"({in_digits(score, 'sd')})" if score and score.get("n", 1) > 1 else ""


def _tabular(rows: Rows, columns: Mapping[str, float]) -> Iterator[str]:
    """`columns` has each one's width in points."""
    headings = [_breakable(heading(column)) for column in columns]
    sides = [("right", NAME_POINTS), *(("left", points) for points in columns.values())]
    kinds = "".join(
        rf">{{\ragged{side}\arraybackslash}}p{{{width:.0f}pt}}" for side, width in sides
    )
    yield rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}"
    yield from (r"\toprule", " & ".join(["", *headings]) + r" \\", r"\midrule")
    for row, scores in rows.items():
        means, deviations = zip(*(_cells(scores.get(column)) for column in columns), strict=True)
        yield " & ".join([f"{{{_breakable(row)}}}", *means]) + r" \\"
        if any(deviations):
            yield " & ".join([f"$n$ = {repeats_of(scores)}", *deviations]) + r" \\[2pt]"
    yield from (r"\bottomrule", r"\end{tabular}")


def _parts(rows: Rows) -> Iterator[Iterator[str]]:
    """Cuts a table into parts that each fit a page."""
    groups, room = list[dict[str, float]](), 0.0
    for column in metrics_of(rows):
        widest = max(len(shown(scores.get(column))) for scores in rows.values())
        points = DIGIT_POINTS * max(widest, NAME_CHARACTERS)
        if points + GAP_POINTS > room:
            groups, room = [*groups, {}], PAGE_POINTS - NAME_POINTS
        groups[-1][column], room = points, room - points - GAP_POINTS
    lines_a_row = 2 + max(map(len, rows)) // (NAME_CHARACTERS - 2)
    for columns in groups:
        own = of_columns(rows, list(columns))
        for names in batched(own, max(1, PAGE_LINES // lines_a_row)):
            yield _tabular({name: own[name] for name in names}, columns)


def _latex(tables: Mapping[str, Rows], note: str) -> str:
    lines = [r"% Needs \usepackage{array,booktabs}."]
    for title, rows in tables.items():
        for number, tabular in enumerate(_parts(rows)):
            lines += ["", r"\begin{center}\begin{minipage}{\linewidth}\footnotesize\raggedright"]
            lines += [rf"\setlength{{\tabcolsep}}{{{GAP_POINTS / 2:g}pt}}"]
            caption = f"{title}, continued" if number else title
            lines += [rf"\textbf{{{_breakable(caption)}}}\par\smallskip"]
            lines += [*tabular, rf"\par\smallskip {_breakable(f'{LEGEND} {note}')}"]
            lines += [r"\end{minipage}\end{center}"]
    return "\n".join(lines) + "\n"


def _csv(rows: Rows) -> Iterator[list[object]]:
    groups = ("mean", "ci95"), ("low", "high", "sd", "n")
    columns = [(name, part) for parts in groups for name in metrics_of(rows) for part in parts]
    yield ["row", *(f"{name}_{part}" for name, part in columns)]
    for row, scores in rows.items():
        yield [as_cell(row), *(scores.get(name, {}).get(part) for name, part in columns)]


def of_columns(rows: Rows, columns: Sequence[str]) -> Rows:
    kept = {row: {c: scores[c] for c in columns if c in scores} for row, scores in rows.items()}
    return {row: scores for row, scores in kept.items() if scores}


def write_scores(path: Path, result: Mapping[str, Any], title: str, note: str = "") -> None:
    """Writes `path` as JSON, CSV and LaTeX. Where there are `headlines`, LaTeX has those alone."""
    rows: Rows = result["rows"] | ({"gain": result["gain"]} if result.get("gain") else {})
    with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(_csv(rows))
    tables = {own or title: each for own, each in grouped(rows).items()}
    if result.get("headlines"):
        tables = {title: of_columns(rows, result["headlines"])}
    path.with_suffix(".tex").write_text(_latex(tables, note), encoding="utf-8")
    write_json(path, result)
