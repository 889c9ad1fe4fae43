"""Reads a table as spreadsheets save it: xlsx, or text with tabs, commas or semicolons."""

import codecs
import csv
import io
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from surefoot.errors import UserError

Rows = list[tuple[int, list[str]]]
"""Each with its line number."""


def _sheets(path: Path) -> Iterator[Rows]:
    import openpyxl  # Only those who bring a workbook pay for it.

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path} is not an xlsx workbook. Save it again, or as CSV.") from error
    for sheet in book:
        rows = enumerate(sheet.iter_rows(values_only=True), 1)
        yield [(line, ["" if cell is None else str(cell) for cell in row]) for line, row in rows]


def _split(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=True)
    try:
        return [(reader.line_num, row) for row in reader]
    except csv.Error:  # Typed by hand, so its quotes are part of the text.
        return list(enumerate((line.split(separator) for line in text.split("\n")), 1))


def _readings(path: Path, encoding: str) -> Iterator[Rows]:
    if path.suffix.lower() == ".xlsx":
        yield from _sheets(path)
        return
    try:
        text = path.read_text("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {encoding} text ({error}). Save it as UTF-8, or set the "
            "`encoding` beside its key."
        ) from error
    for separator in "\t,;|":
        yield _split(text, separator)


def read_table(
    path: Path, encoding: str, columns: Mapping[str, str], required: tuple[str, ...]
) -> list[tuple[int, dict[str, str]]]:
    """The rows under the first line that names the required columns, each with its line number.

    `columns` maps a heading in lower case to the column that it stands for, preferred ones first.
    """
    for rows in _readings(path, encoding):
        for place, (line, row) in enumerate(rows):
            headings = [cell.strip().lower() for cell in row]
            found = {
                columns[h]: headings.index(h) for h in reversed(list(columns)) if h in headings
            }
            if found.keys() >= set(required):
                if twice := [h for h in columns if headings.count(h) > 1]:
                    raise UserError(f"{path}, line {line}, has two columns {twice[0]}. Rename one.")
                return list(_cells(path, rows[place + 1 :], headings, found))
    raise UserError(
        f"{path} has no line that names the columns {' and '.join(required)}. "
        "Add a header, with tabs, commas or semicolons between its names."
    )


def _cells(
    path: Path, rows: Rows, headings: list[str], found: dict[str, int]
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, row in rows:
        if any("\n" in cell and "\t" in cell for cell in row):
            raise UserError(
                f"{path}, line {line}, closes a quote that an earlier row opened, which would join "
                "the rows between them. Remove that quote, or close it in its own row."
            )
        cells = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in row] + [""] * len(
            headings
        )
        if any(cells[len(headings) :]):
            raise UserError(
                f"{path}, line {line}, has more cells than the header's {len(headings)}. "
                "Put double quotes around a text that holds the separator."
            )
        if any(cells) and [cell.lower() for cell in cells[: len(headings)]] != headings:
            yield line, {column: cells[place] for column, place in found.items()}
