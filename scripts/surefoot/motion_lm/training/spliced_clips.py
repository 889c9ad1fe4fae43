"""The spliced clips as a stage draws them: a caption and its latents. They stay on disk."""

from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Self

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


@dataclass(frozen=True)
class SplicedClips:
    index: dict[str, list[tuple[str, int, int]]]
    """Each clip's caption, and where its latents start and end, under `joined` and `described`."""
    distributions: ArrayFile
    """The means and standard deviations of all latents, [all latents, 2, L]."""

    @classmethod
    def encode(cls, codec: Codec, splicer: Splicer, splices: Splices, scratch: Path) -> Self:
        distributions = ArrayFile.temporary(float_rows(2, codec.vae.shape.latent), scratch)
        index: dict[str, list[tuple[str, int, int]]] = {kind: [] for kind in splices}
        progress = Progress("clip", sum(map(len, splices.values())))
        for kind, captioned in splices.items():
            for some in batched(captioned, CLIPS_AT_ONCE):
                encoded = codec.encode([splicer.clip(splice) for _, splice in some])
                for (caption, _), latents in zip(some, encoded, strict=True):
                    index[kind].append((caption, *distributions.append(latents)))
                progress.update(sum(map(len, index.values())))
        return cls(index, distributions)

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        index = read_json(artifact.file(CAPTIONS))
        return cls(index, ArrayFile.open_npy(artifact.file(DISTRIBUTIONS)))

    def save(self, folder: Path) -> None:
        write_json(folder / CAPTIONS, self.index)
        self.distributions.save_npy(folder / DISTRIBUTIONS)

    def draw(self, shares: dict[str, float], rng: np.random.Generator) -> tuple[str, Floats] | None:
        """Draws a clip of each kind at its share, and else none."""
        lot = rng.random()
        for kind, share in shares.items():
            if (lot := lot - share) < 0:
                if not (clips := self.index[kind]):
                    break
                caption, start, end = clips[rng.integers(len(clips))]
                return caption, self.distributions[start:end]
        return None
