"""A glTF node's translation, rotation and scale, at rest and as an animation sets them."""

from typing import NamedTuple, Self

import numpy as np
import scipy  # It loads `interpolate`, which few commands need, on first use.
from scipy.spatial.transform import Rotation, Slerp

from surefoot.disk.arrays import Floats
from surefoot.mocap.formats.gltf.document import Json

UNMOVED = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


class Transform(NamedTuple):
    """A node's transform. Each part has a row for every frame, or one for all."""

    translation: Floats
    rotation: Floats
    """Quaternions, with the scalar last."""
    scale: Floats

    @classmethod
    def of_matrix(cls, matrix: Floats) -> Self:
        scale = np.linalg.norm(matrix[:3, :3], axis=0)
        scale[0] *= np.sign(np.linalg.det(matrix[:3, :3]))
        turn = matrix[:3, :3] / scale if scale.all() else np.eye(3)
        return cls(matrix[None, :3, 3], Rotation.from_matrix(turn[None]).as_quat(), scale[None])

    @classmethod
    def of_node(cls, node: Json) -> Self:
        if "matrix" in node:
            return cls.of_matrix(np.array(node["matrix"], float).reshape(4, 4).T)
        parts = (
            np.array(node.get(p, usual), float).reshape(1, len(usual))
            for p, usual in UNMOVED.items()
        )
        return cls(*parts)

    def at(self, frame: int) -> Self:
        return type(self)(*(part[[min(frame, len(part) - 1)]] for part in self))

    def write_into(self, node: Json) -> None:
        node.pop("matrix", None)
        node.update(zip(UNMOVED, (part[0].tolist() for part in self), strict=True))

    def as_matrices(self) -> Floats:
        matrices = np.tile(np.eye(4), (max(map(len, self)), 1, 1))
        matrices[:, :3, :3] = Rotation.from_quat(self.rotation).as_matrix() * self.scale[:, None]
        matrices[:, :3, 3] = self.translation
        return matrices


type Pose = dict[int, Transform]
"""Nodes' transforms, each from its parent."""


def sampled(keys: Floats, values: Floats, interpolation: str, times: Floats) -> Floats:
    """Returns a channel's values at `times`. Before and after its keys, it holds still."""
    is_cubic = interpolation == "CUBICSPLINE"
    # Some exporters repeat a key's time.
    rising = np.append(np.diff(keys) > 0, True)
    keys, values = keys[rising], values.reshape(len(rising), 1 + 2 * is_cubic, -1)[rising]
    points, times = values[:, int(is_cubic)], times.clip(keys[0], keys[-1])
    if len(keys) == 1 or (not is_cubic and (points == points[0]).all()):
        return np.asarray(points[:1])
    if interpolation == "STEP":
        return np.asarray(points[np.searchsorted(keys, times + 1e-5) - 1])
    if is_cubic:
        thirds, start, end = np.diff(keys)[:, None] / 3, points[:-1], points[1:]
        controls = start, start + thirds * values[:-1, 2], end - thirds * values[1:, 0], end
        return np.asarray(scipy.interpolate.BPoly(np.stack(controls), keys)(times))
    if points.shape[1] == len(UNMOVED["rotation"]):
        return np.asarray(Slerp(keys, Rotation.from_quat(points))(times).as_quat())
    return np.asarray(scipy.interpolate.make_interp_spline(keys, points, 1)(times))
