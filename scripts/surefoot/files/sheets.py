"""Each format of table as rows of text. A format's library is imported where it is met."""

import json
import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.errors import UserError
from surefoot.files import delimited
from surefoot.files.lines import (
    JSON_SUFFIXES,
    SAMPLE_BYTES,
    Lines,
    first_bytes,
    json_objects,
    json_value,
    most_unpacked_bytes,
    numbered_lines,
    text_of,
    unpacked_suffix,
    unpacks_too_far,
)
from surefoot.files.splits import splits_of_files

Row = tuple[int, list[str]]
"""A row's number, and its cells."""

HEAD_ROWS = 200
"""The header is looked for in this many rows."""
BATCH_ROWS = 128
PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
ZIP, XLS = b"PK\x03\x04", (b"\xd0\xcf\x11\xe0", b"\x09\x08\x10\0")
COLUMNAR_SUFFIXES = (".parquet", ".arrow", ".feather")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
JSON_LIST = re.compile(r'\s*(\{.*?(?<!\\)"data"\s*:\s*)?\[', re.DOTALL)
OTHER_JSON = "A table may also be one whole list of objects, alone or under the key `data`."
OTHER_ENCODING = (
    "Save it as UTF-8, or set the `encoding` beside its setting, or the option --encoding."
)


class Header(NamedTuple):
    line: int
    cells: list[str]
    places: dict[str, int]
    """The place of each of our columns among the cells."""
    fewest_cells: int
    """How many cells a row needs to reach the required columns."""


class Sheet(NamedTuple):
    head: list[Row]
    """The first rows, among which is the header."""
    below: Callable[[Header], Iterable[Row]]
    name: str = ""
    """Only the sheets of a workbook have names."""
    unit: str = "row"


def _text_of(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    # JSON can spell half a surrogate pair, which is no character.
    return "" if value is None else str(value).encode(errors="replace").decode()


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # These libraries raise errors of many kinds at a damaged file.
        raise UserError(f"{path} is not {kind} ({error}). Save it again, or as CSV.") from error


def _worksheet(name: str, values: Iterable[Iterable[object]]) -> Sheet:
    rows = [(number, list(map(_text_of, row))) for number, row in enumerate(values, 1)]
    return Sheet(rows[:HEAD_ROWS], lambda header: rows[header.line :], name)


def _xlsx(path: Path) -> list[Sheet]:
    import openpyxl

    with _reading(path, "an xlsx workbook"), path.open("rb") as file:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > most_unpacked_bytes(
            path
        ):
            raise unpacks_too_far(path)
        book = openpyxl.load_workbook(file, data_only=True)
    return [_worksheet(sheet.title, sheet.iter_rows(values_only=True)) for sheet in book]


def _xls(path: Path) -> list[Sheet]:
    import xlrd

    def value_of(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        is_whole = cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer()
        return int(cell.value) if is_whole else cell.value

    with _reading(path, "an xls workbook"):
        book = xlrd.open_workbook(file_contents=path.read_bytes())
        return [
            _worksheet(sheet.name, (map(value_of, row) for row in sheet.get_rows()))
            for sheet in book.sheets()
        ]


def is_columnar(path: Path) -> bool:
    start = first_bytes(path)
    # Text can begin with the same letters, but not with the control character after them.
    return path.suffix.lower() in COLUMNAR_SUFFIXES or start.startswith(
        (PARQUET + b"\x15", ARROW_FILE + b"\0", ARROW_STREAM)
    )


@contextmanager
def _columnar_file(
    path: Path, columns: Collection[str] = ()
) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Yields the schema of a Parquet or Arrow file, and its batches with at least `columns`."""
    from pyarrow import ipc, parquet

    start = first_bytes(path)
    with _reading(path, "a Parquet or Arrow file"), path.open("rb") as file:
        if start.startswith(ARROW_STREAM):
            reader = ipc.open_stream(file)
            yield reader.schema, iter(reader)
        elif start.startswith(ARROW_FILE):
            reader = ipc.open_file(file)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            # Without a buffer, a whole row group is read at once, and that may be the whole file.
            reader = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            batches = reader.iter_batches(BATCH_ROWS, columns=list(columns), use_threads=False)
            yield reader.schema_arrow, batches


def _class_names(schema: Any) -> dict[str, dict[object, str]]:
    """`datasets` stores a class as its number, and -1 where a row has none."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {}).items()
    # A list of classes, such as a sentence's tags, describes its items under `feature`.
    inner = ((c, each.get("feature", each)) for c, each in features if isinstance(each, dict))
    return {
        column: dict(enumerate(feature["names"])) | {-1: ""}
        for column, feature in inner
        if isinstance(feature, dict) and feature.get("names")
    }


def _named(value: object, names: dict[object, str]) -> object:
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    return names.get(value, value)


def _columnar(files: Sequence[Path]) -> Sheet:
    """Reads Parquet or Arrow files. Those that are named as splits get the column `split`."""
    splits = splits_of_files(files)
    with _columnar_file(files[0]) as (schema, _):
        names = list(schema.names)
    added = ["split"] if any(splits) and "split" not in map(str.lower, names) else []

    def rows(header: Header) -> Iterator[list[str]]:
        wanted = [name for place, name in enumerate(names) if place in header.places.values()]
        for file, named in zip(files, splits, strict=True):
            split = [named or file.parent.name for _ in added]
            with _columnar_file(file, wanted) as (schema, batches):
                classes = _class_names(schema)
                for batch in batches:
                    for start in range(0, len(batch), BATCH_ROWS):
                        for row in batch.select(wanted).slice(start, BATCH_ROWS).to_pylist():
                            row |= {c: _named(row[c], classes[c]) for c in classes.keys() & row}
                            yield [_text_of(row.get(name)) for name in names] + split

    return Sheet([(0, names + added)], lambda header: enumerate(rows(header), 1))


def table_files(path: Path) -> list[Path]:
    """Returns the file itself, or a folder's Parquet and Arrow files, without caches."""
    if not os.path.isdir(path):  # noqa: PTH112  Unlike `Path.is_dir`, it takes any name.
        return [path]
    return sorted(
        file
        for file in (*path.glob("*"), *path.glob("[!.]*/*"))
        if file.suffix.lower() in COLUMNAR_SUFFIXES and not file.name.startswith((".", "cache-"))
    )


def _json_rows(records: Callable[[], Iterable[tuple[int, dict[str, object]]]], unit: str) -> Sheet:
    keys = list({key: None for _, record in records() for key in record})

    def rows(_: Header) -> Iterator[Row]:
        for number, record in records():
            yield number, [_text_of(record.get(key)) for key in keys]

    return Sheet([(0, list(map(_text_of, keys)))], rows, unit=unit)


def _json(path: Path, encoding: str) -> Sheet:
    """Reads JSON Lines, or else one list of objects, which may stand under the key `data`."""
    if JSON_LIST.match(text_of(path, encoding, OTHER_ENCODING, SAMPLE_BYTES)):
        whole = json_value(text_of(path, encoding, OTHER_ENCODING))
        rows = whole.get("data") if isinstance(whole, dict) else whole
        if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
            return _json_rows(lambda: enumerate(rows, 1), "row")
    lines = partial(numbered_lines, path, encoding, OTHER_ENCODING)
    return _json_rows(lambda: json_objects(path, lines(), OTHER_JSON), "line")


def _delimited(path: Path, lines: Callable[[], Lines], separator: str) -> Sheet:
    def rows(header: Header) -> Iterator[Row]:
        widths = range(max(2, header.fewest_cells), len(header.cells) + 1)
        return delimited.rows_below(path, lines, separator, header.line, widths)

    head = delimited.records(islice(lines(), HEAD_ROWS), separator)
    return Sheet([(record.line, record.cells) for record in head], rows, unit="line")


def sheets_of(path: Path, encoding: str) -> list[Sheet]:
    """Returns a workbook's sheets, or a text as each separator splits it, or else one sheet."""
    if path.is_dir():
        if not (files := table_files(path)):
            raise UserError(f"{path} holds no Parquet or Arrow file. Name the table's own file.")
        return [_columnar(files)]
    if is_columnar(path):
        return [_columnar([path])]
    if first_bytes(path).startswith(XLS):
        return _xls(path)
    if first_bytes(path).startswith(ZIP) or path.suffix.lower() in (".xlsx", ".xlsm"):
        return _xlsx(path)
    if unpacked_suffix(path) in JSON_SUFFIXES:
        return [_json(path, encoding)]
    lines = partial(numbered_lines, path, encoding, OTHER_ENCODING)
    return [_delimited(path, lines, separator) for separator in delimited.SEPARATORS]
