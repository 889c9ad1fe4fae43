"""Writes imported clips in HumanML3D's layout, with tables of what became of the others."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from surefoot.captions.annotations import Annotation
from surefoot.mocap.features import recover_joints, statistics
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.samples import SPLITS, UNCAPTIONED, Statistics
from surefoot.mocap.skeleton import HUMANML3D, Floats

FAR_OUT = 20  # standard deviations
GROUPS = (
    *("the root's turning speed", "the root's velocity", "the root's height"),
    *("a joint's position", "a joint's rotation", "a joint's velocity", "a foot's contact"),
)
type Row = tuple[str | float, ...]


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(lines), encoding="utf-8")


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a file's name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def write_table(path: Path, header: str, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(header.split())
        writer.writerows([_as_text(str(cell)) for cell in row] for row in rows)


def write_clips(clips: Mapping[str, Floats], folder: Path) -> None:
    # The animations of one file have ids such as `hero/Run`.
    for within in {"", *(name.rpartition("/")[0] for name in clips)}:
        for kind in ("new_joint_vecs", "new_joints", "texts"):
            (folder / kind / within).mkdir(parents=True, exist_ok=True)
    for name, clip in clips.items():
        np.save(folder / "new_joint_vecs" / f"{name}.npy", clip)
        np.save(folder / "new_joints" / f"{name}.npy", recover_joints(clip, HUMANML3D))


def write_lists(splits: Mapping[str, list[str]], folder: Path) -> None:
    """Writes each split's list of clips, in its order."""
    captioned = sorted(name for split in SPLITS for name in splits[split])
    lists = {**splits, "train_val": sorted(splits["train"] + splits["val"]), "all": captioned}
    for name, ids in lists.items():
        _write_lines(folder / f"{name}.txt", (f"{clip}\n" for clip in ids))


def write_rejected(takes: Sequence[Imported], folder: Path) -> None:
    write_table(folder / "rejected.tsv", "id reason", (r for take in takes for r in take.rejected))


def write_dataset(
    takes: Sequence[Imported],
    clips: Mapping[str, Floats],
    splits: Mapping[str, list[str]],
    folder: Path,
) -> Statistics:
    write_clips(clips, folder)
    for clip in (clip for take in takes for clip in take.clips):
        if lines := [Annotation.of(caption).line() for caption in clip.captions]:
            _write_lines(folder / "texts" / f"{clip.id}.txt", lines)
    write_lists(splits, folder)
    trained_on = (clips[name] for name in splits["train"] + splits.get(UNCAPTIONED, []))
    found = Statistics(*statistics(trained_on, HUMANML3D))
    found.save(folder)
    write_rejected(takes, folder)
    return found


def outliers(
    takes: Sequence[Imported], clips: Mapping[str, Floats], found: Statistics
) -> Iterator[Row]:
    """Yields a row of `outliers.tsv` for each frame with a value beyond `FAR_OUT`."""
    ends = [group.stop for group in HUMANML3D.groups]
    for take in takes:
        for clip in take.clips:
            distances = np.abs(found.normalise(clips[clip.id]))
            for frame in map(int, np.flatnonzero(distances.max(1) > FAR_OUT)):
                feature = GROUPS[np.searchsorted(ends, distances[frame].argmax(), "right")]
                seconds = (clip.start + frame) / HUMANML3D.fps
                yield clip.id, frame, take.id, seconds, feature, round(distances[frame].max())
