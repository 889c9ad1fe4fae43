"""Hashes of short stretches of a model's training data, by which a later study finds its own.

They show whether the model has seen a given text or clip. They do not give the data back.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from surefoot.disk import FINGERPRINTS
from surefoot.errors import DamagedError, require_known_format

FORMAT_VERSION = 1
MOST_HASHES = 2**22  # 16 MB
STRIDE = 4
"""A model keeps every fourth stretch of its data, and a search tries them all."""
ODD, MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
Hashes = NDArray[np.uint32]


def hashes_of(numbers: NDArray[np.integer]) -> Hashes:
    """Hashes [..., width] along its last axis. Stored models rely on these very values."""
    state = np.zeros(numbers.shape[:-1], np.uint64)
    for column in np.moveaxis(numbers, -1, 0):
        state = (state + column.astype(np.uint64) + ODD) * MIX
        state ^= state >> np.uint64(31)
    return ((state * ODD) >> np.uint64(32)).astype(np.uint32)


@dataclass(frozen=True)
class Fingerprints:
    hashes: Hashes = field(default_factory=lambda: np.zeros(0, np.uint32))
    """They are sorted, and each stands once."""
    is_whole: bool = True
    """Whether they cover all that the model has been trained on."""

    @classmethod
    def of(cls, hashes: list[Hashes], *, is_whole: bool = True) -> Self:
        distinct = np.unique(np.concatenate([cls().hashes, *hashes]))
        return cls(distinct[:MOST_HASHES], is_whole and len(distinct) <= MOST_HASHES)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Of another program's model, or an earlier release's, nothing is known."""
        if not (path := folder / FINGERPRINTS).exists():
            return cls(is_whole=False)
        try:
            with np.load(path) as stored:
                require_known_format(path, int(stored["format_version"]), FORMAT_VERSION)
                return cls(stored["hashes"], bool(stored["is_whole"]))
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise DamagedError(f"{path} is damaged. Copy the model's folder again.") from error

    def save(self, folder: Path) -> None:
        if self.is_whole or self.hashes.size:
            path, version = folder / FINGERPRINTS, FORMAT_VERSION
            np.savez(path, format_version=version, hashes=self.hashes, is_whole=self.is_whole)

    def __or__(self, other: Self) -> Self:
        return self.of([self.hashes, other.hashes], is_whole=self.is_whole and other.is_whole)

    def hold(self, hashes: Hashes) -> NDArray[np.bool_]:
        found = np.searchsorted(self.hashes, hashes, "right") > np.searchsorted(self.hashes, hashes)
        return np.asarray(found)
