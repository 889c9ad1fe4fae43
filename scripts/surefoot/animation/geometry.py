"""Rotations as [..., 3, 3] matrices, from vectors [..., 3]."""

import numpy as np
from scipy.spatial.transform import Rotation

from surefoot.disk.arrays import Floats


def length(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=-1, keepdims=True))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(length(vectors), 1e-12))


def square_to(vectors: Floats, axis: Floats) -> Floats:
    return np.asarray(vectors - np.vecdot(vectors, axis)[..., None] * axis)


def frame(first: Floats, second: Floats) -> Floats:
    """Returns the basis of `first`, the part of `second` square to it, and their cross product."""
    x = unit(first)
    y = unit(square_to(second, x))
    return np.stack([x, y, np.cross(x, y)], -1)


def swing(start: Floats, end: Floats) -> Floats:
    """Returns the shortest turn from one direction to another."""
    start, end = unit(start), unit(end)
    halfway = np.concatenate(
        [np.cross(start, end), 1 + 1e-9 + np.vecdot(start, end)[..., None]], -1
    )
    return np.asarray(Rotation.from_quat(halfway).as_matrix())


def between(start: Floats, end: Floats, share: float | Floats) -> Floats:
    rest = Rotation.from_matrix(end @ start.mT).as_rotvec()
    return np.asarray(Rotation.from_rotvec(share * rest).as_matrix() @ start)


def steady_angles(turns: Floats, order: str) -> Floats:
    """Returns Euler angles [T, 3] in degrees.

    Of equivalent angles, each frame takes those nearest to the frame before.
    """
    rotations = Rotation.from_matrix(turns, assume_valid=True)  # Its check is slow.
    angles = rotations.as_euler(order, degrees=True, suppress_warnings=True)
    unwrapped = np.unwrap(angles, period=360, axis=0)
    if (np.abs(np.diff(unwrapped, axis=0)).sum(1) < 180).all():  # No other spelling is nearer.
        return np.asarray(unwrapped)
    for place in range(1, len(angles)):
        spellings = np.stack([angles[place], 180 + angles[place] * (1, -1, 1)])
        steps = (spellings - angles[place - 1] + 180) % 360 - 180
        angles[place] = angles[place - 1] + steps[np.abs(steps).sum(1).argmin()]
    return np.asarray(angles)
