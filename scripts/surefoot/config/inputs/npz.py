"""The headers of an `.npz` file, read without NumPy and without unpickling anything."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.errors import UserError

HEADER_BYTES = 256
SHAPE = re.compile(rb"'shape': *\(([\dL, ]*)\)")


@contextmanager
def opened_zip(path: Path, name: str = "it") -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise UserError(f"{name} is cut short, or is no {path.suffix[1:]} file") from error


def shapes_in(archive: zipfile.ZipFile, *names: str) -> dict[str, tuple[int, ...]]:
    """Returns the shapes of those of these arrays that the file has."""
    shapes, members = {}, set(archive.namelist())
    for name in (name for name in names if f"{name}.npy" in members):
        with archive.open(f"{name}.npy") as member:
            if not (found := SHAPE.search(member.read(HEADER_BYTES))):
                raise UserError(f"its `{name}` is no NumPy array")
        shapes[name] = tuple(map(int, re.findall(rb"\d+", found[1])))
    return shapes
