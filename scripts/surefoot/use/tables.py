"""Reads the files of `--prompts`, `--timeline` and `--path`."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from surefoot.errors import UserError
from surefoot.files.lines import numbered_lines, unpacked_suffix
from surefoot.files.tables import Headings, stream_table, tidy_rows
from surefoot.use.requests import Options

log = logging.getLogger("surefoot")
TEXT = "text", "prompt", "caption", "description"
SECONDS = "seconds", "sec", "secs"
SUM = re.compile(r"(grand |sub)?(totals?|sum)( time| duration| length| seconds)?:?", re.I)
OPTIONS = list(Options.model_fields)
TABLES = ".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json", ".jsonl"


class Prompt(NamedTuple):
    where: str
    text: str
    options: Options
    name: str = ""


def _rows(
    path: Path, headings: Headings, required: Sequence[str], encoding: str
) -> Iterator[tuple[str, dict[str, str]]]:
    table = stream_table(path, headings, required, encoding=encoding)
    if table.passes_over:
        log.warning("notice: %s", table.summary)
    if not (rows := list(tidy_rows(table))):
        raise UserError(f"{path} has no rows under its header.")
    return ((table.where(line), cells) for line, cells in rows)


def _number(cells: dict[str, str], column: str, where: str) -> float:
    try:
        number = float(cells[column].replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{where}: its {column}, {cells[column]!r}, is no number such as 2.5.")
    return number


def _options(row: dict[str, str], usual: Options, where: str) -> Options:
    """Returns a row's options. An empty cell leaves the command line's."""
    own = {name: row[name].lower().replace(",", ".") for name in OPTIONS if row.get(name)}
    try:
        return Options.model_validate(usual.model_dump() | own)
    except ValidationError as error:
        first = error.errors()[0]
        name, demand = str(first["loc"][0]), first["msg"].partition(", unable")[0]
        raise UserError(
            f"{where}: its {name} is {row[name]!r}. {demand.replace('Input', 'It')}."
        ) from error


def read_prompts(path: Path, encoding: str, usual: Options) -> list[Prompt]:
    """A text file has a prompt in each line, unless it begins with a table's header."""
    if unpacked_suffix(path) not in TABLES:
        lines = numbered_lines(path, encoding, "Save it as UTF-8, or give its --encoding.")
        prompts = [Prompt(f"{path}, line {n}", line, usual) for n, line in lines if line.strip()]
        if not prompts:
            raise UserError(f"{path} is empty. Write a prompt in each line.")
        cells = re.split(r"[\t,;]", prompts[0].text.lower())
        if not any(cell.strip('" \r\n') in TEXT for cell in cells):
            return prompts
    headings = {"text": TEXT, "name": ("name",)} | {name: (name,) for name in OPTIONS}
    return [
        Prompt(where, row["text"], _options(row, usual, where), row.get("name", ""))
        for where, row in _rows(path, headings, ["text"], encoding)
    ]


def read_timeline(path: Path, encoding: str) -> list[tuple[str, float]]:
    headings = {"text": TEXT, "seconds": (*SECONDS, "duration", "duration (s)", "length")}
    parts: list[tuple[str, float]] = []
    for where, row in _rows(path, headings, ["text", "seconds"], encoding):
        if SUM.fullmatch(row["text"]):
            raise UserError(f"{where}: {row['text']!r} is a sum, and no action. Remove that row.")
        parts.append((row["text"], _number(row, "seconds", where)))
    return parts


def read_path(path: Path, encoding: str) -> list[list[float]]:
    """Returns rows of x and z, with their seconds if any row has them."""
    headings = {
        "x": ("x", "x (m)"),
        "z": ("z", "z (m)"),
        "seconds": (*SECONDS, "time", "time (s)", "t"),
    }
    rows = list(_rows(path, headings, ["x", "z"], encoding))
    columns = ["x", "z"] + (["seconds"] if any(row.get("seconds") for _, row in rows) else [])
    return [[_number(row, column, where) for column in columns] for where, row in rows]
