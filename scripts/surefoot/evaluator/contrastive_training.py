"""Trains the contrastive evaluator by InfoNCE, in which near-equal captions are no negatives."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surefoot.config.sections.motion import ContrastiveTraining
from surefoot.disk.arrays import Floats
from surefoot.evaluator.contrastive import ContrastiveEvaluator
from surefoot.evaluator.protocol import Replication
from surefoot.evaluator.training import OnSamples
from surefoot.mocap.features import frozen, played_backwards
from surefoot.mocap.samples import UNIT, MotionData, Sample
from surefoot.runner.sequences import PackedSequences, pack_sequences

NEAR_EQUAL = 0.9
"""The cosine between two captions' mean token states above which they say the same."""
DIRECTION = re.compile(
    r"\b(left|right|forward|back|side|up|down|clock|counter|anti|slow|fast|quick)", re.IGNORECASE
)
"""A sentence encoder puts opposites close together, so captions must also agree in these."""
FROZEN, REVERSED, MIRRORED = 3, 8, 12
"""How many of a batch's clips also appear in that form, as wrong answers."""
SHORTEST_CROP = 0.8
VALIDATION_DRAWS = 3


class Contrast(NamedTuple):
    tokens: Tensor
    token_packing: PackedSequences
    units: Tensor
    unit_packing: PackedSequences
    """The packing of the clips, and then of the decoys."""
    ignored: Tensor
    """[texts, clips and decoys]: the pairs that are neither right nor surely wrong."""


def near_equal(captions: Sequence[str], states: list[Floats]) -> np.ndarray:
    """Marks [captions, captions] the pairs that say the same."""
    means = np.stack([each.mean(0, dtype=np.float32) for each in states])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    directions = np.array([" ".join(DIRECTION.findall(each)).lower() for each in captions])
    return np.asarray((means @ means.T > NEAR_EQUAL) & (directions[:, None] == directions))


class ContrastiveMatching(OnSamples[Contrast]):
    keep_lowest = "error"

    def __init__(
        self,
        evaluator: ContrastiveEvaluator,
        data: MotionData,
        settings: ContrastiveTraining,
        seed: int,
    ) -> None:
        super().__init__(data, settings.batch_size, seed)
        self.evaluator, self.towers = evaluator, evaluator.encoders
        self.temperature = settings.temperature

    def _drawn(self, sample: Sample, seed: int) -> tuple[str, Floats]:
        """Draws a caption and most of the clip. One seed gives a mirror image the same ones."""
        rng, clip = np.random.default_rng(seed), self.data.clip(sample)
        length = max(UNIT, round(len(clip) * rng.uniform(SHORTEST_CROP, 1)))
        start = rng.integers(len(clip) - length + 1)
        note = sample.annotations[rng.integers(len(sample.annotations))]
        return note.caption, clip[start : start + length]

    def _pairs(self, samples: list[Sample], rng: np.random.Generator) -> list[tuple[str, Floats]]:
        """Draws a batch's captions and clips.

        Left differs from right only slightly, so both stand in one batch, equal in all else.
        """
        pairs, mirrored = list[tuple[str, Floats]](), list[tuple[str, Floats]]()
        for sample, seed in zip(samples, rng.integers(2**63, size=len(samples)), strict=True):
            pairs.append(self._drawn(sample, seed))
            if len(mirrored) < MIRRORED and (other := self.data.other_side(sample)):
                mirror = self._drawn(other, seed)
                if mirror[0] != pairs[-1][0]:
                    mirrored.append(mirror)
        return pairs + mirrored

    def batch_of(self, samples: list[Sample], rng: np.random.Generator) -> Contrast:
        captions, clips = zip(*self._pairs(samples, rng), strict=True)
        encoder, rows = self.evaluator.text_encoder, range(len(clips))
        states, skeleton = encoder.states(captions), self.data.skeleton
        decoys = [(row, frozen(clips[row])) for row in rows[:FROZEN]]
        decoys += [
            (row, played_backwards(clips[row], skeleton)) for row in rows[FROZEN:][:REVERSED]
        ]
        # A decoy is wrong for its own clip's caption. It may well fit another.
        of_decoys = np.array(rows)[:, None] != [row for row, _ in decoys]
        ignored = np.hstack(
            [near_equal(captions, states) & ~np.eye(len(rows), dtype=bool), of_decoys]
        )
        return Contrast(
            *pack_sequences(states, encoder.width),
            *self.evaluator.units([*clips, *(clip for _, clip in decoys)]),
            torch.from_numpy(ignored),
        )

    def loss(self, batch: Contrast) -> Tensor:
        texts = self.towers.texts(batch.tokens, batch.token_packing)
        motions = self.towers.motions(batch.units, batch.unit_packing)
        logits = (texts @ motions.T).float().masked_fill(batch.ignored, -torch.inf)
        logits, own = logits / self.temperature, torch.arange(len(texts), device=texts.device)
        to_texts = logits[:, : len(texts)].T
        return (functional.cross_entropy(logits, own) + functional.cross_entropy(to_texts, own)) / 2

    def validate(self) -> dict[str, float]:
        draws = (Replication(self.evaluator, self.data, "val", n) for n in range(VALIDATION_DRAWS))
        scores = [draw.matching(draw.texts, draw.real) for draw in draws]
        first, third = (fmean(each[f"r_precision_{n}"] for each in scores) for n in (1, 3))
        return {"error": 1 - (first + third) / 2, "r_precision_1": first, "r_precision_3": third}
