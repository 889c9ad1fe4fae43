"""Two sums that stand for an artifact's arrays, where other hardware rounds differently."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from surefoot.artifacts import Artifact
from surefoot.disk.arrays import Floats

RAW = {".f32": np.float32, ".f16": np.float16}
BLOCK, PERIOD = 2**20, 251


def floats_in(path: Path) -> Floats | None:
    """Maps the file's numbers, or returns None if it is no array of floats."""
    if path.suffix not in (*RAW, ".npy") or not path.stat().st_size:
        return None
    array = np.memmap(path, RAW[path.suffix], "r") if path.suffix in RAW else np.load(path, "r")
    return array.reshape(-1) if array.dtype.kind == "f" else None


def _blocks(artifact: Artifact) -> Iterator[Floats]:
    for name in artifact.manifest.checksums:
        if (array := floats_in(artifact.folder / name)) is not None:
            yield from (array[start : start + BLOCK] for start in range(0, len(array), BLOCK))


def array_sums(artifact: Artifact) -> list[float]:
    """Sums the values' sizes, plainly and weighted by their places, so that their order counts."""
    sums, weights = np.zeros(2), np.resize(np.arange(PERIOD, dtype=np.float64), BLOCK)
    for block in _blocks(artifact):
        sizes = np.abs(block, dtype=np.float64)  # NumPy is slow at all else in half precision.
        sizes[~np.isfinite(sizes)] = 0
        sums += sizes.sum(), np.multiply(sizes, weights[: len(sizes)], out=sizes).sum()
    return list(map(float, sums))
