"""Reads a capture of any format. Each module of `CAPTURE_READERS` has `read(path, settings)`.

It returns a `Recording`, or raises `UserError` with the reason; the caller knows the file.
"""

import importlib
from pathlib import Path
from typing import NamedTuple

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.files.paths import CAPTURE_READERS
from surefoot.files.scenes import C3D_ADVICE, file_and_animation
from surefoot.mocap.body.hierarchy import Hierarchy


class Recording(NamedTuple):
    joints: Floats
    """The joint positions, [frames, 22, 3], in the file's own units and axes."""
    fps: float
    rig: str = ""
    """A name for the skeleton, which is equal for files with the same joints."""
    rest_pose: Floats | None = None
    tree: Hierarchy | None = None
    up: str | None = None
    """The axis that points up, if the format settles it."""
    joints_are_certain: bool = False
    """Whether the format settles which joint is which, and that its axes are right-handed."""
    may_be_stylised: bool = False
    """Whether it is a character's, whose proportions need not be a person's."""


def read_recording(path: Path, settings: CaptureSettings) -> Recording:
    """A reader is imported where its format is met, as it may need a library of its own."""
    suffix = file_and_animation(path)[0].suffix.lower()
    if suffix == ".c3d":
        raise UserError(C3D_ADVICE)
    if not (reader := CAPTURE_READERS.get(suffix)):
        raise UserError(f"its name ends in none of {', '.join(CAPTURE_READERS)}")
    recording: Recording = importlib.import_module(f"{__package__}.{reader}").read(path, settings)
    return recording
