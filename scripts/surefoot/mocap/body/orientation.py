"""Which way is up in a take, how tall its body is, and whether its axes are left-handed."""

import numpy as np
from numpy.typing import NDArray

from surefoot.disk.arrays import Floats

# Rotations that take each axis to +Y. None mirrors, so left stays left.
TO_Y_UP = {
    "y": ([0, 1, 2], (1, 1, 1)),
    "z": ([1, 2, 0], (1, 1, 1)),
    "x": ([2, 0, 1], (1, 1, 1)),
    "-y": ([0, 1, 2], (-1, -1, 1)),
    "-z": ([1, 2, 0], (-1, -1, 1)),
    "-x": ([2, 0, 1], (-1, -1, 1)),
}
USUAL = {"y": 0.75, "z": 0.6}
FLOOR = -0.06, 0.12  # where the lowest joint lies, in statures
STATURE_OVER_JOINTS = 1.15  # The head's joint and the ankles lie within the body.
PLANTED = 0.025  # How far the lowest joint of someone who stands rises and falls, in statures.
FLAT_FOOT = 0.65  # The sine of the steepest slope from ankle to toe of a foot on the floor.
CLEARLY_AHEAD = 0.3
STANDS_STRAIGHT = 0.8
PAST_STRAIGHT = 0.2  # The sine of the angle by which a knee may bend the wrong way.


def turned_up(joints: Floats, up: str) -> Floats:
    order, signs = TO_Y_UP[up]
    return np.asarray(joints[..., order] * signs)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def stature(joints: Floats) -> float:
    chain = joints[0, [7, 4, 1, 0, 3, 6, 9, 12, 15]]
    return STATURE_OVER_JOINTS * float(np.linalg.norm(np.diff(chain, axis=0), axis=1).sum())


def is_upright(joints: Floats) -> NDArray[np.bool_]:
    """Marks each frame in which the body stands upright, with Y up."""
    return unit(joints[:, 12] - joints[:, 7:9].mean(1))[:, 1] > 0.7


def straightness(joints: Floats) -> Floats:
    """Returns 1 for each frame in which both legs hang straight under the trunk, and lie apart."""
    trunk = unit(joints[:, 12] - joints[:, 1:3].mean(1))
    legs = unit(
        np.concatenate([joints[:, 1:3] - joints[:, 4:6], joints[:, 4:6] - joints[:, 7:9]], 1)
    )
    square = np.vecdot(unit(joints[:, 1] - joints[:, 2]), unit(joints[:, 16] - joints[:, 17]))
    return np.asarray(np.minimum(np.vecdot(legs, trunk[:, None]).min(1), square))


def _on_floor(heights: Floats | np.floating) -> NDArray[np.bool_]:
    return np.asarray((heights > FLOOR[0]) & (heights < FLOOR[1]))


def likely_up(joints: Floats, rest_pose: Floats | None) -> str:
    """Guesses the axis that points up.

    People mostly stand; but one who lies down still has a floor, and an upright rig.
    """
    height = max(stature(joints), 1e-12)

    def evidence(up: str) -> float:
        turned = turned_up(joints, up)
        upright, lowest = is_upright(turned).mean(), turned[..., 1].min(1) / height
        if rest_pose is None:
            return float(upright + 0.7 * _on_floor(np.median(lowest)) + USUAL.get(up, 0))
        on_floor, climb = _on_floor(lowest).mean(), np.ptp(np.percentile(lowest, [10, 90]))
        slope = np.median(np.abs(unit(turned[:, 10:12] - turned[:, 7:9])[..., 1]).min(1))
        stands = upright * max(on_floor, climb < PLANTED and slope < FLAT_FOOT)
        if upright_rig := is_upright(at_rest := turned_up(rest_pose, up))[0]:
            # Where the hips are measured from rest, the floor lies under the rest pose's feet.
            on_floor = max(on_floor, _on_floor(lowest - at_rest[..., 1].min() / height).mean())
        # People travel along the floor, and seldom far from it.
        against = np.clip(climb - 0.3, 0, 1)
        support = upright + 0.7 * on_floor + 0.8 * stands + 1.2 * upright_rig + USUAL.get(up, 0)
        return float(support - against)

    return max(TO_Y_UP, key=evidence)


def toes_and_knees_ahead(joints: Floats) -> tuple[float, float]:
    """Returns how far toes and knees point to the body's front, from -1 to 1."""
    hips, knees, ankles, toes = (joints[:, left : left + 2] for left in (1, 4, 7, 10))
    ahead = unit(np.cross((hips[:, 0] - hips[:, 1])[:, None], knees - ankles))
    return (
        float(np.vecdot(unit(toes - ankles), ahead).mean()),
        float(np.vecdot(unit(knees - hips), ahead).mean()),
    )


def is_mirror_image(joints: Floats) -> bool:
    """Returns whether the axes are left-handed.

    In a left-handed file, toes and knees point to what its left and right make the back.
    """
    toes, knees = toes_and_knees_ahead(joints)
    return toes < -CLEARLY_AHEAD and knees < PAST_STRAIGHT
