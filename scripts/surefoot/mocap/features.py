"""Joint positions to HumanML3D's features, and back.

Published data and evaluators depend on the original's quirks, so they are kept: the reversed hip
term, arms that start from the root's rotation, no rotation in frame 0, and a yaw rate whose sign
is wrong in the frame where the heading passes 180 degrees.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from surefoot.errors import UserError
from surefoot.mocap.skeleton import MIRRORED, Floats, Skeleton

HEADING_SMOOTHING = 20  # frames
NO_VARIATION = 1e-6


def _turn(vectors: Any, angle: Any, xp: ModuleType = np) -> Any:
    """Rotates [..., 3] about the vertical."""
    cos, sin = xp.cos(angle), xp.sin(angle)
    x, y, z = (vectors[..., axis] for axis in range(3))
    return xp.stack([cos * x + sin * z, y, cos * z - sin * x], -1)


def _unit(vectors: Floats, faults: Sequence[str]) -> Floats:
    """Normalises [T, N, any]. `faults` says for each of the N what it means to have no length."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if not (lengths > 1e-9).all():
        frame, which, _ = np.argwhere(~(lengths > 1e-9))[0]
        raise UserError(f"{faults[which]} in frame {frame}")
    return np.asarray(vectors / lengths)


def _directions(joints: Floats, skeleton: Skeleton) -> Floats:
    """Returns the bones' unit vectors, [T, bones, 3]."""
    parents, children = np.transpose(skeleton.bones)
    faults = [f"joints {parent} and {child} coincide" for parent, child in skeleton.bones]
    return _unit(joints[:, children] - joints[:, parents], faults)


def _turn_to_front(across: Floats) -> Floats:
    """Returns the angle that takes the direction ahead, Y x across, to +Z."""
    return np.asarray(np.arctan2(-across[..., 2], -across[..., 0]))


def mirror(joints: Floats) -> Floats:
    return joints[:, MIRRORED] * (-1, 1, 1)


def retarget(joints: Floats, skeleton: Skeleton, bone_lengths: Floats) -> Floats:
    """Keeps each bone's direction, and scales the root's path by the legs: units do not matter."""
    directions = _directions(joints, skeleton)
    leg = [(parent, child) for parent, child in skeleton.bones if child in skeleton.leg]
    own_leg = sum(np.linalg.norm(joints[0, child] - joints[0, parent]) for parent, child in leg)
    result = joints * (bone_lengths[list(skeleton.leg)].sum() / own_leg)
    for bone, (parent, child) in enumerate(skeleton.bones):
        result[:, child] = result[:, parent] + directions[:, bone] * bone_lengths[child]
    return np.asarray(result)


def canonical(joints: Floats, skeleton: Skeleton, floor: float | None = None) -> Floats:
    """Puts the body on the floor (by default its lowest point), at the origin, and facing +Z."""
    floor = float(joints[..., 1].min()) if floor is None else floor
    joints = joints - (joints[0, 0, 0], floor, joints[0, 0, 2])
    a, b, c, d = joints[0, list(skeleton.facing)]
    return np.asarray(_turn(joints, _turn_to_front(a - b + c - d)))


def _local_rotations(joints: Floats, heading: Floats, skeleton: Skeleton) -> Floats:
    """Returns local rotations [T, J - 1, 6], as the first two columns of each matrix."""
    children = [child for _, child in skeleton.bones]
    bones, rest = _directions(joints, skeleton), skeleton.rest_directions[children]
    arcs = np.concatenate([np.cross(rest, bones), 1 + (bones * rest).sum(2, keepdims=True)], 2)
    faults = [f"the bone of joint {n} points exactly against its rest direction" for n in children]
    turns = np.empty((len(joints), skeleton.joints, 3, 3))
    turns[:, 0] = Rotation.from_rotvec(heading[:, None] * (0, 1, 0)).as_matrix()
    own = Rotation.from_quat(_unit(arcs, faults).reshape(-1, 4)).as_matrix()
    turns[:, children] = own.reshape(len(joints), -1, 3, 3)
    above = np.zeros(skeleton.joints, int)  # Each chain starts from the root's turn.
    for chain in skeleton.chains:
        above[list(chain[2:])] = chain[1:-1]
    return (turns[:, 1:].mT[:, :, :2] @ turns[:, above[1:]]).reshape(len(joints), -1, 6)


def heading_of(joints: Floats, skeleton: Skeleton, smoothing: float) -> Floats:
    """Returns the angle that turns the body to the front, smoothed over that many frames."""
    a, b, c, d = (joints[:, joint] for joint in skeleton.facing)
    across = _unit((b - a + c - d)[:, None], ["the hips and shoulders give no heading"])[:, 0]
    return _turn_to_front(gaussian_filter1d(across, smoothing, axis=0, mode="nearest"))


def root_and_positions(joints: Floats, heading: Floats) -> Floats:
    """Returns the first four groups of features, which are all that `recover_joints` reads."""
    root = joints[:-1, 0]
    local = joints[:-1, 1:] - root[:, None] * (1, 0, 1)
    groups = [
        np.arcsin(np.sin(np.diff(heading) / 2)),
        _turn(np.diff(joints[:, 0], axis=0), heading[1:])[:, ::2],
        root[:, 1],
        _turn(local, heading[:-1, None]),
    ]
    return np.concatenate([group.reshape(len(root), -1) for group in groups], 1)


def extract(joints: Floats, skeleton: Skeleton) -> Floats:
    """Turns canonical joints [T, J, 3] into features [T - 1, F]."""
    heading, steps = heading_of(joints, skeleton, HEADING_SMOOTHING), np.diff(joints, axis=0)
    heading[0] = 0
    groups = [
        root_and_positions(joints, heading),
        _local_rotations(joints, heading, skeleton)[:-1],
        _turn(steps, heading[:-1, None]),
        (steps[:, list(skeleton.contacts)] ** 2).sum(-1) < skeleton.contact_threshold,
    ]
    return np.concatenate([group.reshape(len(steps), -1) for group in groups], 1).astype(np.float32)


def recover_joints[Array: Any](features: Array, skeleton: Skeleton, xp: ModuleType = np) -> Array:
    """Turns features [..., T, F] into joints [..., T, J, 3]. With `xp=torch` it has gradients."""
    before = xp.concatenate([xp.zeros_like(features[..., :1, :3]), features[..., :-1, :3]], -2)
    back = -2 * xp.cumsum(before[..., 0], -1)
    flat = xp.zeros_like(back)
    path = xp.cumsum(_turn(xp.stack([before[..., 1], flat, before[..., 2]], -1), back, xp), -2)
    root = xp.stack([flat, features[..., 3], flat], -1)[..., None, :]
    others = features[..., skeleton.positions].reshape(*features.shape[:-1], -1, 3)
    around_path = xp.concatenate([root, _turn(others, back[..., None], xp)], -2)
    joints: Array = around_path + path[..., None, :]
    return joints


def frozen(clip: Floats) -> Floats:
    return np.broadcast_to(clip.mean(0), clip.shape)


def played_backwards(clip: Floats, skeleton: Skeleton) -> Floats:
    yaw, root, _, _, _, velocities, _ = skeleton.groups
    backwards = clip[::-1].copy()
    for rates in (yaw, root, velocities):
        backwards[:, rates] *= -1
    return backwards


@dataclass
class Moments:
    """The sums from which the statistics of some clips follow."""

    count: int = 0
    total: Floats | float = 0.0
    squares: Floats | float = 0.0

    @classmethod
    def of(cls, clip: Floats) -> "Moments":
        squares = np.square(clip, dtype=np.float64).sum(0)
        return cls(len(clip), clip.sum(0, dtype=np.float64), squares)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> Floats:
        return np.asarray(self.total / self.count)

    @property
    def std(self) -> Floats:
        return np.asarray(np.sqrt(np.maximum(self.squares / self.count - self.mean**2, 0)))

    def std_by_group(self, skeleton: Skeleton) -> Floats:
        """Returns each channel's group's mean standard deviation.

        A group that never varies, such as the contacts of clips that all stand, gets 1.
        """
        std = self.std
        for group in skeleton.groups:
            std[group] = std[group].mean() if std[group].mean() > NO_VARIATION else 1
        return std


def statistics(clips: Iterable[Floats], skeleton: Skeleton) -> tuple[Floats, Floats]:
    """Returns each channel's mean, and its group's average standard deviation."""
    moments = sum(map(Moments.of, clips), Moments())
    return moments.mean.astype(np.float32), moments.std_by_group(skeleton).astype(np.float32)
