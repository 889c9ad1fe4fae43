"""Training clips joined in pairs and captioned "A, then B", which teaches the order of actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from surefoot.artifacts import Artifact
from surefoot.captions.english import holds_throughout
from surefoot.captions.language import Language
from surefoot.captions.paraphrases import SUBJECT, paraphrased
from surefoot.disk import read_json, write_json
from surefoot.mocap.samples import MotionData, Sample
from surefoot.mocap.skeleton import LONGEST_CLIP, Floats
from surefoot.motion_lm.vae.codec import Codec

MOST_PAIRS, PAIRS_A_SAMPLE, CLIPS_AT_ONCE = 6000, 2, 500
BLENDED_FRAMES = 12
PART_FRAMES = 52, (LONGEST_CLIP + BLENDED_FRAMES) // 2
MOST_WORDS = 14
CONNECTIVES = (
    ", then |, then | then | and then |, and then | and |, and afterwards |, and after that |"
    ". next, they |. then the person |, and then he | and then she "
).split("|")
CAPTIONS, DISTRIBUTIONS = "joined_captions.json", "joined_distributions.npy"


class Part(NamedTuple):
    sample: Sample
    frames: int


class Pair(NamedTuple):
    first: Part
    second: Part
    caption: str


def _single_actions(samples: list[Sample], stated: str) -> Iterator[tuple[Sample, str]]:
    """Yields the English captions that are still true of a part of their clip."""
    language = Language.of((note.caption for each in samples for note in each.annotations), stated)
    for sample in samples:
        for caption in (note.caption for note in sample.annotations):
            if (
                len(caption.split()) <= MOST_WORDS
                and language.is_english(caption)
                and holds_throughout(caption, english=True)
            ):
                yield sample, caption.rstrip(" .!")


def pairs_of(samples: list[Sample], language: str = "auto") -> list[Pair]:
    """Draws the pairs. They are the same for any seed, so a study's runs share their encodings."""
    rng, actions = np.random.default_rng(0), list(_single_actions(samples, language))
    if len(actions) < 2:
        return []
    pairs = []
    for _ in range(min(MOST_PAIRS, PAIRS_A_SAMPLE * len(samples))):
        (one, earlier), (other, later) = (actions[n] for n in rng.choice(len(actions), 2, False))
        first, second = (
            Part(each, min(each.length, int(rng.integers(*PART_FRAMES)))) for each in (one, other)
        )
        connective = CONNECTIVES[rng.integers(len(CONNECTIVES))]
        caption = f"{earlier}{connective}{SUBJECT.sub('', later)}."
        pairs.append(Pair(first, second, paraphrased(caption, rng)))
    return pairs


def _liveliest(data: MotionData, part: Part) -> Floats:
    """Returns the frames in which the joints move most, as a clip often waits around its action."""
    clip = data.clip(part.sample)
    steps = np.abs(np.diff(clip[:, 3 : data.skeleton.positions.stop], axis=0, prepend=np.nan))
    start = np.convolve(np.nan_to_num(steps).mean(1), np.ones(part.frames), "valid").argmax()
    return clip[start : start + part.frames]


def crossfaded(first: Floats, second: Floats) -> Floats:
    """Features hold no place or heading, so the second clip goes on from the first one's end."""
    span = min(BLENDED_FRAMES, len(first), len(second))
    rising = np.sin(np.pi / 2 * np.arange(span, dtype=np.float32) / span)[:, None] ** 2
    blend = first[-span:] + rising * (second[:span] - first[-span:])
    return np.concatenate([first[:-span], blend, second[span:]])


@dataclass(frozen=True)
class JoinedClips:
    captions: list[str]
    distributions: list[Floats]
    """Each joined clip's latent means and standard deviations, [latents, 2, L]."""

    @classmethod
    def encode(cls, codec: Codec, data: MotionData) -> Self:
        pairs, encoded = pairs_of(data.splits["train"], data.language), list[Floats]()
        for some in batched(pairs, CLIPS_AT_ONCE):
            parts = (
                (_liveliest(data, first), _liveliest(data, second)) for first, second, _ in some
            )
            encoded += codec.encode([crossfaded(*both) for both in parts])
        return cls([pair.caption for pair in pairs], encoded)

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        index = read_json(artifact.file(CAPTIONS))
        ends = np.cumsum([count for _, count in index], dtype=int)
        parts = np.split(np.load(artifact.file(DISTRIBUTIONS)), ends)[:-1]
        return cls([caption for caption, _ in index], parts)

    def save(self, folder: Path) -> None:
        write_json(
            folder / CAPTIONS, [*zip(self.captions, map(len, self.distributions), strict=True)]
        )
        np.save(folder / DISTRIBUTIONS, np.concatenate(self.distributions or [np.empty(0)]))
