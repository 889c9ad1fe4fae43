"""The spliced clips as a stage draws them: a caption and its latents. They stay on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.disk import read_json, write_json
from surefoot.disk.arrays import ArrayFile, Floats, float_rows
from surefoot.mocap.augmenting.captioned import Splices
from surefoot.mocap.augmenting.splices import Splicer
from surefoot.motion_lm.vae.codec import Codec

CLIPS_AT_ONCE = 500
CAPTIONS, DISTRIBUTIONS = "spliced_captions.json", "spliced_distributions.npy"


class Entry(NamedTuple):
    caption: str
    start: int
    end: int
    """Both are places among all latents."""
    attributes: Sequence[str] = ()


@dataclass(frozen=True)
class SplicedClips:
    index: dict[str, list[Entry]]
    """The clips, under `joined` and `described`."""
    distributions: ArrayFile
    """The means and standard deviations of all latents, [all latents, 2, L]."""

    @classmethod
    def encode(cls, codec: Codec, splicer: Splicer, splices: Splices, scratch: Path) -> Self:
        distributions = ArrayFile.temporary(float_rows(2, codec.vae.shape.latent), scratch)
        index: dict[str, list[Entry]] = {kind: [] for kind in splices}
        progress = Progress("clip", sum(map(len, splices.values())))
        for kind, captioned in splices.items():
            for some in batched(captioned, CLIPS_AT_ONCE):
                encoded = codec.encode([splicer.clip(each.splice) for each in some])
                for (caption, _, attributes), latents in zip(some, encoded, strict=True):
                    index[kind].append(Entry(caption, *distributions.append(latents), attributes))
                progress.update(sum(map(len, index.values())))
        return cls(index, distributions)

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        stored = read_json(artifact.file(CAPTIONS))
        index = {kind: [Entry(*each) for each in clips] for kind, clips in stored.items()}
        return cls(index, ArrayFile.open_npy(artifact.file(DISTRIBUTIONS)))

    def save(self, folder: Path) -> None:
        write_json(folder / CAPTIONS, self.index)
        self.distributions.save_npy(folder / DISTRIBUTIONS)

    def draw(
        self, shares: dict[str, float], rng: np.random.Generator
    ) -> tuple[Entry, Floats] | None:
        """Draws a clip of each kind at its share, and else none."""
        lot = rng.random()
        for kind, share in shares.items():
            if (lot := lot - share) < 0:
                if not (clips := self.index[kind]):
                    break
                entry = clips[rng.integers(len(clips))]
                return entry, self.distributions[entry.start : entry.end]
        return None
