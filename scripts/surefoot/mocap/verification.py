"""Reads every clip and caption of a folder in HumanML3D's layout, whoever wrote it.

What makes a dataset unusable raises. What the published datasets have too (a clip with NaN, a
missing file, equal clips in two splits) is a flaw: it is named, and the run goes on.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np

from surefoot.errors import UserError
from surefoot.mocap.captions import Annotation
from surefoot.mocap.features import NO_VARIATION, Moments
from surefoot.mocap.samples import (
    FEWEST_TO_SCORE,
    SPLITS,
    UNCAPTIONED,
    Sample,
    Statistics,
    fingerprint,
)
from surefoot.mocap.skeleton import BY_WIDTH, LONGEST_CLIP, Floats

MOST_FLAWED = 0.25
STATISTICS_TOLERANCE = 0.05


class FlawError(UserError):
    pass


def _array(path: Path) -> Floats:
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


def _read_statistics(folder: Path) -> Statistics:
    mean, std = _array(folder / "Mean.npy"), _array(folder / "Std.npy")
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
        self.statistics = _read_statistics(folder)
        self.skeleton = BY_WIDTH[len(self.statistics.mean)]
        self.flaws: list[str] = []
        self.copies: list[str] = []
        """The flaws that are equal clips in two splits, which are not among `flaws`."""
        self.wrong_statistics: str | None = None
        """Says how `Mean.npy` or `Std.npy` differs from the clips, if one does."""
        self.out_of_range = 0
        """Samples that are too short or too long, as the benchmark's loader leaves them out."""

    def _clip(self, name: str, *, captioned: bool) -> tuple[Floats, list[Annotation]]:
        path, texts = (
            self.folder / "new_joint_vecs" / f"{name}.npy",
            self.folder / "texts" / f"{name}.txt",
        )
        for file in (path, texts) if captioned else (path,):
            if not file.is_file():
                raise FlawError(f"{file} is missing")
        clip = _array(path)
        if clip.shape[1:] != (self.skeleton.width,):
            raise UserError(
                f"{path} has the shape {list(clip.shape)}, and Mean.npy asks for "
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

    def _misfit(self, moments: Moments) -> tuple[float, str]:
        """How far the statistics are from these moments, and a sentence that says so."""
        mean, std = self.statistics.mean, self.statistics.std
        grouped, varies = moments.std_by_group(self.skeleton), moments.std > NO_VARIATION
        off = np.abs(mean - moments.mean) / grouped
        # Std is its group's average in HumanML3D, and each channel's own in some other datasets.
        ratios = min(
            (np.where(varies, own / std, 1) for own in (grouped, moments.std)),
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

    def _check_statistics(self, moments: Mapping[str, Moments]) -> None:
        """Ours come from the training clips, HumanML3D's from all, and others' from two splits."""
        train = moments["train"] + moments.get(UNCAPTIONED, Moments())
        candidates = accumulate([train, moments["val"], moments["test"]])
        distance, sentence = min(map(self._misfit, candidates))
        self.wrong_statistics = sentence if distance > STATISTICS_TOLERANCE else None

    def read(self, frames: BinaryIO) -> dict[str, list[Sample]]:
        """Writes the frames of all sound clips, and returns the samples that lie in them."""
        index: dict[str, list[Sample]] = {}
        seen: dict[str, tuple[str, str]] = {}
        written, moments = 0, defaultdict[str, Moments](Moments)
        for split, names in _read_splits(self.folder).items():
            index[split], flawed = [], 0
            for name in names:
                try:
                    clip, annotations = self._clip(name, captioned=split in SPLITS)
                except FlawError as flaw:
                    self.flaws.append(f"{flaw}; left out")
                    flawed += 1
                    continue
                other, other_split = seen.setdefault(fingerprint(clip), (name, split))
                if other_split != split and {split, other_split} != {"train", UNCAPTIONED}:
                    self.copies.append(
                        f"{name} ({split}.txt) is a copy of {other} ({other_split}.txt)"
                    )
                index[split] += self._samples(name, written, len(clip), annotations)
                frames.write(clip.tobytes())
                written += len(clip)
                moments[split] += Moments.of(clip)
            too_few = split in SPLITS and len(index[split]) < FEWEST_TO_SCORE
            if too_few or flawed > max(2, MOST_FLAWED * len(names)):
                raise UserError(
                    f"{self.folder}/{split}.txt lists {len(names)} clips, which give only "
                    f"{len(index[split])} sound samples of {self.min_frames} to {LONGEST_CLIP} "
                    "frames. "
                    + (f"For example, {self.flaws[-1]}. " if flawed else "")
                    + "Mend the clips, or list others."
                )
        self._check_statistics(moments)
        return index
