"""One replication of the benchmark: a draw of captions, crops and pools that scores any motions."""

import math
from collections.abc import Sequence

import numpy as np

from surefoot.errors import UserError
from surefoot.evaluator import metrics
from surefoot.evaluator.embedding import Evaluator
from surefoot.mocap.samples import MotionData
from surefoot.mocap.skeleton import Floats

POOL = 32
DIVERSITY_PAIRS = 300


def sizes(samples: int) -> dict[str, int]:
    """The benchmark's sizes where a split is large enough, and else what it allows."""
    return {
        "samples": samples,
        "pool_size": min(POOL, samples),
        "diversity_pairs": min(DIVERSITY_PAIRS, samples),
    }


class Replication:
    """It embeds texts and real motions itself, so no caller can leave either out."""

    def __init__(self, evaluator: Evaluator, data: MotionData, split: str, number: int) -> None:
        if evaluator.encoders.widths.features != data.skeleton.width:
            raise UserError(
                f"The evaluator reads {evaluator.encoders.widths.features} features, and the "
                f"dataset has {data.skeleton.width}. Bring the evaluator that was made for this "
                "skeleton."
            )
        self.evaluator, self.data, self.rng = evaluator, data, np.random.default_rng(number)
        everything = data.splits[split]
        self.samples = [everything[i] for i in self.rng.permutation(len(everything))]
        self.annotations, self.clips = data.draw(self.samples, self.rng)
        self.sizes = sizes(len(self.samples))
        pairs = self.sizes["diversity_pairs"]
        self.pairs = [self.rng.choice(len(self.samples), pairs, replace=False) for _ in range(2)]
        self.texts = evaluator.embed_texts(self.annotations)
        self.real = evaluator.embed_motions(self.clips)
        self.real_movement = metrics.movement(self.clips, data.skeleton)

    def _score(self, texts: Floats, motions: Floats, clips: Sequence[Floats]) -> dict[str, float]:
        precision, distance = metrics.matching(texts, motions, self.sizes["pool_size"])
        finite = np.isfinite(motions).all() and np.isfinite(self.real).all()
        scores = {f"r_precision_{top}": share for top, share in enumerate(precision, 1)} | {
            "fid": metrics.fid(self.real, motions) if finite else np.nan,
            "mm_dist": distance,
            "diversity": metrics.mean_pair_distance(motions, *self.pairs),
            "movement": metrics.movement(clips, self.data.skeleton) / max(self.real_movement, 1e-9),
        }
        # A ranking of NaN distances would pass for a score.
        return scores if np.isfinite(distance) else dict.fromkeys(scores, np.nan)

    def score(self, clips: Sequence[Floats]) -> dict[str, float]:
        """`clips` answer `annotations`, at the lengths of `self.clips`."""
        return self._score(self.texts, self.evaluator.embed_motions(clips), clips)

    def real_and_shuffled(self) -> dict[str, dict[str, float]]:
        """As in the benchmark, the real row's FID compares two draws of crops."""
        clips = [self.data.window(sample, self.rng) for sample in self.samples]
        motions = self.evaluator.embed_motions(clips)
        return {
            "real": self._score(self.texts, motions, clips),
            "shuffled": self._score(self.rng.permutation(self.texts), motions, clips),
        }

    def frozen(self) -> dict[str, float]:
        return self.score([np.broadcast_to(clip.mean(0), clip.shape) for clip in self.clips])


def beats_chance(r_precision_1: float, sizes: dict[str, int]) -> bool:
    """By more than guessing could, on a split of this size. Replications add no new samples."""
    chance = 1 / sizes["pool_size"]
    return r_precision_1 > chance + 1.96 * math.sqrt(chance * (1 - chance) / sizes["samples"])
