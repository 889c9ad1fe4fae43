"""Reads every clip and caption of a folder in HumanML3D's layout, whoever wrote it.

What makes a dataset unusable raises. What the published datasets have too (a clip with NaN, a
missing file, equal clips in two splits) is a flaw: it is named, and the run goes on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import TypeAdapter

from surefoot.artifacts import Artifact
from surefoot.captions.annotations import UNTAGGED, Annotation
from surefoot.errors import UserError
from surefoot.mocap.dataset.statistics_check import StatisticsCheck
from surefoot.mocap.samples import (
    FEWEST_TO_SCORE,
    SPLITS,
    UNCAPTIONED,
    Sample,
    Statistics,
    fingerprint,
    skeleton_of,
)
from surefoot.mocap.skeleton import BY_WIDTH, LONGEST_CLIP, Floats

MOST_FLAWED = 0.25
SAMPLE = TypeAdapter(Sample)


class FlawError(UserError):
    pass


def read_array(path: Path) -> Floats:
    try:
        return np.array(np.load(path, mmap_mode="r"), np.float32)
    except (ValueError, EOFError, TypeError) as error:
        raise UserError(
            f"{path} is cut short, or no NumPy array of numbers. Restore it."
        ) from error


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 ({error}). Save it as UTF-8.") from error
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def read_statistics(folder: Path) -> Statistics:
    mean, std = read_array(folder / "Mean.npy"), read_array(folder / "Std.npy")
    for name, values, floor in (("Mean.npy", mean, -np.inf), ("Std.npy", std, 0)):
        if values.ndim != 1 or len(values) not in BY_WIDTH or values.shape != mean.shape:
            raise UserError(
                f"{folder / name} has the shape {list(values.shape)}. Mean and Std must both be "
                "[263] (HumanML3D) or [251] (KIT-ML). Compute them again."
            )
        if not (sound := np.isfinite(values) & (values > floor)).all():
            raise UserError(
                f"{folder / name}: channel {sound.argmin()} is {values[sound.argmin()]}, which "
                "cannot normalise anything. Compute it again, without clips that hold NaN."
            )
    return Statistics(mean, std)


def _read_splits(folder: Path) -> dict[str, list[str]]:
    lists = [*SPLITS, UNCAPTIONED] if (folder / f"{UNCAPTIONED}.txt").exists() else SPLITS
    splits = {split: [name for _, name in _lines(folder / f"{split}.txt")] for split in lists}
    split_of: dict[str, str] = {}
    for split, names in splits.items():
        for name in names:
            if name in split_of:
                raise UserError(
                    f"{folder}: {name} is listed in {split_of[name]}.txt and again in {split}.txt. "
                    "Keep each clip once, in one split."
                )
            split_of[name] = split
    for name, split in split_of.items():
        if split_of.get(f"M{name}", split) != split:
            raise UserError(
                f"{folder}: {name} is in {split}.txt and its mirror M{name} in "
                f"{split_of[f'M{name}']}.txt, so scores would be inflated. Put both into one split."
            )
    return splits


class DatasetReader:
    def __init__(
        self, folder: Path, min_frames: int, tags: Mapping[str, list[str]] | None = None
    ) -> None:
        """`tags` replace the tokens of the captions that they know."""
        self.folder, self.min_frames, self.tags = folder, min_frames, tags or {}
        self.statistics = read_statistics(folder)
        ours = Artifact.find(folder, "dataset")
        self.skeleton = (ours and skeleton_of(ours)) or self.statistics.skeleton
        self.flaws: list[str] = []
        self.copies: list[str] = []
        """The flaws that are equal clips in two splits, which are not among `flaws`."""
        self.wrong_statistics: str | None = None
        """Says how `Mean.npy` or `Std.npy` differs from the clips, if one does."""
        self.out_of_range = 0
        """Samples that are too short or too long, as the benchmark's loader leaves them out."""
        self.is_tagged = False
        """Whether some training caption has parts of speech."""
        self._check = StatisticsCheck(self.statistics, folder)
        self._seen: dict[str, tuple[str, str]] = {}
        self._frames_written = 0

    def _clip(self, name: str, *, captioned: bool) -> tuple[Floats, list[Annotation]]:
        path = self.folder / "new_joint_vecs" / f"{name}.npy"
        texts = self.folder / "texts" / f"{name}.txt"
        for file in (path, texts) if captioned else (path,):
            if not file.is_file():
                raise FlawError(f"{file} is missing")
        clip = read_array(path)
        if clip.shape[1:] != (self.skeleton.width,):
            raise UserError(
                f"{path} has the shape {list(clip.shape)}, and its skeleton asks for "
                f"[frames, {self.skeleton.width}]. Extract its features again, or unlist it."
            )
        if not (finite := np.isfinite(clip)).all():
            frame, channel = np.argwhere(~finite)[0]
            raise FlawError(
                f"{path} holds NaN or infinity, first in frame {frame}, channel {channel}"
            )
        if not captioned:
            return clip, []
        annotations = []
        for number, line in _lines(texts):
            try:
                note = Annotation.parse(line)
                annotations.append(
                    replace(note, tokens=tuple(self.tags.get(note.caption) or note.tokens))
                )
            except ValueError:
                self.flaws.append(
                    f"{texts}, line {number}, is not caption#tokens#from#to; left out"
                )
        if not annotations:
            raise FlawError(f"{texts} has no caption")
        return clip, annotations

    def _samples(
        self, name: str, start: int, length: int, notes: list[Annotation]
    ) -> Iterator[Sample]:
        whole = tuple(note for note in notes if note.start == note.end == 0)
        spans = [(0, length, whole)] if whole or not notes else []
        for note in notes:
            if note not in whole:
                first, last = (
                    min(max(0, int(t * self.skeleton.fps)), length) for t in (note.start, note.end)
                )
                spans.append((first, last, (note,)))
        for first, last, annotations in spans:
            # As in the benchmark, a clip of the wrong length takes its segments with it.
            if self.min_frames <= last - first and length <= LONGEST_CLIP:
                yield Sample(name, start + first, last - first, annotations)
            else:
                self.out_of_range += 1

    def _note_copy(self, clip: Floats, name: str, split: str) -> None:
        other, other_split = self._seen.setdefault(fingerprint(clip), (name, split))
        if other_split != split and {split, other_split} != {"train", UNCAPTIONED}:
            self.copies.append(f"{name} ({split}.txt) is a copy of {other} ({other_split}.txt)")

    def _read_split(self, split: str, names: list[str], frames: BinaryIO, index: BinaryIO) -> int:
        count = flawed = 0
        for name in names:
            try:
                clip, annotations = self._clip(name, captioned=split in SPLITS)
            except FlawError as flaw:
                self.flaws.append(f"{flaw}; left out")
                flawed += 1
                continue
            self._note_copy(clip, name, split)
            self._check.add(clip, "train" if split == UNCAPTIONED else split)
            for sample in self._samples(name, self._frames_written, len(clip), annotations):
                index.write((b"," if count else b"") + SAMPLE.dump_json(sample))
                count += 1
                tokens = (token for note in sample.annotations for token in note.tokens)
                if split == "train" and not all(t.endswith(f"/{UNTAGGED}") for t in tokens):
                    self.is_tagged = True
            frames.write(clip.tobytes())
            self._frames_written += len(clip)
        too_few = split in SPLITS and count < FEWEST_TO_SCORE
        if too_few or flawed > max(2, MOST_FLAWED * len(names)):
            raise UserError(
                f"{self.folder}/{split}.txt lists {len(names)} clips, which give only {count} "
                f"sound samples of {self.min_frames} to {LONGEST_CLIP} frames. "
                + (f"For example, {self.flaws[-1]}. " if flawed else "")
                + "Mend the clips, or list others."
            )
        return count

    def read(self, frames: BinaryIO, index: BinaryIO) -> dict[str, int]:
        """Writes the sound clips' frames, and their samples as JSON. Returns each split's count."""
        counts: dict[str, int] = {}
        for split, names in _read_splits(self.folder).items():
            index.write((b"," if counts else b"{") + f'"{split}":['.encode())
            counts[split] = self._read_split(split, names, frames, index)
            index.write(b"]")
        index.write(b"}")
        self.wrong_statistics = self._check.fault
        self._seen.clear()
        return counts
