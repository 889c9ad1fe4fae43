"""Checksums, JSON, and writes that are whole or absent."""

import fcntl
import hashlib
import itertools
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from surefoot.errors import DamagedError
from surefoot.errors import UserError as UserError


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(value: object) -> str:
    """Returns a digest that is the same for equal JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(
            f"{path} is not JSON ({error}). Restore it, or make it again."
        ) from error


def write_json(path: Path, value: object) -> None:
    with path.open("w", encoding="utf-8") as file:
        json.dump(value, file, indent=2, ensure_ascii=False, allow_nan=False)
        file.write("\n")


def files_under(folder: Path) -> Iterator[Path]:
    """Yields the files one at a time and in no order, as a dataset has hundreds of thousands."""
    paths = (parent / name for parent, _, names in folder.walk() for name in names)
    return filter(Path.is_file, paths)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        Path(target).hardlink_to(source)
    except OSError:  # Some cluster file systems have no hard links; a real fault recurs below.
        shutil.copyfile(source, target)


def flush_to_disk(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def free_name(path: Path, separator: str = "") -> Path:
    """Returns `path`, with a number at its end if something has that name already."""
    ends = itertools.chain([""], (f"{separator}{number}" for number in itertools.count(2)))
    names = (path.with_name(f"{path.name}{end}") for end in ends)
    return next(name for name in names if not os.path.lexists(name))


def backup_of(path: Path) -> Path:
    return free_name(path.with_name(f"{path.name}.bak"))


def _hidden_names(target: Path) -> tuple[Path, Path]:
    return target.with_name(f".{target.name}.partial"), target.with_name(f".{target.name}.old")


def recover(target: Path) -> Path | None:
    """Tidies up after a process that was killed within `atomic`.

    A kill between the two renames leaves the old folder hidden. It gets its name back, or else, if
    that name has been taken since, the name that is returned.
    """
    target = target.resolve()
    partial, old = _hidden_names(target)
    backup = None
    if old.exists() and not target.exists():
        old.rename(target)
    elif old.exists() and partial.exists():
        backup = old.rename(backup_of(target))
    remove(old)
    remove(partial)
    return backup


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a hidden name for a new file or folder, which becomes `target` only on success.

    A file never takes the place of a folder, nor a folder that of a file.
    """
    target = target.resolve()
    partial, old = _hidden_names(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    recover(target)
    try:
        yield partial
        if target.is_dir() and partial.is_dir():
            target.rename(old)
        partial.rename(target)
    except OSError as error:
        # A full disk surfaces in write(), which does not know the file's name.
        error.filename = error.filename or str(target)
        raise
    finally:
        recover(target)


def _locked(path: Path, mode: int) -> IO[str]:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+", encoding="utf-8")
    try:
        fcntl.flock(file, mode)
    except OSError as error:
        file.close()
        error.filename = str(path)
        raise
    return file


def wait_for_lock(path: Path) -> IO[str]:
    """Takes a lock, which holds until the returned file is closed or this process ends."""
    return _locked(path, fcntl.LOCK_EX)


def try_lock(path: Path) -> IO[str] | None:
    try:
        return _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def shared_lock(path: Path) -> IO[str]:
    return _locked(path, fcntl.LOCK_SH)


def is_locked(path: Path, *, or_shared: bool = False) -> bool:
    """Returns whether any process holds the file's exclusive lock, or with `or_shared` any lock.

    It creates no file, and needs write access only for `or_shared`.
    """
    access, mode = ("r+", fcntl.LOCK_EX) if or_shared else ("r", fcntl.LOCK_SH)
    try:
        with path.open(access, encoding="utf-8") as file:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):  # Of another user's file, nothing can be ruled out.
        return True
    return False


FINGERPRINTS = "training_fingerprints.npz"
"""The file in which a model holds hashes of the data that it was trained on."""


def read_note(path: Path) -> Any:
    """Returns None where there is no such note. A note only saves time, so it may be lost."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_note(path: Path, value: object) -> None:
    """Several jobs may write one note at once, and none fails for a full or read-only cache."""
    partial = path.with_name(f"{path.name}.{os.uname().nodename}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(json.dumps(value), encoding="ascii")
        partial.replace(path)
    except OSError as error:
        logging.getLogger(__name__).debug("could not write %s: %s", path, error)
