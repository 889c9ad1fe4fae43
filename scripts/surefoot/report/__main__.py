"""`python -m surefoot.report OUT RESULTS...`: one run's report, or several runs side by side."""

import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from surefoot.artifacts.scores import heading, metrics_of
from surefoot.errors import explained
from surefoot.report.comparison import SETTINGS, Comparison
from surefoot.report.page import write_report
from surefoot.report.results import Results


def _show(comparison: Comparison) -> None:
    screen = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000
    )
    for title, rows in comparison.tables().items():
        table = Table(box=None)
        for name in (title, *rows):
            table.add_column(name, overflow="fold")
        for column in metrics_of(rows):
            name = column if title == SETTINGS else heading(column)
            table.add_row(name, *(cells.get(column, "-") for cells in rows.values()))
        screen.print(table, "")
    for warning in comparison.warnings():
        print(f"warning: {warning}")
    print(*comparison.conclusions(), sep="\n")


def main(out: str, *folders: str) -> None:
    runs = {folder: Results.of(Path(folder)) for folder in folders}
    if len(folders) == 1:
        write_report(runs[folders[0]], Path(out))
    else:
        _show(comparison := Comparison(runs))
        comparison.write(Path(out))
    print(out)


if __name__ == "__main__":
    with explained():
        main(*sys.argv[1:])
