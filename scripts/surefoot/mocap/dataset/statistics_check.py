"""Whether a `Mean.npy` and a `Std.npy` describe some clips."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from surefoot.disk.arrays import Floats
from surefoot.mocap.features import NO_VARIATION, Moments
from surefoot.mocap.samples import Statistics

TOLERANCE = 0.05


class StatisticsCheck:
    def __init__(self, statistics: Statistics, folder: Path) -> None:
        self.statistics, self.folder = statistics, folder
        self.skeleton = statistics.skeleton
        self.moments = defaultdict[str, Moments](Moments)
        self.float32_total = np.zeros((1, self.skeleton.width), np.float32)

    def add(self, clip: Floats, split: str = "") -> None:
        """Adds a clip. The splits must come in the order train, val, test."""
        self.moments[split] += Moments.of(clip)
        self.float32_total = np.concatenate([self.float32_total, clip]).sum(0, keepdims=True)

    def _candidates(self) -> Iterator[tuple[Floats, Moments]]:
        """Yields the statistics of each usual choice of splits.

        Ours come from the training clips, HumanML3D's from all, and others' from two splits.
        """
        *_, everything = candidates = list(accumulate(self.moments.values()))
        yield from ((moments.mean, moments) for moments in candidates)
        # HumanML3D adds up its four million frames in float32, whose rounding moves a mean.
        yield self.float32_total[0] / everything.count, everything

    def _distance(self, mean: Floats, moments: Moments) -> tuple[float, str]:
        """Returns how far the statistics are from these, and a sentence that says so."""
        grouped, varies = moments.std_by_group(self.skeleton), moments.std > NO_VARIATION
        off = np.abs(self.statistics.mean - mean) / grouped
        # Std is its group's average in HumanML3D, and each channel's own in some other datasets.
        ratios = min(
            (np.where(varies, own / self.statistics.std, 1) for own in (grouped, moments.std)),
            key=lambda each: np.abs(np.log(each)).max(),
        )
        channel = np.abs(np.log(ratios)).argmax()
        return max(
            (
                float(off.max()),
                f"{self.folder}/Mean.npy does not describe these clips: channel {off.argmax()} is "
                f"{off.max():.2g} standard deviations away from their mean",
            ),
            (
                float(abs(np.log(ratios[channel]))),
                f"{self.folder}/Std.npy does not describe these clips: channel {channel} varies "
                f"{ratios[channel]:.3g} times as much",
            ),
        )

    @property
    def fault(self) -> str | None:
        distance, sentence = min(self._distance(*each) for each in self._candidates())
        return sentence if distance > TOLERANCE else None
