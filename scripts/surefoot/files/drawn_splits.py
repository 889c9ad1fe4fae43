"""`drawn_splits.json`: the split that each take of a dataset has drawn."""

import re
from pathlib import Path

from surefoot.artifacts import Artifact
from surefoot.disk import read_json, write_json
from surefoot.errors import UserError
from surefoot.files.splits import SPLITS

DRAWN = "drawn_splits.json"
FORMAT_VERSION = 1


def write_splits(path: Path, splits: dict[str, str]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "takes": dict(sorted(splits.items()))})


def read_splits(path: Path) -> dict[str, str]:
    match read_json(path):
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise UserError(f"{path} is of a later surefoot. Upgrade this one.")
        case {"takes": dict(takes)}:
            splits = {take: SPLITS.get(str(name).strip().lower()) for take, name in takes.items()}
        case _:
            raise UserError(f"{path} has no `takes` with their splits. Name a dataset's {DRAWN}.")
    if wrong := [take for take, split in splits.items() if not split]:
        raise UserError(
            f"{path}: {wrong[0]!r} has {takes[wrong[0]]!r}, which is not a split. Write train, val "
            "or test."
        )
    return {take: str(split) for take, split in splits.items()}


def splits_of(dataset: Artifact) -> dict[str, str]:
    if DRAWN in dataset.manifest.checksums:
        return read_splits(dataset.file(DRAWN))
    # Release 0.1.0 wrote only the lists of clips, whose ids are those of takes or of their pieces.
    return {
        take: split
        for split in ("train", "val", "test")
        for clip in dataset.file(f"{split}.txt").read_text(encoding="utf-8").splitlines()
        for take in (clip, re.sub(r"_p\d+$", "", clip))
    }
