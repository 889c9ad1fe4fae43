"""The SMPL family of body models, as far as they move the body's first 22 joints.

SMPL, SMPL+H and SMPL-X share these joints. Their vertices, pose blend shapes and DMPL's soft
tissue move none of them.
"""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.files.body_models import ARRAYS, BODY_JOINTS
from surefoot.files.npz import opened_zip, shapes_in

PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
BETAS = 10  # AMASS has 16, and HumanML3D reads the first ten.
MOST_BYTES = 2**30


def read_arrays(path: Path, *names: str) -> dict[str, NDArray[Any]]:
    """Reads the named arrays that an `.npz` file has. Nothing is unpickled, so no code can run."""
    arrays = {}
    with opened_zip(path) as archive:
        for name, shape in shapes_in(archive, *names).items():
            if max(8 * math.prod(shape), archive.getinfo(f"{name}.npy").file_size) > MOST_BYTES:
                raise UserError(f"its `{name}` has the shape {list(shape)}, which is over 1 GiB")
            try:
                with archive.open(f"{name}.npy") as member:
                    arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
            except ValueError as error:
                raise UserError(
                    f"its `{name}` is cut short, or is a pickle, which could run code and is not "
                    "read. Save it as a plain array"
                ) from error
    return arrays


def numbers(arrays: dict[str, NDArray[Any]], name: str) -> Floats:
    if arrays[name].dtype.kind not in "fiu":
        raise UserError(f"its `{name}` holds no numbers")
    return arrays[name].astype(np.float64)


@dataclass(frozen=True)
class BodyModel:
    template: Floats
    """[22, 3]: the joints of the mean body at rest, in metres. Y is up, and it faces +Z."""
    shape_directions: Floats
    """[22, 3, betas]: how each shape parameter moves them."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            arrays = read_arrays(path, *ARRAYS)
            vertices, directions, regressor, tree = (numbers(arrays, name) for name in ARRAYS)
            count = vertices.size // 3
            found = vertices.shape, directions.shape[:-1], regressor.shape[1:], tree.shape[:-1]
            if found != ((count, 3), (count, 3), (count,), (2,)) or len(regressor) < BODY_JOINTS:
                raise UserError(f"the shapes of its {', '.join(ARRAYS)} do not fit each other")
            if tuple(tree[0, 1:BODY_JOINTS]) != PARENTS[1:]:
                raise UserError("its `kintree_table` is not SMPL's")
        except UserError as error:
            raise UserError(f"the body model {path} cannot be used: {error}") from error
        regressor = regressor[:BODY_JOINTS]
        return cls(regressor @ vertices, np.tensordot(regressor, directions[..., :BETAS], 1))

    def rest_joints(self, betas: Floats) -> Floats:
        """Returns the joints at rest, [22, 3]. Shape parameters that are not given are 0."""
        used = min(len(betas), self.shape_directions.shape[2])
        return np.asarray(self.template + self.shape_directions[..., :used] @ betas[:used])


@cache
def _model_at(path: Path, modified: int) -> BodyModel:
    return BodyModel.read(path)


def body_model(path: Path) -> BodyModel:
    """Reads each model once, however many takes use it."""
    return _model_at(path, path.stat().st_mtime_ns)


def posed_joints(rest: Floats, poses: Floats, translation: Floats) -> Floats:
    """Returns joints [T, 22, 3] for axis-angle `poses`. The root turns about its own joint."""
    turns = Rotation.from_rotvec(poses.reshape(-1, 3)).as_matrix().reshape(*poses.shape, 3)
    joints = np.empty(poses.shape)
    joints[:, 0] = rest[0] + translation
    for joint, parent in enumerate(PARENTS[1:], 1):
        joints[:, joint] = joints[:, parent] + turns[:, parent] @ (rest[joint] - rest[parent])
        turns[:, joint] = turns[:, parent] @ turns[:, joint]
    return joints
