"""Finds a pack's data by its content, and puts it where the pack's config expects it."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

from surefoot.disk import atomic, checksum
from surefoot.graph.users_files import READERS


def _files_in(folder: Path) -> list[Path]:
    """Follows links, as data often lies behind them, and enters each real folder once."""
    found, seen = [folder] if folder.is_file() else [], set()
    for parent, folders, names in folder.walk(follow_symlinks=True):
        if (real := parent.resolve()) in seen:
            folders.clear()
        else:
            found += filter(Path.is_file, (parent / name for name in names))
        seen.add(real)
    return sorted(found)


def gather_data(
    wanted: Mapping[str, str], folders: Sequence[Path], study: Path
) -> dict[str, Path | None]:
    """Copies the files with the `wanted` checksums into the study, under those names.

    Returns the names that were not found, each with a file of that name if there is one whose
    content is not wanted anywhere.
    """

    def is_there(name: str) -> bool:
        return (study / name).is_file() and checksum(study / name) == wanted[name]

    lacking = {name: each for name, each in wanted.items() if not is_there(name)}
    names, needed = {Path(name).name for name in lacking}, set(lacking.values())
    files = [file for folder in folders for file in _files_in(folder)] if lacking else []
    by_content, others, known = dict[str, Path](), dict[str, Path](), set(wanted.values())
    with ThreadPoolExecutor(READERS) as pool:
        # Files of the same names come first, so that the rest of a large folder is seldom read.
        for some in batched(sorted(files, key=lambda file: file.name not in names), 4 * READERS):
            for file, each in zip(some, pool.map(checksum, some), strict=True):
                by_content.setdefault(each, file)
                if each not in known:
                    others.setdefault(file.name, file)
            needed.difference_update(by_content.keys() & needed)
            if not needed:
                break
    for name, each in lacking.items():
        if each in by_content:
            with atomic(study / name) as partial:
                shutil.copyfile(by_content[each], partial)
    return {name: others.get(Path(name).name) for name, each in lacking.items() if each in needed}
