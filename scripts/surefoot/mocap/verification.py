"""Reads every clip and caption of a folder in HumanML3D's layout, whoever wrote it.

What makes a dataset unusable raises. What the published datasets have too (a clip with NaN, a
missing file, equal clips in two splits) is a flaw: it is named, and the run goes on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from surefoot.errors import UserError
from surefoot.mocap.captions import Annotation
from surefoot.mocap.samples import FEWEST_TO_SCORE, SPLITS, Sample, Statistics, fingerprint
from surefoot.mocap.skeleton import BY_WIDTH, LONGEST_CLIP, Floats

MOST_FLAWED = 0.25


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
    splits = {split: [name for _, name in _lines(folder / f"{split}.txt")] for split in SPLITS}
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
        self.out_of_range = 0
        """Samples that are too short or too long, as the benchmark's loader leaves them out."""

    def _clip(self, name: str) -> tuple[Floats, list[Annotation]]:
        path, texts = (
            self.folder / "new_joint_vecs" / f"{name}.npy",
            self.folder / "texts" / f"{name}.txt",
        )
        for file in (path, texts):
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
        spans = [(0, length, whole)] if whole else []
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

    def _check_statistics(self, total: Floats, squares: Floats, frames: int) -> None:
        """Given sums of the normalised features, which should be centred and of unit spread."""
        centre = total / frames
        spread = np.sqrt(np.maximum(squares / frames - centre**2, 0))
        if (off := np.abs(centre)).max() > 2:
            self.flaws.append(
                f"{self.folder}/Mean.npy does not describe these clips: channel {off.argmax()} is "
                f"{off.max():.1f} times Std away from their mean"
            )
        for group in self.skeleton.groups:
            if (ratio := spread[group].mean()) > 1e-4 and not 1 / 4 < ratio < 4:
                self.flaws.append(
                    f"{self.folder}/Std.npy does not describe these clips: channels {group.start} "
                    f"to {group.stop - 1} vary {ratio:.2g} times as much"
                )
                return

    def read(self, frames: BinaryIO) -> dict[str, list[Sample]]:
        """Writes the frames of all sound clips, and returns the samples that lie in them."""
        index: dict[str, list[Sample]] = {}
        seen: dict[str, tuple[str, str]] = {}
        written, total, squares = 0, np.zeros(self.skeleton.width), np.zeros(self.skeleton.width)
        for split, names in _read_splits(self.folder).items():
            index[split], flawed = [], 0
            for name in names:
                try:
                    clip, annotations = self._clip(name)
                except FlawError as flaw:
                    self.flaws.append(f"{flaw}; left out")
                    flawed += 1
                    continue
                other, other_split = seen.setdefault(fingerprint(clip), (name, split))
                if other_split != split:
                    self.flaws.append(
                        f"{name} ({split}.txt) is a copy of {other} ({other_split}.txt)"
                    )
                index[split] += self._samples(name, written, len(clip), annotations)
                frames.write(clip.tobytes())
                written += len(clip)
                normal = self.statistics.normalise(clip).astype(np.float64)
                total, squares = total + normal.sum(0), squares + (normal**2).sum(0)
            if flawed > max(2, MOST_FLAWED * len(names)) or len(index[split]) < FEWEST_TO_SCORE:
                raise UserError(
                    f"{self.folder}/{split}.txt lists {len(names)} clips, which give only "
                    f"{len(index[split])} sound samples of {self.min_frames} to {LONGEST_CLIP} "
                    "frames. "
                    + (f"For example, {self.flaws[-1]}. " if flawed else "")
                    + "Mend the clips, or list others."
                )
        self._check_statistics(total, squares, written)
        return index
