"""The frozen VAE's view of every training clip, computed once for all stages."""

from collections.abc import Sequence

import numpy as np

from surefoot.artifacts.progress import Progress
from surefoot.mocap.samples import MotionData, Sample
from surefoot.mocap.skeleton import Floats
from surefoot.motion_lm.vae import Codec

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


def encode_pieces(
    codec: Codec, data: MotionData, samples: Sequence[Sample]
) -> tuple[Floats, np.ndarray]:
    """Distributions [samples, windows, pieces, 2, width], and frame counts [samples, windows]."""
    rng, progress = np.random.default_rng(0), Progress("clip", len(samples))
    encoded, lengths = [], list[int]()
    for start in range(0, len(samples), SAMPLES_AT_ONCE):
        windows = [
            window
            for sample in samples[start : start + SAMPLES_AT_ONCE]
            for window in (
                data.clip(sample),
                *(data.window(sample, rng, cut) for cut in (False, True)),
            )
        ]
        encoded.append(
            codec.encode([_piece(w, *span) for w in windows for span in PIECES.values()])
        )
        lengths += map(len, windows)
        progress.update(start + SAMPLES_AT_ONCE)
    shape = len(samples), len(WINDOW_ODDS)
    return np.concatenate(encoded).reshape(*shape, len(PIECES), 2, -1), np.reshape(lengths, shape)


def unit_scale(distributions: Floats) -> float:
    """The factor that gives whole clips' latents a standard deviation of 1."""
    mean, std = distributions[:, 0, 0, 0], distributions[:, 0, 0, 1]
    return float((mean.var(dtype=np.float64) + np.square(std, dtype=np.float64).mean()) ** -0.5)
