"""The frozen VAE's view of every training clip, computed once for all stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.disk.arrays import ArrayFile, Floats, float_rows
from surefoot.mocap.features import Moments
from surefoot.mocap.samples import MotionData, Sample, crop
from surefoot.motion_lm.vae.codec import Codec

PIECES = {
    "motion": (0, 1),
    "beginning": (0, 0.2),
    "rest": (0.2, 1),
    "head": (0, 0.25),
    "tail": (0.75, 1),
}
"""The parts of a window that tasks use, as shares of its length."""
WINDOW_ODDS = 2 / 3, 1 / 6, 1 / 6
"""The odds of drawing the whole clip, its whole units, and one unit fewer."""
SAMPLES_AT_ONCE = 512


def _piece(window: Floats, start: float, end: float) -> Floats:
    first = int(start * len(window))
    return window[first : max(first + 1, int(end * len(window)))]


@dataclass(frozen=True)
class EncodedPieces:
    distributions: ArrayFile
    """The means and standard deviations of all latents, [all latents, 2, L]."""
    bounds: np.ndarray
    """[samples, windows, pieces, 2]: where each piece starts and ends in them."""
    frame_counts: np.ndarray
    """The number of frames in each window, [samples, windows]."""

    @classmethod
    def encode(
        cls, codec: Codec, data: MotionData, samples: Sequence[Sample], scratch: Path | None = None
    ) -> Self:
        """Encodes the samples. The latents go into a temporary file in the folder `scratch`."""
        rng, progress = np.random.default_rng(0), Progress("clip", len(samples))
        distributions = ArrayFile.temporary(float_rows(2, codec.vae.shape.latent), scratch)
        frame_counts = np.empty((len(samples), len(WINDOW_ODDS)), np.int64)
        bounds = np.empty((*frame_counts.shape, len(PIECES), 2), np.int64)
        for rows in map(list, batched(range(len(samples)), SAMPLES_AT_ONCE)):
            windows = [
                window
                for clip in (data.clip(samples[row]) for row in rows)
                for window in (clip, *(clip[crop(len(clip), rng, cut)] for cut in (False, True)))
            ]
            encoded = codec.encode([_piece(w, *span) for w in windows for span in PIECES.values()])
            written = list(map(distributions.append, encoded))
            bounds[rows] = np.reshape(written, (len(rows), *bounds.shape[1:]))
            frame_counts[rows] = np.reshape(list(map(len, windows)), (len(rows), -1))
            progress.update(rows[-1] + 1)
        return cls(distributions, bounds, frame_counts)

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls(
            ArrayFile.open_npy(artifact.file("distributions.npy")),
            np.load(artifact.file("bounds.npy")),
            np.load(artifact.file("frame_counts.npy")),
        )

    def save(self, folder: Path) -> None:
        self.distributions.save_npy(folder / "distributions.npy")
        np.save(folder / "bounds.npy", self.bounds)
        np.save(folder / "frame_counts.npy", self.frame_counts)

    def piece(self, sample: int, window: int, name: str) -> Floats:
        start, end = self.bounds[sample, window, list(PIECES).index(name)]
        return self.distributions[start:end]

    def unit_scale(self) -> float:
        """Returns the factor that gives whole clips' latents a standard deviation of 1."""
        whole = (self.piece(row, 0, "motion") for row in range(len(self.bounds)))
        pairs = (latents.swapaxes(1, 2).reshape(-1, 2) for latents in whole)
        moments = sum(map(Moments.of, pairs), Moments())
        (_, std), (spread_of_means, spread_of_stds) = moments.mean, moments.std
        return float((spread_of_means**2 + std**2 + spread_of_stds**2) ** -0.5)
