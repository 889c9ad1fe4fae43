"""A verified dataset as trainers read it: one array of frames, and an index into it."""

import copy
import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import SamplesFacts
from surefoot.captions.annotations import Annotation
from surefoot.disk.arrays import ArrayFile, Clips, Floats, float_rows
from surefoot.errors import UserError
from surefoot.mocap.skeleton import BY_WIDTH, SKELETONS, Skeleton

SPLITS = ("train", "val", "test")
UNCAPTIONED = "uncaptioned"
"""Lists the training clips that have no caption, where there are any. They train the VAE."""
FRAMES, INDEX = "frames.f32", "samples.json"
UNIT = 4  # The evaluator reads frames in fours.
FEWEST_TO_SCORE = 2
REHEARSED_SAMPLES = 256  # Fewer are batched so much worse that forecasts come out long.
CHARACTERS_AT_ONCE = 2**20


@dataclass(frozen=True, slots=True)
class Sample:
    id: str
    start: int
    length: int
    annotations: tuple[Annotation, ...]


def _sample(fields: dict[str, Any]) -> Sample:
    notes = (
        Annotation(**note | {"tokens": tuple(map(sys.intern, note["tokens"]))})
        for note in fields.pop("annotations")
    )
    return Sample(**fields, annotations=tuple(notes))


def _samples_in(index: Path) -> Iterator[Sample]:
    """Parses one sample at a time, as the whole file's JSON would take several times its size."""
    decoder, text = json.JSONDecoder(), ""
    with index.open(encoding="utf-8") as file:
        while more := file.read(CHARACTERS_AT_ONCE):
            text, end = text + more, 0
            while (start := text.find('{"id":', end)) >= 0:
                try:
                    fields, end = decoder.raw_decode(text, start)
                except json.JSONDecodeError:  # The sample goes on in the next part of the file.
                    break
                yield _sample(fields)
            text = text[end:]


def crop(frames: int, rng: np.random.Generator, shorter: bool | None = None) -> slice:
    """Draws the benchmark's crop: whole units, one fewer a third of the time, at any offset."""
    shorter = rng.random() < 1 / 3 if shorter is None else shorter
    length = UNIT * max(1, frames // UNIT - shorter)
    start = int(rng.integers(frames - length + 1))
    return slice(start, start + length)


@dataclass(frozen=True)
class Statistics:
    mean: Floats
    std: Floats

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls(np.load(artifact.file("Mean.npy")), np.load(artifact.file("Std.npy")))

    def save(self, folder: Path) -> None:
        np.save(folder / "Mean.npy", self.mean)
        np.save(folder / "Std.npy", self.std)

    @property
    def skeleton(self) -> Skeleton:
        return BY_WIDTH[len(self.mean)]

    def normalise(self, clip: Floats) -> Floats:
        return (clip - self.mean) / self.std

    def restore(self, clip: Floats) -> Floats:
        return clip * self.std + self.mean


def skeleton_of(dataset: Artifact) -> Skeleton | None:
    """Returns the skeleton that a dataset's manifest states, if it states one."""
    name = dataset.manifest.skeleton
    if name and name not in SKELETONS:
        raise UserError(
            f"{dataset.folder} has the skeleton {name!r}, and this surefoot knows "
            f"{' and '.join(SKELETONS)}. Upgrade surefoot."
        )
    return SKELETONS[name] if name else None


class MotionData:
    def __init__(self, verified: Artifact, *, few: bool = False) -> None:
        """With `few`, for a rehearsal, each split keeps some samples of every length."""
        self.statistics = Statistics.of(verified)
        self.skeleton = skeleton_of(verified) or self.statistics.skeleton
        self.frames = ArrayFile.open(verified.file(FRAMES), float_rows(self.skeleton.width))
        self._index, self.few = verified.file(INDEX), few
        facts = verified.facts_as(SamplesFacts)
        self._counts, self.language = facts["samples"], facts.get("language", "auto")

    @classmethod
    def read(cls, job: Job, dataset: Path) -> Self:
        return cls(job.read(dataset, "samples"), few=bool(job.rehearsal))

    def without(self, split: str, left_out: Collection[Sample]) -> Self:
        other = copy.copy(self)
        other.all = self.all | {split: [each for each in self.all[split] if each not in left_out]}
        vars(other).pop("splits", None)
        return other

    @cached_property
    def all(self) -> dict[str, list[Sample]]:
        samples = _samples_in(self._index)
        return {split: list(islice(samples, count)) for split, count in self._counts.items()}

    @cached_property
    def splits(self) -> dict[str, list[Sample]]:
        return {s: _spread(each) for s, each in self.all.items()} if self.few else self.all

    def annotations(self, split: str) -> Iterator[Annotation]:
        """Reads all of a split's captions, and keeps none in memory."""
        end = dict(zip(self._counts, accumulate(self._counts.values()), strict=True))[split]
        samples = islice(_samples_in(self._index), end - self._counts[split], end)
        return (note for sample in samples for note in sample.annotations)

    @cached_property
    def _ids(self) -> set[str]:
        return {sample.id for samples in self.all.values() for sample in samples}

    def unmirrored_id(self, sample: Sample) -> str:
        return name if (name := sample.id.removeprefix("M")) in self._ids else sample.id

    def take_of(self, sample: Sample) -> str:
        """Returns an id that is equal for the pieces, segments and mirrors of one take."""
        return re.sub(r"_p\d+$", "", self.unmirrored_id(sample))

    @cached_property
    def _by_id_and_length(self) -> dict[tuple[str, int], Sample]:
        return {(each.id, each.length): each for split in self.all.values() for each in split}

    def other_side(self, sample: Sample) -> Sample | None:
        """Returns the sample's mirror image, if that has other captions: they name a side."""
        for name in (f"M{sample.id}", sample.id.removeprefix("M")):
            other = self._by_id_and_length.get((name, sample.length))
            if other and name != sample.id and other.annotations != sample.annotations:
                return other
        return None

    def share_used(self, *splits: str) -> float:
        return sum(len(self.splits[s]) for s in splits) / sum(len(self.all[s]) for s in splits)

    @property
    def training_motions(self) -> list[Sample]:
        """Returns the training samples, with those that have no caption."""
        return self.splits["train"] + self.splits.get(UNCAPTIONED, [])

    @property
    def all_training_motions(self) -> list[Sample]:
        """Returns `training_motions` as they are outside a rehearsal."""
        return self.all["train"] + self.all.get(UNCAPTIONED, [])

    def digest_of(self, split: str) -> str:
        """Returns a digest of a split's clips and captions, whatever the other splits hold."""
        digest = hashlib.sha256()
        for sample in self.all[split]:
            digest.update(self.clip(sample).tobytes())
            digest.update(json.dumps([note.caption for note in sample.annotations]).encode())
        return digest.hexdigest()

    @cached_property
    def _training_captions(self) -> dict[tuple[str, ...], Annotation]:
        notes = (note for sample in self.all["train"] for note in sample.annotations)
        return {Annotation.of(note.caption).tokens: note for note in notes}

    @cached_property
    def _lexicon(self) -> dict[str, str]:
        """Returns each plain word's commonest lemma and tag in the training captions."""
        pairs = Counter(
            pair
            for words, note in self._training_captions.items()
            if len(words) == len(note.tokens)
            for pair in zip(words, note.tokens, strict=True)
        )
        return dict(pair for pair, _ in reversed(pairs.most_common()))

    def is_unseen(self, caption: str) -> bool:
        """Returns whether training lacks the caption. Letter case and punctuation do not count."""
        return Annotation.of(caption).tokens not in self._training_captions

    def annotated(self, caption: str) -> Annotation:
        """Returns a model's caption, with tokens as the dataset's own captions have them."""
        words = Annotation.of(caption).tokens
        return Annotation(caption, tuple(self._lexicon.get(word, word) for word in words))

    def clip(self, sample: Sample) -> Floats:
        return self.frames[sample.start : sample.start + sample.length]

    def window(
        self, sample: Sample, rng: np.random.Generator, shorter: bool | None = None
    ) -> Floats:
        return self.clip(sample)[crop(sample.length, rng, shorter)]

    def windows(self, samples: Sequence[Sample], rng: np.random.Generator) -> Clips:
        """Draws one window of each sample. They stay on disk."""
        crops = ((sample.start, crop(sample.length, rng)) for sample in samples)
        return Clips(self.frames, [(start + cut.start, start + cut.stop) for start, cut in crops])

    def draw(
        self, samples: Sequence[Sample], rng: np.random.Generator
    ) -> tuple[list[Annotation], Clips]:
        """Draws one caption and one window for each sample."""
        notes = [sample.annotations[rng.integers(len(sample.annotations))] for sample in samples]
        return notes, self.windows(samples, rng)


def _spread(samples: list[Sample]) -> list[Sample]:
    by_length = sorted(samples, key=lambda sample: sample.length)
    places = np.unique(np.linspace(0, len(samples) - 1, REHEARSED_SAMPLES).astype(int))
    return [by_length[place] for place in places]


def fingerprint(clip: Floats) -> str:
    return hashlib.blake2b(np.ascontiguousarray(clip).data, digest_size=16).hexdigest()


def padded(clips: Sequence[Floats], length: int) -> Floats:
    """Returns [clips, length, F], with zeros after each clip."""
    batch = np.zeros((len(clips), length, clips[0].shape[1]), np.float32)
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip)] = clip
    return batch


def by_similar_length(lengths: Sequence[int], size: int = 64) -> list[list[int]]:
    """Returns batches of indices that need little padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[start : start + size] for start in range(0, len(order), size)]
