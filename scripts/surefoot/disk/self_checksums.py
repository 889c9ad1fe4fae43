"""Files that end with their own checksum, because no manifest lists them.

The checksum is the SHA-256 of the file without those 64 digits.
"""

import hashlib
import re
from pathlib import Path
from typing import Any

from surefoot.disk import write_json

FIELD, BLANK = "self_checksum", "sha256:" + 64 * "0"
TAIL_BYTES, BLOCK_BYTES = 112, 2**20


def tail_of(path: Path) -> tuple[int, bytes]:
    with path.open("rb") as file:
        return file.seek(max(0, path.stat().st_size - TAIL_BYTES)), file.read()


def _digits(path: Path) -> tuple[int, bytes, bytes] | None:
    """Returns where the checksum stands, what it says, and what it should say."""
    start, tail = tail_of(path)
    if not (found := re.search(rb"sha256:([0-9a-f]{64})", tail)):
        return None
    digest, place = hashlib.sha256(), start + found.start(1)
    with path.open("rb") as file:
        for read in range(0, place, BLOCK_BYTES):
            digest.update(file.read(min(BLOCK_BYTES, place - read)))
    digest.update(tail[found.end() :])
    return place, found[1], digest.hexdigest().encode()


def fill_in(path: Path) -> None:
    """Replaces the `BLANK` near the file's end."""
    if not (digits := _digits(path)):
        raise ValueError(f"{path} has no place for its checksum")
    with path.open("r+b") as file:
        file.seek(digits[0])
        file.write(digits[2])


def write_checked_json(path: Path, record: dict[str, Any]) -> None:
    write_json(path, record | {FIELD: BLANK})
    fill_in(path)


def has_self_checksum(path: Path) -> bool:
    """Releases up to 7a8df68 wrote none. Either mark counts, so that damage to one still shows."""
    _, tail = tail_of(path)
    return FIELD.encode() in tail or b"sha256:" in tail


def is_intact(path: Path) -> bool:
    digits = _digits(path)
    return digits is not None and digits[1] == digits[2]
