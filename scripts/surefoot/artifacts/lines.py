"""The lines of a user's text file, packed or not, within limits that keep memory and time small."""

import bz2
import codecs
import gzip
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from surefoot.errors import UserError

Lines = Iterator[tuple[int, str]]
"""Each line with its number."""

LONGEST_LINE = 20_000_000
"""The most characters in a line, and in a table's cell."""
MOST_UNPACKING = 100
"""How many times its size an archive may unpack to. Prose unpacks to 3 to 5 times its size."""
USUAL_UNPACKING = 5
HARMLESS_BYTES = 30_000_000
SAMPLE_BYTES = 300_000
SIGNATURES = {
    ".gz": b"\x1f\x8b",
    ".xz": b"\xfd7zXZ\0",
    ".bz2": b"BZh9",
    ".zst": b"\x28\xb5\x2f\xfd",
}
PACKED_SUFFIXES = (*SIGNATURES, ".parquet")
OPENERS: dict[str | None, Callable[..., Any]] = {
    None: open,
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def packing_of(path: Path) -> str | None:
    """Returns the usual suffix of the file's compression, if its name or first bytes show one."""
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


def unpacking_of(path: Path) -> float:
    """Estimates from a file's beginning how many times its size it unpacks to."""
    packing = packing_of(path)
    if packing not in OPENERS or path.suffix.lower() == ".parquet":
        return USUAL_UNPACKING
    if not packing:
        return 1
    with path.open("rb", buffering=0) as packed, OPENERS[packing](packed) as file:
        try:
            size = 0
            while packed.tell() < SAMPLE_BYTES and size <= 2 * HARMLESS_BYTES:
                if not (block := file.read(SAMPLE_BYTES)):
                    break
                size += len(block)
            if packed.tell() == path.stat().st_size:  # The decompressor has read ahead.
                size += len(file.read(HARMLESS_BYTES))
            return size / max(1, packed.tell())
        except (OSError, EOFError, lzma.LZMAError, zlib.error):
            return USUAL_UNPACKING  # The step that reads the file says what is wrong with it.


def _open(path: Path, encoding: str) -> IO[str] | Any:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    if (packing := packing_of(path)) == ".zst":
        from xopen import xopen  # The plan and `surefoot selftest` run without it.

        return xopen(path, "rt", encoding=codec, threads=0, format="zst")
    return OPENERS[packing](path, "rt", encoding=codec)


@contextmanager
def _reading(
    path: Path, encoding: str, way_out: str, lines_read: Callable[[], int]
) -> Iterator[Any]:
    try:
        with _open(path, encoding) as file:
            yield file
    except UserError:
        raise
    except UnicodeDecodeError as error:
        number = lines_read() + 1 + error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"{path}, line {number}, is not {encoding} text: it has the bytes "
            f"{error.object[error.start : error.end].hex(' ')}. {way_out}"
        ) from error
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        raise UserError(f"{path} cannot be read ({error}). Restore it, or leave it out.") from error


def numbered_lines(path: Path, encoding: str, way_out: str) -> Lines:
    """Yields the file's lines with their numbers.

    `way_out` tells the user what to do about a file in another encoding.
    """
    number, room = 0, most_unpacked_bytes(path)
    with _reading(path, encoding, way_out, lambda: number) as file:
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


def text_of(path: Path, encoding: str, way_out: str, characters: int | None = None) -> str:
    """Returns the whole of a file whose lines mean nothing, or only its first `characters`."""
    room, blocks = characters or most_unpacked_bytes(path) + 1, list[str]()
    with _reading(path, encoding, way_out, lambda: "".join(blocks).count("\n")) as file:
        while block := file.read(min(room, SAMPLE_BYTES)):
            blocks.append(block)
            room -= len(block)
    if not room and not characters:
        raise unpacks_too_far(path)
    return "".join(blocks)


def json_value(text: str) -> object:
    """Returns None where the text is not JSON."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def json_object(line: str) -> dict[str, object] | None:
    return value if isinstance(value := json_value(line), dict) else None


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
