"""Finds a table's header, and reads the columns that a step needs by their headings."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from surefoot.errors import UserError
from surefoot.files.sheets import Header, Sheet, sheets_of

Headings = Mapping[str, Sequence[str]]
"""The headings that stand for each of our columns, preferred ones first."""
MOST_QUOTED = 12
NO_HEADING = re.compile(r"[-+]?[\d.,]+|.{41,}|.* .* .*[.!?]", re.DOTALL)


@dataclass(frozen=True)
class Table:
    path: Path
    rows: Iterable[tuple[int, dict[str, str]]]
    """Each row's number, and its cells by our names for the columns."""
    header: list[str]
    used: dict[str, str]
    """The user's heading for each of our columns that the table has."""
    passed_over: list[str]
    """The headings of the other columns."""
    unit: str
    sheet: str = ""
    other_sheets: Sequence[str] = ()

    def where(self, line: int) -> str:
        sheet = f", sheet {self.sheet!r}" if self.sheet else ""
        return f"{self.path}{sheet}, {self.unit} {line}"

    @property
    def passes_over(self) -> bool:
        return bool(self.passed_over or self.other_sheets)

    @property
    def summary(self) -> str:
        used = ", ".join(f"{_quoted([theirs])} as {ours}" for ours, theirs in self.used.items())
        columns = f"; passed over {_quoted(self.passed_over)}" if self.passed_over else ""
        sheets = f"; passed over the sheet(s) {_quoted(self.other_sheets)}"
        return f"{self.path}: read {used}{columns}{sheets if self.other_sheets else ''}."


def _quoted(cells: Sequence[str]) -> str:
    shown = [json.dumps(cell[:60], ensure_ascii=False) for cell in cells[:MOST_QUOTED]]
    more = len(cells) - MOST_QUOTED
    return ", ".join(shown) + (f" and {more} more" if more > 0 else "")


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _places(cells: Sequence[str], heading: str) -> list[int]:
    """Letter case does not count; nor do spaces and punctuation, unless they tell two apart."""
    wanted, *found = (tidy(each).casefold() for each in (heading, *cells))
    if wanted not in found:
        wanted, *found = (re.sub(r"[\W_]", "", each) or each for each in (wanted, *found))
    return [place for place, each in enumerate(found) if each == wanted]


def _columns_in(cells: Sequence[str], headings: Headings) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for column, names in headings.items():
        fitting = (_places(cells, name) for name in names)
        if places := next((each for each in fitting if each and each not in found.values()), None):
            found[column] = places
    return found


def _header(path: Path, sheet: Sheet, headings: Headings, required: Sequence[str]) -> Header | None:
    for line, cells in sheet.head:
        # A long cell is no heading, and would be slow to compare.
        found = _columns_in([cell[:500] for cell in cells], headings)
        if found.keys() >= set(required):
            if twice := [cells[places[0]] for places in found.values() if len(places) > 1]:
                raise UserError(f"{path} has two columns {tidy(twice[0])}. Rename one.")
            places = {column: found[column][0] for column in found}
            fewest = 1 + max(places[column] for column in required)
            return Header(line, list(map(tidy, cells)), places, fewest)
    return None


def _likely_header(sheets: Sequence[Sheet], headings: Headings) -> list[str]:
    """Returns the row that names most of our columns, or else the first that is as wide as most."""
    candidates = []
    for sheet in sheets:
        rows = [[tidy(cell[:500]) for cell in cells] for _, cells in sheet.head if any(cells)]
        if not rows:
            continue
        width, count = Counter(map(len, rows)).most_common(1)[0]
        full = (row for row in rows if len(row) == width and sum(map(bool, row)) > 1)
        for row in (next(full, rows[0]), *rows):
            candidates.append(((len(_columns_in(row, headings)), (count if width > 1 else 0)), row))
    return max(candidates, key=lambda each: each[0])[1] if candidates else []


def _no_header(
    path: Path, sheets: Sequence[Sheet], headings: Headings, required: Sequence[str]
) -> UserError:
    cells = _likely_header(sheets, headings)
    found = _columns_in(cells, headings)
    missing = [column for column in required if column not in found]
    if not cells:
        return UserError(f"{path} is empty. Name a table with the columns {_quoted(required)}.")
    if not found and any(map(NO_HEADING.fullmatch, cells)):
        return UserError(
            f"{path} has no line that names the columns {' and '.join(required)}: it begins with "
            f"{_quoted(cells)}. Add a header, with tabs, commas or semicolons between its names."
        )
    wanted = " or ".join(_quoted(headings[column][:1]) for column in missing)
    example = ", ".join(f"{column}: HEADING" for column in missing)
    return UserError(
        f"{path} has the header {_quoted(cells)}, with no column {wanted}. Rename yours. In a "
        f"config, you may instead write `columns: {{{example}}}` beside the table's setting."
    )


def _rows(table: Table, sheet: Sheet, header: Header) -> Iterator[tuple[int, dict[str, str]]]:
    width, repeated = len(header.cells), [cell.lower() for cell in header.cells]
    for line, cells in sheet.below(header):
        if any(map(str.strip, cells[width:])):
            raise UserError(
                f"{table.where(line)}, has more cells than the header's {width}. "
                "Put double quotes around a text that holds the separator."
            )
        cells = cells[:width] + [""] * (width - len(cells))
        if [cell.strip().lower() for cell in cells] != repeated:
            yield line, {column: cells[place] for column, place in header.places.items()}


def stream_table(
    path: Path,
    headings: Headings,
    required: Sequence[str],
    *,
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    all_columns: bool = False,
) -> Table:
    """Reads the rows under the first line that names the required columns. They can be read once.

    `columns` and `sheet` are the user's settings: their heading for some of our columns, and the
    sheet to read from a workbook.
    With `all_columns`, a row also has each of its cells under its place: "0", "1" and so on.
    """
    columns = columns or {}
    if unknown := [column for column in columns if column not in headings]:
        raise UserError(
            f"The `columns` of {path} has the key {unknown[0]!r}. Its keys are our names "
            f"({', '.join(headings)}), and its values are your headings."
        )
    # The user's choices come first, so that no other column takes their headings.
    chosen: dict[str, Sequence[str]] = {ours: [theirs] for ours, theirs in columns.items()}
    headings = chosen | {ours: names for ours, names in headings.items() if ours not in chosen}
    required = list(dict.fromkeys([*required, *columns]))
    sheets = sheets_of(path, encoding)
    names = [each.name for each in sheets if each.name and any(any(row) for _, row in each.head)]
    if sheet is not None and names:
        sheets = [each for each in sheets if each.name.casefold() == sheet.casefold()]
        if not sheets:
            raise UserError(
                f"{path} has no sheet {sheet!r}. Set `sheet` to one of {_quoted(names)}."
            )
    fitting = [(each, at) for each in sheets if (at := _header(path, each, headings, required))]
    if not fitting:
        raise _no_header(path, sheets, headings, required)
    if names and len(fitting) > 1:
        raise UserError(
            f"{path} has the columns {' and '.join(required)} in the sheets "
            f"{_quoted([each.name for each, _ in fitting])}. Put all rows into one. In a config, "
            "you may instead name the `sheet` beside the table's setting."
        )
    found, header = max(fitting, key=lambda each: (-each[1].line, len(each[1].places)))
    taken = header.places.values()
    table = Table(
        path,
        rows=(),
        header=header.cells,
        used={column: header.cells[place] for column, place in header.places.items()},
        passed_over=[
            cell for place, cell in enumerate(header.cells) if cell and place not in taken
        ],
        sheet=found.name,
        other_sheets=[name for name in names if name != found.name],
        unit=found.unit,
    )
    if all_columns:
        places = {str(place): place for place in range(len(header.cells))}
        header = header._replace(places=header.places | places)
    return replace(table, rows=_rows(table, found, header))


def tidy_rows(table: Table) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields the rows that are not empty, with tidy white space."""
    rows = ((line, {name: tidy(cell) for name, cell in row.items()}) for line, row in table.rows)
    return ((line, row) for line, row in rows if any(row.values()))
