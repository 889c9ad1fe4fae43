"""The lines of a user's text file, packed or not, within limits that keep memory and time small."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from surefoot.errors import UserError

Lines = Iterator[tuple[int, str]]
"""Each line with its number."""

LONGEST_LINE = 20_000_000
"""The most characters in a line, and in a table's cell."""
MOST_UNPACKING = 100
"""How many times its size an archive may unpack to. Prose unpacks to 3 to 5 times its size."""
USUAL_UNPACKING = 5
HARMLESS_BYTES = 30_000_000
SAMPLE_BYTES, BLOCK_BYTES, MOST_SAMPLED_BYTES = 300_000, 2**15, 2 * HARMLESS_BYTES
COMPRESSED_SUFFIXES = ".gz", ".xz", ".bz2", ".zst"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def unpacked_suffix(path: Path) -> str:
    is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES
    return (path.with_suffix("") if is_compressed else path).suffix.lower()


def most_unpacked_bytes(path: Path) -> int:
    return max(HARMLESS_BYTES, MOST_UNPACKING * path.stat().st_size)


def unpacks_too_far(path: Path) -> UserError:
    return UserError(
        f"{path} unpacks to more than {MOST_UNPACKING} times its size, which is the limit, and "
        "which only repeated content does. If it is sound, unpack it into a plain file."
    )


def _open(source: Path | IO[bytes], mode: Literal["rb", "rt"], **options: Any) -> IO[Any]:
    from xopen import xopen  # Steps that read no user's text also run in images without it.

    return xopen(source, mode, threads=0, **options)


def unpacking_of(path: Path) -> float:
    """Estimates from a file's beginning how many times its size it unpacks to."""
    if path.suffix.lower() == ".parquet":
        return USUAL_UNPACKING
    try:
        with path.open("rb") as packed, _open(packed, "rb") as file:
            size = consumed = 0
            while size <= MOST_SAMPLED_BYTES and (block := file.read(BLOCK_BYTES)):
                # A decompressor reads ahead. When it reads again, it has used up what it had.
                if packed.tell() > consumed >= SAMPLE_BYTES:
                    break
                size, consumed = size + len(block), packed.tell()
            return size / max(1, consumed)
    except Exception:  # Each decompressor has errors of its own, with no common base.
        return USUAL_UNPACKING  # The step that reads the file says what is wrong with it.


@contextmanager
def _reading(
    path: Path, encoding: str, way_out: str, lines_read: Callable[[], int]
) -> Iterator[Any]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with _open(path, "rt", encoding=codec) as file:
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
