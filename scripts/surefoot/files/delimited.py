"""Splits the lines of a CSV or TSV file into cells. A stray quote affects its own cell alone."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import UserError
from surefoot.files.lines import LONGEST_LINE, Lines

SEPARATORS = "\t,;|"
SOUND_FOR_ONE_IN_DOUBT = 5
"""A cell of several lines is doubtful if each line could also be a row. With this many other such
cells for each doubtful one, a program wrote the quotes, and all are taken as cells."""


class Record(NamedTuple):
    line: int
    """The number of the record's first line."""
    cells: list[str]
    lines: list[str]
    has_stray_quote: bool = False


def _cells_of_line(line: str, separator: str) -> list[str]:
    """Splits one line into cells. Quotes that do not enclose a whole cell are part of its text."""
    between = re.escape(separator)
    cell = rf'{between}(?: *"((?:[^"]|"")*+)" *(?={between}|$)|([^{between}]*))'
    found = re.findall(cell, separator + line.rstrip("\n"))
    return [quoted.replace('""', '"') or bare for quoted, bare in found]


def records(lines: Lines, separator: str) -> Iterator[Record]:
    csv.field_size_limit(LONGEST_LINE)
    taken: list[tuple[int, str]] = []
    again: deque[tuple[int, str]] = deque()

    def feed() -> Iterator[str]:
        while numbered := again.popleft() if again else next(lines, None):
            taken.append(numbered)
            yield numbered[1]

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, strict=True, skipinitialspace=True
            ):
                yield Record(taken[0][0], cells, [line for _, line in taken])
                taken.clear()
            return
        except csv.Error:
            (number, line), *rest = taken
            again.extendleft(reversed(rest))
            taken.clear()
            yield Record(number, _cells_of_line(line, separator), [line], has_stray_quote=True)


def _may_join_rows(record: Record, separator: str, widths: range) -> bool:
    """Returns whether each of the record's lines would be a row of the table too."""
    # In prose a space follows a comma. Between cells it does so only if the first line shows it.
    is_spaced = separator == "\t" or f"{separator} " in record.lines[0].partition('"')[0]
    between = re.escape(separator) + ("" if is_spaced else "(?! )")
    rows = (re.split(between, line) for line in record.lines if line.strip(f"{separator} \n"))
    return all(len(cells) in widths and cells[0].strip() for cells in rows)


def rows_below(
    path: Path, lines: Callable[[], Lines], separator: str, header_line: int, widths: range
) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows under the header. `widths` holds the numbers of cells that a row may have.

    The file is read twice, since the whole of it shows what its quotes mean.
    """
    strays, sound, needs_quotes, doubtful = 0, 0, False, list[range]()
    for record in records(lines(), separator):
        if record.line == header_line:
            needs_quotes = '"' in record.lines[0]
        elif record.line < header_line:
            continue
        elif record.has_stray_quote:
            strays += 1
        elif len(record.lines) == 1:
            needs_quotes = needs_quotes or any(
                separator in cell or ('"' in cell and cell not in record.lines[0])
                for cell in record.cells
            )
        elif _may_join_rows(record, separator, widths):
            doubtful.append(range(record.line, record.line + len(record.lines)))
        else:
            sound, needs_quotes = sound + 1, True
    if sound >= SOUND_FOR_ONE_IN_DOUBT * len(doubtful):
        doubtful = []
    if doubtful and not strays:
        raise UserError(
            f"{path}, line {doubtful[0][-1]}, closes a quote that line {doubtful[0][0]} opened, "
            "which would join the rows between them. Remove one of these quotes. If the lines are "
            "one cell, join them, or save the table as xlsx or Parquet."
        )
    # Many benchmarks' TSV files quote nothing, and their texts begin and end with quotes freely.
    quotes_are_text = separator == "\t" and strays and not needs_quotes
    joined = {span[0] for span in doubtful}
    for record in records(lines(), separator):
        if record.line <= header_line:
            continue
        if quotes_are_text or record.line in joined:
            for number, line in enumerate(record.lines, record.line):
                yield (
                    number,
                    line.split("\t") if quotes_are_text else _cells_of_line(line, separator),
                )
        else:
            yield record.line, record.cells
