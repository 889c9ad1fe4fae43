"""Splits imported takes, and writes them in HumanML3D's layout."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from surefoot.artifacts.files import digest_of
from surefoot.config.motion import DatasetSettings
from surefoot.errors import UserError
from surefoot.mocap.captions import Annotation
from surefoot.mocap.features import recover_joints, statistics
from surefoot.mocap.importing import Imported
from surefoot.mocap.samples import FEWEST_TO_SCORE
from surefoot.mocap.skeleton import HUMANML3D, Floats


def split_takes(
    takes: Sequence[Imported], fingerprints: Mapping[str, str], settings: DatasetSettings
) -> dict[str, list[str]]:
    """Clip ids by split. Pieces, mirrors and takes that share a clip stay together."""
    kept = {take.id: take for take in takes if take.clips}
    related, owner = DisjointSet(kept), dict[str, str]()
    for take in kept.values():
        for clip in take.clips:
            related.merge(take.id, owner.setdefault(fingerprints[clip.id], take.id))
    groups = sorted(related.subsets(), key=lambda group: digest_of([settings.seed, min(group)]))
    test, val = (
        max(FEWEST_TO_SCORE, round(share * len(groups)))
        for share in (settings.test_share, settings.val_share)
    )
    if len(groups) < test + val + FEWEST_TO_SCORE:
        reasons = [f"{name}: {why}" for take in takes for name, why in take.rejected]
        raise UserError(
            f"The sources give {len(groups)} usable, distinct takes, and three splits need "
            f"{test + val + FEWEST_TO_SCORE}. Add captures."
            + (f" {len(reasons)} were rejected, such as {reasons[0]}." if reasons else "")
        )
    splits: dict[str, list[str]] = defaultdict(list)
    for place, group in enumerate(groups):
        split = "test" if place < test else "val" if place < test + val else "train"
        splits[split] += [clip.id for take in group for clip in kept[take].clips]
    return {split: sorted(splits[split]) for split in ("train", "val", "test")}


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(lines), encoding="utf-8")


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a file's name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def write_dataset(
    takes: Sequence[Imported],
    clips: Mapping[str, Floats],
    splits: Mapping[str, list[str]],
    folder: Path,
) -> None:
    for name in ("new_joint_vecs", "new_joints", "texts"):
        (folder / name).mkdir()
    for clip in (clip for take in takes for clip in take.clips):
        np.save(folder / "new_joint_vecs" / f"{clip.id}.npy", clips[clip.id])
        np.save(folder / "new_joints" / f"{clip.id}.npy", recover_joints(clips[clip.id], HUMANML3D))
        lines = (Annotation.of(caption).line() for caption in clip.captions)
        _write_lines(folder / "texts" / f"{clip.id}.txt", lines)
    lists = {**splits, "train_val": splits["train"] + splits["val"], "all": list(clips)}
    for name, ids in lists.items():
        _write_lines(folder / f"{name}.txt", (f"{clip}\n" for clip in sorted(ids)))
    mean, std = statistics((clips[name] for name in splits["train"]), HUMANML3D)
    np.save(folder / "Mean.npy", mean)
    np.save(folder / "Std.npy", std)
    with (folder / "rejected.tsv").open("w", encoding="utf-8", newline="") as file:
        rows = [(_as_text(name), _as_text(why)) for take in takes for name, why in take.rejected]
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([("id", "reason"), *rows])
