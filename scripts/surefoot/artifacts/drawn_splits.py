"""The split that each take has drawn, which one dataset of a study hands on to the next."""

import re
from pathlib import Path

from surefoot.artifacts.files import read_json, write_json
from surefoot.artifacts.manifest import Artifact
from surefoot.errors import UserError

DRAWN = "drawn_splits.json"
EARLIER_SPLITS = "earlier_splits"
"""The entry of a dataset's recipe that holds the digest of the splits which it must keep."""
PINNED = "store/splits"
"""The folder under `results` in which those splits lie, named by that digest."""
FORMAT_VERSION = 1


def write_splits(path: Path, splits: dict[str, str]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "takes": dict(sorted(splits.items()))})


def read_splits(path: Path) -> dict[str, str]:
    record = read_json(path)
    if record["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path} is of a later surefoot. Upgrade this one.")
    return dict(record["takes"])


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
