"""`python -m surefoot.report OUT RESULTS...`: one run's report, or several runs side by side."""

import sys
from collections.abc import Mapping
from itertools import batched
from pathlib import Path

from rich.console import Console
from rich.table import Table

from surefoot.errors import explained
from surefoot.report.comparison import Comparison
from surefoot.report.page import write_report
from surefoot.report.results import Results
from surefoot.wording.scores import heading, metrics_of, shown

WIDTH, MOST_COLUMNS = 100, 3


def _show_table(screen: Console, corner: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    for columns in batched(metrics_of(rows), MOST_COLUMNS):
        table = Table(box=None)
        for name in (corner, *columns):
            table.add_column(name, overflow="fold")
        for name, cells in rows.items():
            if cells.keys() & columns:
                table.add_row(name, *(cells.get(column, "-") for column in columns))
        screen.print(table, "")


def _show(comparison: Comparison) -> None:
    screen = Console(markup=False, emoji=False, highlight=False)
    screen.width = min(WIDTH, screen.width) if sys.stdout.isatty() else WIDTH
    _show_table(screen, "Settings that differ", comparison.settings())
    cells = {
        row: {heading(column): shown(score) for column, score in scores.items()}
        for row, scores in comparison.headline_rows.items()
    }
    _show_table(screen, "Scores", cells)
    for line in (
        *(f"warning: {each}" for each in comparison.warnings()),
        *comparison.conclusions(),
    ):
        screen.print(line)


def main(out: str, *folders: str) -> None:
    runs = {folder: Results.of(Path(folder)) for folder in folders}
    if len(folders) == 1:
        write_report(runs[folders[0]], Path(out))
    else:
        if len({Path(folder).parent for folder in folders}) == 1:  # They are named as in a study.
            runs = {Path(folder).name or folder: run for folder, run in runs.items()}
        _show(comparison := Comparison(runs))
        page = Path(out)
        for notice in comparison.write(page, page.with_suffix(""), page.parent):
            print(notice)
    print(out)


if __name__ == "__main__":
    with explained():
        main(*sys.argv[1:])
