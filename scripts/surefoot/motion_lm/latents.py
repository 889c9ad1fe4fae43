"""The frozen VAE's view of every training clip, computed once for all stages."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.mocap.samples import MotionData, Sample
from surefoot.mocap.skeleton import Floats
from surefoot.motion_lm.codec import Codec

PIECES = {
    "motion": (0, 1),
    "beginning": (0, 0.2),
    "rest": (0.2, 1),
    "head": (0, 0.25),
    "tail": (0.75, 1),
}
"""The parts of a window that tasks use, as shares of its length."""
WINDOW_ODDS = 2 / 3, 1 / 6, 1 / 6
"""Of the whole clip, of its whole units, and of one unit fewer."""
SAMPLES_AT_ONCE = 512


def _piece(window: Floats, start: float, end: float) -> Floats:
    first = int(start * len(window))
    return window[first : max(first + 1, int(end * len(window)))]


@dataclass(frozen=True)
class EncodedPieces:
    distributions: Floats
    """[all latents, 2, L]"""
    bounds: np.ndarray
    """[samples, windows, pieces, 2]: where each piece starts and ends in them."""
    frame_counts: np.ndarray
    """[samples, windows]"""

    @classmethod
    def encode(cls, codec: Codec, data: MotionData, samples: Sequence[Sample]) -> Self:
        rng, progress = np.random.default_rng(0), Progress("clip", len(samples))
        encoded, lengths = list[Floats](), list[int]()
        for start in range(0, len(samples), SAMPLES_AT_ONCE):
            windows = [
                window
                for sample in samples[start : start + SAMPLES_AT_ONCE]
                for window in (
                    data.clip(sample),
                    *(data.window(sample, rng, cut) for cut in (False, True)),
                )
            ]
            encoded += codec.encode([_piece(w, *span) for w in windows for span in PIECES.values()])
            lengths += map(len, windows)
            progress.update(start + SAMPLES_AT_ONCE)
        shape, edges = (len(samples), len(WINDOW_ODDS)), np.cumsum([0, *map(len, encoded)])
        bounds = np.column_stack([edges[:-1], edges[1:]]).reshape(*shape, len(PIECES), 2)
        return cls(np.concatenate(encoded), bounds, np.reshape(lengths, shape))

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls(*(np.load(artifact.file(f"{part.name}.npy"), "r") for part in fields(cls)))

    def save(self, folder: Path) -> None:
        for name, array in vars(self).items():
            np.save(folder / f"{name}.npy", array)

    def piece(self, sample: int, window: int, name: str) -> Floats:
        start, end = self.bounds[sample, window, list(PIECES).index(name)]
        return self.distributions[start:end]

    def unit_scale(self) -> float:
        """The factor that gives whole clips' latents a standard deviation of 1."""
        whole = np.concatenate([self.piece(row, 0, "motion") for row in range(len(self.bounds))])
        mean, std = whole.astype(np.float64).swapaxes(0, 1)
        return float((mean.var() + np.square(std).mean()) ** -0.5)
