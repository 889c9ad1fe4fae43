"""Keeps an upgrade on another kind of processor from changing a dataset in its last bits."""

import shutil
from pathlib import Path

import numpy as np

from surefoot.artifacts import Artifact
from surefoot.disk import checksum, files_under
from surefoot.mocap.dataset.preview import PREVIEW
from surefoot.store.soundness import has_checksum

ROUNDING = 1e-4


def _are_close(first: Path, second: Path) -> bool:
    if first.suffix != ".npy":
        return first.name == PREVIEW
    one, other = np.load(first), np.load(second)
    return one.shape == other.shape and bool(np.allclose(one, other, ROUNDING, ROUNDING))


def keep_released_rounding(folder: Path, stored: Path) -> None:
    """Gives the new dataset in `folder` the bytes of an earlier release's under `stored`, if the
    two differ only in rounding. The models that were trained on that one then still hold.
    """
    for earlier in filter(None, map(Artifact.readable, sorted(stored.glob("[!.]*/")))):
        if not earlier.is_of_earlier_release:
            continue
        sums = earlier.manifest.checksums
        if {str(path.relative_to(folder)) for path in files_under(folder)} != sums.keys():
            continue
        differing = [name for name in sums if checksum(folder / name) != sums[name]]
        is_sound = all(has_checksum(earlier.folder / name, sums[name]) for name in differing)
        if is_sound and all(_are_close(earlier.folder / name, folder / name) for name in differing):
            for name in differing:
                shutil.copyfile(earlier.folder / name, folder / name)
            return
