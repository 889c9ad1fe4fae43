"""The lines of a user's text file, packed or not, within limits that keep memory and time small."""

import codecs
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from surefoot.errors import UserError

Lines = Iterator[tuple[int, str]]
"""Each line with its number."""

LONGEST_LINE = 20_000_000
"""In characters. It is the limit of a table's cell too."""
MOST_UNPACKING = 100
"""How many times its size an archive may unpack to. Prose unpacks to 3 to 5 times its size."""
HARMLESS_BYTES = 30_000_000
SIGNATURES = {
    ".gz": b"\x1f\x8b",
    ".xz": b"\xfd7zXZ\0",
    ".bz2": b"BZh91AY&SY",
    ".zst": b"\x28\xb5\x2f\xfd",
}
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def packing_of(path: Path) -> str | None:
    """The usual suffix of the file's compression, if its name or its first bytes show one."""
    if path.suffix.lower() in SIGNATURES:
        return path.suffix.lower()
    start = first_bytes(path)
    return next((suffix for suffix, mark in SIGNATURES.items() if start.startswith(mark)), None)


def unpacked_suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in SIGNATURES else path).suffix.lower()


def most_unpacked_bytes(path: Path) -> int:
    return max(HARMLESS_BYTES, MOST_UNPACKING * path.stat().st_size)


def unpacks_too_far(path: Path) -> UserError:
    return UserError(
        f"{path} unpacks to more than {MOST_UNPACKING} times its size, which is the limit, and "
        "which only repeated content does. If it is sound, unpack it into a plain file."
    )


def _open(path: Path, encoding: str) -> IO[str]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    if not packing_of(path):
        return path.open(encoding=codec)
    from xopen import xopen  # `surefoot selftest` runs without it.

    return xopen(path, "rt", encoding=codec, threads=0)


def numbered_lines(path: Path, encoding: str, way_out: str) -> Lines:
    """`way_out` tells the user what to do about a file in another encoding."""
    number, room = 0, most_unpacked_bytes(path)
    try:
        with _open(path, encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if "\0" in line:
                    raise UserError(f"{path}, line {number}, is not {encoding} text. {way_out}")
                if len(line) > LONGEST_LINE:
                    raise UserError(
                        f"{path}, line {number}, has more than {LONGEST_LINE:,} characters, which "
                        "is the limit. Break it into shorter lines."
                    )
                if (room := room - len(line)) < 0:
                    raise unpacks_too_far(path)
                # Files that were joined keep their byte-order marks.
                yield number, line.removeprefix("\N{BYTE ORDER MARK}")
    except UserError:
        raise
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"{path}, line {number}, is not {encoding} text: it has the bytes "
            f"{error.object[error.start : error.end].hex(' ')}. {way_out}"
        ) from error
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        raise UserError(f"{path} cannot be read ({error}). Restore it, or leave it out.") from error


def json_object(line: str) -> dict[str, object] | None:
    try:
        value = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def json_objects(
    path: Path, lines: Lines, way_out: str = ""
) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in lines:
        if not line.strip():
            continue
        if (record := json_object(line)) is None:
            raise UserError(
                f"{path}, line {number}, is not a JSON object. JSON Lines has one on each line. "
                f"{way_out}".strip()
            )
        yield number, record
