"""One replication of the benchmark: a draw of captions, crops and pools that scores any motions."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from surefoot.artifacts.facts import EvaluatorFacts, SamplesFacts
from surefoot.captions.annotations import Annotation
from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.evaluator import metrics
from surefoot.evaluator.opening import AnyEvaluator
from surefoot.mocap.features import frozen, played_backwards
from surefoot.mocap.samples import FEWEST_TO_SCORE, MotionData, Sample

POOL, REPLICATIONS = 32, 20
TAKE_GROUPS, WITHOUT = 20, " without group "
"""A score is also computed without each group of takes, under its name, this and the group's."""
OFFICIAL_WIDTHS = {"word": 300, "text": 512, "motion": 1024, "embedding": 512}
PUBLISHED_TEST_SAMPLES = {263: range(4000, 4900), 251: range(650, 850)}
"""The test split's size by feature width. Copies of HumanML3D and KIT-ML differ a little."""
DIVERSITY_PAIRS, TEXTS_AT_ONCE = 300, 2048
MULTIMODAL_TEXTS, GENERATIONS, GENERATION_PAIRS = 100, 30, 10
Generate = Callable[[Sequence[str], Sequence[int]], Sequence[Floats]]


def sizes(samples: int) -> dict[str, int]:
    """Returns the benchmark's sizes where a split is large enough, and else what it allows."""
    return {
        "samples": samples,
        "pool_size": min(POOL, samples),
        "diversity_pairs": min(DIVERSITY_PAIRS, samples),
        "multimodality_texts": min(MULTIMODAL_TEXTS, samples),
    }


def departures(
    counts: Mapping[str, int],
    replications: int,
    evaluator: EvaluatorFacts,
    dataset: SamplesFacts,
) -> list[str]:
    """Lists why scores do not compare with published ones, from the evaluator and the dataset."""
    reasons = {
        "The evaluator is not the official one.": not evaluator.get("brought_official")
        or OFFICIAL_WIDTHS.items() - evaluator["widths"].items(),
        "The test split is not that of HumanML3D or KIT-ML.": dataset["built_here"]
        or counts["samples"] not in PUBLISHED_TEST_SAMPLES[dataset["width"]],
        "The captions have no parts of speech.": not dataset["tagged"],
        f"There are {replications} replications, not {REPLICATIONS}.": replications != REPLICATIONS,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _without_each_group(data: MotionData, samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    """Returns the samples that remain without each group of takes, by their scores' suffix."""
    _, takes = np.unique([data.take_of(sample) for sample in samples], return_inverse=True)
    groups = takes % TAKE_GROUPS
    kept = {f"{WITHOUT}{group}": groups != group for group in np.unique(groups)}
    return kept if all(each.sum() >= FEWEST_TO_SCORE for each in kept.values()) else {}


class Replication:
    """One draw. It embeds texts and real motions itself, so no caller can leave either out."""

    def __init__(
        self,
        evaluator: AnyEvaluator,
        data: MotionData,
        split: str,
        number: int,
        *,
        jackknife: bool = False,
    ) -> None:
        if evaluator.encoders.widths.features != data.skeleton.width:
            raise UserError(
                f"The evaluator reads {evaluator.encoders.widths.features} features, and the "
                f"dataset has {data.skeleton.width}. Bring the evaluator that was made for this "
                "skeleton."
            )
        self.evaluator, self.data, self.rng = evaluator, data, np.random.default_rng(number)
        self.number, everything = number, data.splits[split]
        self.samples = [everything[i] for i in self.rng.permutation(len(everything))]
        self.annotations, self.clips = data.draw(self.samples, self.rng)
        self.captions = [note.caption for note in self.annotations]
        self.lengths = list(map(len, self.clips))
        self.unseen = np.array([data.is_unseen(caption) for caption in self.captions])
        self.sizes = sizes(len(self.samples))
        self.remainders = _without_each_group(data, self.samples) if jackknife else {}
        pairs = self.sizes["diversity_pairs"]
        self.pairs = [self.rng.choice(len(self.samples), pairs, replace=False) for _ in range(2)]
        self.texts = self._embed_texts(self.annotations)
        self.real = evaluator.embed_motions(self.clips)
        self.real_movement = metrics.movement(self.clips, data.skeleton)

    def _embed_texts(self, annotations: Sequence[Annotation]) -> Floats:
        batches = itertools.batched(annotations, TEXTS_AT_ONCE)
        return np.concatenate(list(map(self.evaluator.embed_texts, batches)))

    def matching(self, texts: Floats, motions: Floats) -> dict[str, float]:
        """Scores retrieval.

        Texts that training never had are also counted apart, in the same pools.
        """
        ranks, distances = metrics.matching(texts, motions, self.sizes["pool_size"])
        scores: dict[str, float] = {}
        for prefix, rows in (
            ("", np.arange(len(ranks))),
            ("unseen_", np.flatnonzero(self.unseen[: len(ranks)])),
        ):
            if len(rows):
                scores |= {
                    f"{prefix}r_precision_{top}": float((ranks[rows] < top).mean())
                    for top in (1, 2, 3)
                }
                scores[f"{prefix}mm_dist"] = float(distances[rows].mean())
        for suffix, kept in self.remainders.items():  # The pools stay, and fewer texts count.
            if (rows := np.flatnonzero(kept[: len(ranks)])).size:
                scores |= {
                    f"r_precision_{n}{suffix}": float((ranks[rows] < n).mean()) for n in (1, 3)
                }
                scores[f"mm_dist{suffix}"] = float(distances[rows].mean())
        return scores

    def _score(self, texts: Floats, motions: Floats, clips: Sequence[Floats]) -> dict[str, float]:
        finite = np.isfinite(motions).all() and np.isfinite(self.real).all()
        scores = self.matching(texts, motions) | {
            "fid": metrics.fid(self.real, motions) if finite else np.nan,
            "diversity": metrics.mean_pair_distance(motions, *self.pairs),
            "movement": metrics.movement(clips, self.data.skeleton) / max(self.real_movement, 1e-9),
            "foot_sliding": metrics.foot_sliding(clips, self.data.skeleton) if finite else np.nan,
        }
        # Each FID takes three decompositions, so only the first replication has these.
        for suffix, kept in self.remainders.items() if finite and not self.number else ():
            scores[f"fid{suffix}"] = metrics.fid(self.real[kept], motions[kept])
        # A ranking of NaN distances would pass for a score.
        return scores if np.isfinite(scores["mm_dist"]) else dict.fromkeys(scores, np.nan)

    def score(self, clips: Sequence[Floats]) -> dict[str, float]:
        """Scores `clips` that answer `annotations`, at the lengths of `self.clips`."""
        return self._score(self.texts, self.evaluator.embed_motions(clips), clips)

    def real_and_shuffled(self) -> dict[str, dict[str, float]]:
        """Returns the rows `real` and `shuffled`.

        As in the benchmark, the real row's FID compares two draws of crops.
        """
        clips = self.data.windows(self.samples, self.rng)
        motions = self.evaluator.embed_motions(clips)
        return {
            "real": self._score(self.texts, motions, clips),
            "shuffled": self._score(self.rng.permutation(self.texts), motions, clips),
        }

    def decoys(self) -> dict[str, dict[str, float]]:
        backwards = partial(played_backwards, skeleton=self.data.skeleton)
        return {
            "frozen": self.score(replace(self.clips, transform=frozen)),
            "reversed": self.score(replace(self.clips, transform=backwards)),
        }

    def score_captions(self, captions: Sequence[str]) -> dict[str, float]:
        """Scores `captions` that describe `self.clips`."""
        texts = self._embed_texts([self.data.annotated(caption) for caption in captions])
        return self.matching(texts, self.real)

    def multimodality(self, generate: Generate) -> float:
        """Returns MultiModality. Of a text's 30 generations, only those that are drawn are made."""
        rng, texts = np.random.default_rng([self.number, 1]), self.sizes["multimodality_texts"]
        drawn = [rng.choice(GENERATIONS, GENERATION_PAIRS, replace=False) for _ in range(2)]
        needed, pairs = np.unique(drawn, return_inverse=True)
        rows = np.repeat(np.arange(texts), len(needed))
        clips = generate([self.captions[row] for row in rows], [self.lengths[row] for row in rows])
        embedded = self.evaluator.embed_motions(clips).reshape(texts, len(needed), -1)
        return metrics.mean_pair_distance(embedded, *pairs.reshape(2, -1))


def beats_chance(r_precision_1: float, data: MotionData, split: str) -> bool:
    """Returns whether a score is beyond guessing. A take counts once, however it is cut."""
    samples = data.splits[split]
    chance, takes = 1 / sizes(len(samples))["pool_size"], len(set(map(data.take_of, samples)))
    return r_precision_1 > chance + 1.96 * math.sqrt(chance * (1 - chance) / takes)
