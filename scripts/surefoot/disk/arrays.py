"""Arrays that stay on disk, so that a job's memory does not grow with its dataset.

They are read with `pread`. The pages of a memory map would count as the job's own.
"""

import itertools
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

BLOCK_BYTES, MOST_GATHERED_BYTES = 2**23, 2**26


def float_rows(*shape: int) -> np.dtype[Any]:
    return np.dtype((np.float32, shape))


class ArrayFile:
    """Rows of one type, end to end. Threads and forked processes may read it at the same time."""

    def __init__(self, file: IO[bytes], row: np.dtype[Any], offset: int = 0) -> None:
        self.file, self.row, self.offset = file, row, offset
        self.rows = (os.fstat(file.fileno()).st_size - offset) // row.itemsize
        weakref.finalize(self, file.close)

    @classmethod
    def open(cls, path: Path, row: np.dtype[Any]) -> Self:
        return cls(path.open("rb"), row)

    @classmethod
    def open_npy(cls, path: Path) -> Self:
        mapped = np.load(path, mmap_mode="r")
        return cls(path.open("rb"), np.dtype((mapped.dtype, mapped.shape[1:])), mapped.offset)

    @classmethod
    def temporary(cls, row: np.dtype[Any], folder: Path | None = None) -> Self:
        """Makes an empty file with no name, which vanishes however the process ends."""
        return cls(tempfile.TemporaryFile(dir=folder), row)

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self.rows)
        array = np.empty(max(0, stop - start), self.row)
        place = self.offset + start * self.row.itemsize
        if os.preadv(self.file.fileno(), [array], place) < array.nbytes:
            raise OSError(f"{self.file.name} was cut short while it was being read")
        return array

    def blocks(self, rows: int = 0) -> Iterator[NDArray[Any]]:
        rows = rows or max(1, BLOCK_BYTES // self.row.itemsize)
        return (self[start : start + rows] for start in range(0, self.rows, rows))

    def append(self, rows: NDArray[Any]) -> tuple[int, int]:
        """Returns where these rows start and end."""
        if rows.shape[1:] != self.row.shape:
            raise ValueError(f"rows of the shape {rows.shape[1:]} are not {self.row.shape}")
        self.file.write(rows.astype(self.row.base, copy=False).tobytes())
        self.file.flush()
        self.rows += len(rows)
        return self.rows - len(rows), self.rows

    def save_npy(self, path: Path) -> None:
        shape = self.rows, *self.row.shape
        header = {"descr": self.row.base.str, "fortran_order": False, "shape": shape}
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(block.tobytes() for block in self.blocks())


@dataclass(frozen=True)
class Clips(Sequence[Floats]):
    """Clips that are read each time that they are asked for."""

    frames: ArrayFile
    bounds: list[tuple[int, int]]
    transform: Callable[[Floats], Floats] = np.asarray
    """A function that is applied to each clip as it is read."""

    @classmethod
    def of(cls, clips: Iterable[Floats], width: int, folder: Path | None = None) -> Self:
        """Writes the clips to a temporary file, one by one."""
        frames = ArrayFile.temporary(float_rows(width), folder)
        return cls(frames, list(map(frames.append, clips)))

    def __len__(self) -> int:
        return len(self.bounds)

    @overload
    def __getitem__(self, index: int) -> Floats: ...

    @overload
    def __getitem__(self, index: slice) -> "Clips": ...

    def __getitem__(self, index: int | slice) -> "Floats | Clips":
        if isinstance(index, slice):
            return replace(self, bounds=self.bounds[index])
        return self.transform(self.frames[slice(*self.bounds[index])])


def gathered(numbered: Iterable[tuple[int, Floats]]) -> Sequence[Floats]:
    """Puts arrays into the order of their numbers. Many of them go to a temporary file."""
    arriving, kept, size = iter(numbered), dict[int, Floats](), 0
    for number, array in arriving:
        kept[number], size = array, size + array.nbytes
        if size > MOST_GATHERED_BYTES:
            file = ArrayFile.temporary(np.dtype((array.dtype, array.shape[1:])))
            bounds = {n: file.append(each) for n, each in itertools.chain(kept.items(), arriving)}
            return Clips(file, [bounds[n] for n in range(len(bounds))])
    return [kept[number] for number in range(len(kept))]
