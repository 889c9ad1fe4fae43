"""A take as SMPL parameters in an `.npz` file, under AMASS's keys or those of the smplx library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.files.body_models import BODY_JOINTS, SMPLX_JOINTS, gender_in
from surefoot.files.npz import opened_zip
from surefoot.mocap.formats.bvh.parser import FRAME_RATES, LARGEST_VALUE
from surefoot.mocap.formats.smpl.body_model import (
    BETAS,
    BodyModel,
    numbers,
    posed_joints,
    read_arrays,
)

POSES = (("poses",), ("root_orient", "pose_body"), ("global_orient", "body_pose"))
"""The ways in which a file may hold the rotations, with the root's first."""
TRANSLATIONS, RATES = ("trans", "transl"), ("mocap_framerate", "mocap_frame_rate", "fps")
ONLY_IN_AMASS, ONLY_IN_SMPLX = {"dmpls", "surface_model_type"}, {"pose_jaw", "jaw_pose"}


def _by_frame(arrays: dict[str, NDArray[Any]], name: str, used: int = 3 * BODY_JOINTS) -> Floats:
    """Returns an array as [frames, any]. Only its first `used` columns have to be finite."""
    values = numbers(arrays, name)
    if values.ndim < 2 or not values.size:
        raise UserError(f"its `{name}` has the shape {list(values.shape)}, with no row a frame")
    values = values.reshape(len(values), -1)
    if not (sound := (np.abs(values[:, :used]) < LARGEST_VALUE).all(1)).all():
        raise UserError(f"its `{name}` is not finite in frame {sound.argmin()}")
    return values


def _betas(arrays: dict[str, NDArray[Any]]) -> Floats:
    """Returns the shape parameters. Some programs repeat them for each frame."""
    if "betas" not in arrays or not arrays["betas"].size:
        return np.zeros(0)
    by_frame = _by_frame({"betas": np.atleast_2d(arrays["betas"])}, "betas", BETAS)
    return np.asarray(by_frame.mean(0))


def _rate(arrays: dict[str, NDArray[Any]]) -> float | None:
    for name in filter(arrays.__contains__, RATES):
        rate = numbers(arrays, name)
        if rate.size != 1 or not FRAME_RATES[0] <= rate.item() <= FRAME_RATES[1]:
            raise UserError(f"its `{name}` is no rate of {FRAME_RATES[0]} to {FRAME_RATES[1]} fps")
        return float(rate.item())
    return None


@dataclass(frozen=True)
class SmplTake:
    poses: Floats
    """The joints' rotations, [frames, 22, 3], as axis-angle."""
    translation: Floats
    betas: Floats
    gender: str
    fps: float | None
    is_smplx: bool
    is_from_amass: bool
    """Whether AMASS wrote the file. Its files have Z up, and others with its keys may not."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises `UserError` with the reason; the caller knows the file."""
        with opened_zip(path) as archive:
            keys = {name.removesuffix(".npy") for name in archive.namelist()}
        rotations = next(filter(keys.issuperset, POSES), None)
        moved = next(filter(keys.__contains__, TRANSLATIONS), None)
        if not (rotations and moved):
            raise UserError("it holds no motion, which is SMPL's `poses` with `trans`")
        arrays = read_arrays(path, *rotations, moved, *RATES, "betas", "gender")
        *parts, translation = (_by_frame(arrays, name) for name in (*rotations, moved))
        width, rows = sum(part.shape[1] for part in parts), {len(part) for part in parts}
        if {(count, 3) for count in rows} != {translation.shape} or width not in range(
            3 * BODY_JOINTS, 3 * SMPLX_JOINTS + 1, 3
        ):
            shapes = ", ".join(f"`{n}` {list(arrays[n].shape)}" for n in (*rotations, moved))
            raise UserError(
                f"it has {shapes}, where each frame needs a translation, and axis-angle rotations "
                f"of {BODY_JOINTS} to {SMPLX_JOINTS} joints"
            )
        return cls(
            np.concatenate(parts, 1)[:, : 3 * BODY_JOINTS].reshape(-1, BODY_JOINTS, 3),
            translation,
            _betas(arrays),
            gender_in(str(arrays.get("gender", ""))),
            _rate(arrays),
            is_smplx=width == 3 * SMPLX_JOINTS or bool(keys & ONLY_IN_SMPLX),
            is_from_amass=bool(keys & ONLY_IN_AMASS),
        )

    def joints(self, model: BodyModel, every: int = 1) -> Floats:
        """Returns the joint positions, [frames, 22, 3], in the file's own axes."""
        rest = model.rest_joints(self.betas)
        return posed_joints(rest, self.poses[::every], self.translation[::every])
