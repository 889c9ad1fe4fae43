"""Tells surefoot's code as it was published from an edited copy.

`./run release` records the present code as the published one.
"""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from surefoot import ROOT

PARTS = "Snakefile run LICENSE containers envs profiles/default rules scripts".split()
RECORD = Path(__file__).with_name("release.sha256")


def code_files() -> dict[str, Path]:
    """Returns the workflow's files by their names under its folder."""
    paths = (path for part in PARTS for path in (ROOT / part, *(ROOT / part).rglob("[!.]*[!~]")))
    files = (path for path in paths if path.is_file() and path.parent.name != "__pycache__")
    return {str(path.relative_to(ROOT)): path for path in sorted(files)}


def digest_of_code(checksums: Mapping[str, str]) -> str:
    counted = sorted(each for each in checksums.items() if Path(each[0]).name != RECORD.name)
    return hashlib.sha256(ascii(counted).encode()).hexdigest()


@cache
def code_checksums() -> dict[str, str]:
    files = code_files().items()
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files}


def code_digest() -> str:
    return digest_of_code(code_checksums())


def is_release(digest: str) -> bool:
    return RECORD.is_file() and RECORD.read_text(encoding="ascii").strip() == digest


def edited_code() -> str | None:
    """Returns the digest of this code, unless it is a release."""
    return None if is_release(code_digest()) else code_digest()


if __name__ == "__main__":
    RECORD.write_text(f"{code_digest()}\n", encoding="ascii")
