"""Reads a source's table of captions, with their times and splits."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from surefoot.config.sections.dataset import Source
from surefoot.errors import UserError
from surefoot.files.splits import split_named
from surefoot.files.tables import Table, stream_table, tidy, tidy_rows

ENDS = {"start": ("start", "begin"), "end": ("end", "stop", "finish")}
SECONDS = ("s", "sec", "secs", "seconds", "in s", "in seconds")
UNITS = {
    "": (
        *("{}", "{} time", "time {}", "{} t", "t {}", "{} timestamp"),
        *(f"{start} {unit}" for start in ("{}", "{} time") for unit in SECONDS),
    ),
    "_ms": ("{} ms", "{} time ms", "{} milliseconds"),
    "_frame": ("{} frame", "frame {}", "{} frames", "{} frame index"),
}
"""The patterns of a heading, by the suffix of the column that it stands for."""
HEADINGS = {
    "id": ("id",),
    "caption": ("caption", "description"),
    "split": ("split",),
    **{
        end + unit: tuple(pattern.format(word) for word in words for pattern in patterns)
        for unit, patterns in UNITS.items()
        for end, words in ENDS.items()
    },
    "duration": (),  # It is read only beside a start.
}
PAIRS = {"from": "to", "onset": "offset"}
"""Headings that stand for the start and the end only where a table has both."""
DURATIONS = ("duration", "duration (s)", "duration_s", "duration_sec", "duration_seconds")
NO_CAPTION = re.compile(
    r"[\W\d_]*|\W*(?:n\.?/?a|nan|nat|null|none|nil|undefined|tbd|todo)\W*|#[a-z]+(?:/0)?[!?]",
    re.IGNORECASE,
)
"""A cell without a letter, or a mark of a spreadsheet, of pandas or of a person for no value."""


@dataclass(frozen=True, slots=True)
class CaptionRow:
    caption: str
    start: float = 0.0
    end: float = 0.0
    """When the caption ends. 0 stands for the take's end."""
    in_frames: bool = False
    """Whether `start` and `end` count the file's frames from 0, and not seconds."""
    split: str | None = None


def _number(cell: str, what: str, where: str) -> float:
    try:
        number = float(cell.replace(",", ".") or 0)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise UserError(f"{where}: {cell!r} is not {what}. Correct it.")
    return number


def _row(cells: Mapping[str, str], where: str) -> CaptionRow:
    unit = next((unit for unit in UNITS if any(cells.get(end + unit) for end in ENDS)), "")
    what = {
        "": "a time in seconds, such as 2.5",
        "_ms": "a time in milliseconds, such as 2500",
        "_frame": "a frame's number, such as 120",
    }[unit]
    start, end = (_number(cells.get(end + unit, ""), what, where) for end in ENDS)
    if not (end or unit) and cells.get("duration"):
        end = start + _number(cells["duration"], what, where)
    if end and end <= start:
        raise UserError(f"{where}: end ({end:g}) is not after start ({start:g}). Correct it.")
    if unit == "_ms":
        start, end = start / 1000, end / 1000
    split = split_named(cells["split"], where) if cells.get("split") else None
    caption = tidy(cells["caption"].replace("#", " "))  # In HumanML3D's files it parts the fields.
    return CaptionRow(caption, start, end, unit == "_frame", split)


def _implied_columns(table: Table) -> dict[str, str]:
    """Returns the columns whose headings mean a time only beside another heading."""
    headings = {each.strip().lower(): each for each in (*table.passed_over, *table.used.values())}
    if any(column.startswith("end") for column in table.used):
        return {}
    for start, end in PAIRS.items():
        if start in headings and end in headings:
            return {"start": headings[start], "end": headings[end]}
    lengths = [headings[each] for each in DURATIONS if each in headings]
    return {"duration": lengths[0]} if lengths and "start" in table.used else {}


def read_captions(source: Source) -> tuple[dict[str, list[CaptionRow]], Table]:
    """Returns the rows by id, as the table writes it, and the table that they came from."""
    headings, columns = dict(HEADINGS), dict(source.columns)
    if source.split_column is None:
        del headings["split"]
        columns.pop("split", None)
    elif source.split_column != "split":
        columns["split"] = source.split_column
    options: dict[str, Any] = {"encoding": source.encoding, "sheet": source.sheet}
    read = partial(stream_table, Path(str(source.captions)), headings, ("id", "caption"), **options)
    table = read(columns=columns)
    if implied := _implied_columns(table):
        table = read(columns=implied | columns)
    captions: dict[str, list[CaptionRow]] = {}
    for line, cells in tidy_rows(table):
        if not cells["id"]:
            raise UserError(f"{table.where(line)}, has no id. Fill it in, or delete the row.")
        row, known = _row(cells, table.where(line)), captions.setdefault(cells["id"], [])
        if not NO_CAPTION.fullmatch(cells["caption"]) and row not in known:
            known.append(row)
    return captions, table
