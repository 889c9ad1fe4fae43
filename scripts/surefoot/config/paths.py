"""Finds the files that a config names. The plan and the steps both ask here, so they agree."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from surefoot.errors import UserError

CLIP_SUFFIXES = (".bvh", ".npy")
JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
DESCRIBES_ITS_FOLDER = re.compile(r"(readme|licen[cs]e|copying)(\.\w+)?", re.IGNORECASE)


def visible_files(folder: Path) -> list[Path]:
    """In depth and through links, without hidden files such as `.DS_Store` and `._take.bvh`."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith("."))
        if real not in seen:
            found += [Path(parent, name) for name in names if not name.startswith(".")]
        seen.add(real)
    return sorted(found)


def matching_text(pattern: str) -> list[Path]:
    """The files of one entry of `corpus.files`. A folder's README and licence are not its text."""
    matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
    files: list[Path] = []
    for match in map(Path, sorted(matches)):
        if match.is_dir():
            files += (f for f in visible_files(match) if not DESCRIBES_ITS_FOLDER.fullmatch(f.name))
        else:
            files.append(match)
    return files


def text_files(patterns: Iterable[str]) -> list[Path]:
    """In the order given, and each file once."""
    return list({f.resolve(): f for pattern in patterns for f in matching_text(pattern)}.values())


def is_named_json(path: Path) -> bool:
    return not JSON_SUFFIXES.isdisjoint(map(str.lower, path.suffixes))


def clip_files(source: str) -> list[Path]:
    path = Path(source)
    files = [path] if path.is_file() else visible_files(path)
    return [file for file in files if file.suffix.lower() in CLIP_SUFFIXES]


def file_in(path: str | Path, *names: str) -> Path:
    """The file that `path` is, or else the first of `names` that the folder holds."""
    path = Path(path)
    for candidate in (path, *(path / name for name in names)):
        if candidate.is_file():
            return candidate
    if not path.exists():
        raise UserError(f"{path} does not exist. Relative paths start at {Path.cwd()}.")
    raise UserError(f"{path} holds no {' or '.join(names)}. Name the folder that does.")
