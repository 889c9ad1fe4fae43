"""`python -m surefoot.report OUT RESULTS...`: one run's report, or several runs side by side."""

import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from surefoot.errors import explained
from surefoot.report.comparison import Comparison
from surefoot.report.page import write_report
from surefoot.report.results import Results


def _show(comparison: Comparison) -> None:
    screen = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000
    )
    for title, lines in comparison.tables().items():
        table = Table(box=None)
        for name in (title, *comparison.runs):
            table.add_column(name, overflow="fold")
        for line, cells in lines.items():
            table.add_row(line, *(cells.get(name, "-") for name in comparison.runs))
        screen.print(table, "")
    for warning in comparison.warnings():
        print(f"warning: {warning}")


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
