"""The shapes in NumPy's files, read from their headers. Nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

from surefoot.errors import UserError


@contextmanager
def opened_zip(path: Path, name: str = "it") -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise UserError(f"{name} is cut short, or is no {path.suffix[1:]} file") from error


def shape_in(file: IO[bytes], name: str) -> tuple[int, ...]:
    from numpy.lib import format as npy  # Most plans read no array, and start sooner without it.

    try:
        is_first_version = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        return tuple(read(file)[0])
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise UserError(f"{name} is no NumPy array") from error


def shapes_in(archive: zipfile.ZipFile, *names: str) -> dict[str, tuple[int, ...]]:
    """Returns the shapes of those of these arrays that the file has."""
    shapes, members = {}, set(archive.namelist())
    for name in (name for name in names if f"{name}.npy" in members):
        with archive.open(f"{name}.npy") as member:
            shapes[name] = shape_in(member, f"its `{name}`")
    return shapes
