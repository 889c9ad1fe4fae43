"""Which way is up in a take, how tall its body is, and whether its axes are left-handed."""

import numpy as np

from surefoot.mocap.skeleton import Floats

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


def turned_up(joints: Floats, up: str) -> Floats:
    order, signs = TO_Y_UP[up]
    return np.asarray(joints[..., order] * signs)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def stature(joints: Floats) -> float:
    chain = joints[0, [7, 4, 1, 0, 3, 6, 9, 12, 15]]
    return STATURE_OVER_JOINTS * float(np.linalg.norm(np.diff(chain, axis=0), axis=1).sum())


def upright_share(joints: Floats) -> float:
    """Of the frames, with Y up."""
    return float((_unit(joints[:, 12] - joints[:, 7:9].mean(1))[:, 1] > 0.7).mean())


def likely_up(joints: Floats, rest_pose: Floats | None) -> str:
    """People mostly stand; but one who lies down still has a floor at 0, and an upright rig."""
    height = max(stature(joints), 1e-12)

    def evidence(up: str) -> float:
        turned = turned_up(joints, up)
        lowest = np.median(turned[..., 1].min(1)) / height
        at_rest = 0 if rest_pose is None else upright_share(turned_up(rest_pose, up))
        return (
            upright_share(turned)
            + (FLOOR[0] < lowest < FLOOR[1]) * 0.7
            + at_rest / 2
            + USUAL.get(up, 0)
        )

    return max(TO_Y_UP, key=evidence)


def is_mirror_image(joints: Floats) -> bool:
    """In a left-handed file, toes and knees point to what its left and right make the back."""
    hips, knees, ankles, toes = (joints[:, left : left + 2] for left in (1, 4, 7, 10))
    ahead = _unit(np.cross((hips[:, 0] - hips[:, 1])[:, None], knees - ankles))
    bend = _unit(knees - hips) - _unit(ankles - knees)
    return bool((_unit(toes - ankles) * ahead).sum(2).mean() < -0.3 and (bend * ahead).sum() <= 0)
