"""Reads and checks the clips and paths that a user passes in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError

from surefoot.animation.travel import Points
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap.body.hierarchy import UnknownJointsError
from surefoot.mocap.body.plausibility import check_root
from surefoot.mocap.features import recover_joints
from surefoot.mocap.importing.capture import features_of, read_capture
from surefoot.mocap.samples import UNIT
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats, Skeleton

FARTHEST_METRES = 10_000
"""Motions are 32-bit floats, as in glTF. Beyond this, those are coarser than a millimetre."""


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except UnknownJointsError as error:
        raise UserError(
            f"{path} cannot be used: {error}. Fill in the lines below, save them as a file, and "
            f"pass it as --joint-map.\n\n{error.template}"
        ) from error
    except UserError as error:
        raise UserError(f"{path} cannot be used: {error}.") from error


def _stored_features(path: Path, skeleton: Skeleton) -> Floats | None:
    if path.suffix.lower() != ".npy":
        return None
    try:
        array = np.load(path).astype(np.float32)
    except (ValueError, EOFError, AttributeError, TypeError) as error:
        raise UserError("it is not a NumPy array of numbers") from error
    if not np.isfinite(array).all():
        raise UserError("it holds values that are not finite")
    return array if array.shape[1:] == (skeleton.width,) else None


def checked[T: BaseModel](kind: type[T], given: Mapping[str, Any]) -> T:
    try:
        return kind(**{k: str(v) if isinstance(v, Path) else v for k, v in given.items()})
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][0]}={first['input']!r}: {first['msg']}.") from error


def _require_length(frames: int, skeleton: Skeleton) -> None:
    if frames < UNIT:
        raise UserError(f"it has {frames} frames at {skeleton.fps:g} fps, and {UNIT} are needed")


def in_metres(joints: Floats) -> Floats:
    """Scales a capture so that its leg has HumanML3D's length, whatever its file's unit."""
    leg = np.linalg.norm(np.diff(joints[0, [2, 5, 8]], axis=0), axis=1).sum()
    return np.asarray(joints * BONE_METRES[list(HUMANML3D.leg)].sum() / leg) if leg else joints


def read_clip(path: Path, settings: CaptureSettings, skeleton: Skeleton) -> Floats:
    """Returns the features that the file holds, or else its upright joints at 20 fps."""
    with naming(path):
        clip = _stored_features(path, skeleton)
        if clip is None and skeleton != HUMANML3D:
            raise UserError(f"this model reads only features, [frames, {skeleton.width}] in .npy")
        if clip is None:
            clip, _, _, file_fps = read_capture(path, settings)
            check_root(clip, 0, file_fps)
        return clip


def as_array(given: ArrayLike, what: str) -> Floats:
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise UserError(f"{what} has rows of different lengths. Give each the same.") from error
    if array.dtype.kind not in "fiu":
        raise UserError(f"{what} is no array of numbers. For a clip, `read` makes one of a file.")
    return array


def _checked_clip(clip: ArrayLike, skeleton: Skeleton) -> Floats:
    array = as_array(clip, "The clip")
    shapes = [(skeleton.width,), *([(22, 3)] if skeleton == HUMANML3D else [])]
    with naming("The clip"):
        if array.shape[1:] not in shapes:
            wanted = " or ".join(f"[frames, {str(list(shape))[1:]}" for shape in shapes)
            raise UserError(f"it is no array of numbers {wanted}. `read` makes one of a file")
        if not np.isfinite(array).all():
            raise UserError("it holds values that are not finite")
        if not len(array):
            raise UserError("it has no frames")
    return array.astype(np.float64 if array.ndim == 3 else np.float32)


def as_features(clip: ArrayLike, skeleton: Skeleton, name: Path | str = "The clip") -> Floats:
    """Returns a clip's features, computed as the dataset's were."""
    array = _checked_clip(clip, skeleton)
    with naming(name):
        _require_length(len(array) - (array.ndim == 3), skeleton)
        return features_of(array) if array.ndim == 3 else array


def as_joints(clip: ArrayLike) -> Floats:
    array = _checked_clip(clip, HUMANML3D)
    return array if array.ndim == 3 else recover_joints(array.astype(np.float64), HUMANML3D)


def checked_path(path: ArrayLike) -> tuple[Points, Floats | None]:
    """Returns a path's points, and their seconds if it has any."""
    rows = as_array(path, "The path").astype(np.float64)
    if rows.shape[1:] not in ((2,), (3,)) or len(rows) < 2 or not np.isfinite(rows).all():
        raise UserError("A path needs two or more rows of x and z, or of x, z and seconds.")
    if (farthest := np.abs(rows[:, :2]).max()) > FARTHEST_METRES:
        raise UserError(
            f"The path lies up to {farthest:,.0f} m from the origin, and the limit is "
            f"{FARTHEST_METRES:,}, as a motion's numbers would be too coarse for a body. Subtract "
            "the first row's x and z from all rows, and place the motion there afterwards."
        )
    seconds = rows[:, 2] if rows.shape[1] == 3 else None
    if seconds is not None and (seconds[0] < 0 or (np.diff(seconds) <= 0).any()):
        raise UserError("A path's seconds count from its start, and must rise from row to row.")
    return rows[:, 1] + 1j * rows[:, 0], seconds
