"""Measures what the held-out clips of a split share with its training clips."""

import csv
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from surefoot.artifacts import Artifact
from surefoot.captions.annotations import Annotation
from surefoot.mocap.dataset.writing import write_table
from surefoot.mocap.importing.clips import Clip, Imported
from surefoot.mocap.samples import UNCAPTIONED

LEAKS = "leaks.tsv"
HELD_OUT = ("test", "val")
KINDS = ("take", "frames", "copy")
"""A clip shares its take, frames of its take, or frames with another file of that performance."""


def sharing_frames(dataset: Artifact) -> set[str]:
    """Returns the ids of the held-out clips that have frames of a training clip."""
    if LEAKS not in dataset.manifest.checksums:
        return set()
    with dataset.file(LEAKS).open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file, delimiter="\t")
    ids = {name for name, _, kind, _ in rows if kind != "take"}
    return ids | {name.removeprefix("'") for name in ids}  # That guards a spreadsheet.


def _overlap(first: Clip, second: Clip) -> bool:
    ends = (clip.start + clip.frames for clip in (first, second))
    return max(first.start, second.start) < min(ends)


@dataclass(frozen=True)
class Leaks:
    rows: list[tuple[str, str, str, str]]
    """Each row has a held-out clip, its split, one of `KINDS`, and the training clip that shares
    it."""
    figures: dict[str, float]
    """Counts of each held-out split's clips without mirrors, as `test_clips` and `test_take`."""

    @classmethod
    def of(
        cls,
        takes: Sequence[Imported],
        copies: Collection[tuple[str, str]],
        splits: Mapping[str, list[str]],
    ) -> Self:
        trained = {*splits["train"], *splits.get(UNCAPTIONED, [])}
        split_of = {name: split for split in HELD_OUT for name in splits[split]}
        copies_of = defaultdict(set)
        for first, second in copies:
            copies_of[first].add(second)
            copies_of[second].add(first)
        own = [[clip for clip in take.clips if not clip.is_mirror] for take in takes]
        captions = (
            c for clips in own for clip in clips if clip.id in trained for c in clip.captions
        )
        seen = {Annotation.of(caption).tokens for caption in captions}
        rows = []
        counts = Counter({f"{s}_{n}": 0 for s in HELD_OUT for n in ("clips", *KINDS, "caption")})
        for clips in own:
            beside = [clip for clip in clips if clip.id in trained]
            for clip in clips:
                if not (split := split_of.get(clip.id)):
                    continue
                shared = (
                    [other.id for other in beside],
                    [other.id for other in beside if _overlap(clip, other)],
                    sorted(copies_of[clip.id] & trained),
                )
                found = {kind: ids[0] for kind, ids in zip(KINDS, shared, strict=True) if ids}
                rows += [(clip.id, split, kind, other) for kind, other in found.items()]
                counts.update(f"{split}_{name}" for name in ("clips", *found))
                counts[f"{split}_caption"] += any(
                    Annotation.of(caption).tokens in seen for caption in clip.captions
                )
        return cls(rows, dict(counts))

    def write(self, folder: Path) -> None:
        if self.rows:
            write_table(folder / LEAKS, "id split shares with", self.rows)

    def _held_out(self, kind: str) -> str:
        counts = (
            f"{self.figures[f'{split}_{kind}']:.0f} of {self.figures[f'{split}_clips']:.0f} {split}"
            for split in HELD_OUT
        )
        return f"{' and '.join(counts)} clips"

    def notices(self, remedy: str) -> Iterator[str]:
        """Yields a notice for each leak.

        Different takes with one caption are usual, and get none.
        """
        way_out = (
            "The scores leave out the test clips that share frames. The dataset's leaks.tsv lists "
            f"them all, and {remedy}."
        )
        if any(kind == "take" for _, _, kind, _ in self.rows):
            yield (
                f"Your split is kept as it is, but it leaks: {self._held_out('take')} share a take "
                f"with a training clip, and {self._held_out('frames')} share frames. {way_out}"
            )
        if copy := next((row for row in self.rows if row[2] == "copy"), None):
            yield (
                f"Some takes are in the sources twice, such as {copy[0]} and {copy[3]}. So "
                f"{self._held_out('copy')} have frames that are also trained on. {way_out}"
            )
