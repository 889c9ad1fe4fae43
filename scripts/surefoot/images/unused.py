"""Finds the images, environments and copies of code in the cache that nothing needs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surefoot.disk import is_locked
from surefoot.images.apptainer import Image
from surefoot.images.environments import LOCKS, Environment, cache

OURS = {
    "envs": r"[a-z]+-[0-9a-f]{12}",
    "images": r"[a-z]+-[0-9a-f]{12}\.(sif|sandbox)",
    "code": r"[0-9a-f]{12}",
}
"""The names that surefoot gives, in each folder of the cache."""


def use_mark_of(path: Path) -> Path:
    """Returns the file on which a running workflow holds a shared lock, for jobs on all nodes."""
    return path.with_name(f".{path.name}.used")


def _named_by_processes() -> bytes:
    """Returns the programs, arguments and variables of this user's processes on this machine."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            found += [(process / name).read_bytes() for name in ("cmdline", "environ")]
            found.append(os.fsencode((process / "exe").readlink()))
    return b"\0".join(found)


def unused(present_code: Path) -> Iterator[Path]:
    """Yields the cache's entries of other versions, which no process uses and none is building."""
    environments = [Environment(lock.name.partition(".")[0]) for lock in LOCKS.glob("*.conda.txt")]
    present = {present_code.name, *(each.prefix.name for each in environments)}
    present |= {Image(each).name for each in environments}
    named = _named_by_processes()
    for folder, pattern in OURS.items():
        for path in sorted((cache() / folder).glob("*")):
            if re.fullmatch(pattern, path.name) and path.stem not in present:
                locks = use_mark_of(path), path.with_name(f"{path.name}.lock")
                is_held = any(is_locked(lock, or_shared=True) for lock in locks)
                if not (is_held or os.fsencode(path) in named):
                    yield path
