"""Makes a span of a clip anew. The frames around it are the clip's own joints, and not decoded."""

import numpy as np

from surefoot.animation.own_rig import steadied
from surefoot.mocap import features
from surefoot.mocap.importing.capture import features_of, floor_of
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats
from surefoot.motion_lm.generation.continuation import fading
from surefoot.motion_lm.generation.directing import Part, inpainted
from surefoot.motion_lm.generation.paths import moved, on_floor
from surefoot.motion_lm.model import MotionModel

NEAR_FLOOR = 0.15  # metres


def _placed(joints: Floats, pose: Floats, goal: Floats) -> Floats:
    """Moves joints along the floor by as much as brings `pose` [22, 3] nearest to `goal`."""
    own, wanted = on_floor(pose), on_floor(goal)
    turn = np.exp(1j * np.angle(np.vdot(own - own[0], wanted - wanted[0])))
    return moved(joints, turn, wanted[0] - own[0] * turn)


def edited(
    model: MotionModel, joints: Floats, start: int, part: Part, rng: np.random.Generator
) -> Floats:
    """`part` takes the place of as many frames from `start`. What follows goes on from its end."""
    joints, end = features.retarget(joints, HUMANML3D, BONE_METRES), start + part.frames
    floor = floor_of(joints)
    joints[..., 1] -= floor
    given = features_of(np.concatenate([joints, joints[-1:]]))
    new = inpainted(model, given[:start], part, given[end:], rng)
    # With a given frame at either side, by which the pieces are put together.
    before, after = given[:start][-1:], given[end:][:1]
    made = features.recover_joints(np.concatenate([before, new, after]), HUMANML3D)
    change = steadied(made, keeps_path=True) - made
    share = np.pad(np.ones((part.frames, 1)), ((len(before), len(after)), (0, 0)))
    within = slice(len(before), len(before) + part.frames)
    share[within] -= len(before) * fading(part.frames) + len(after) * fading(part.frames)[::-1]
    change -= np.linspace(change[0, :1], change[-1, :1], len(made)) * (1, 0, 1)
    made = made + share.clip(0)[..., None] * change
    made = _placed(made, made[0], joints[start - len(before)])
    rest = _placed(joints[end:], joints[end], made[-1]) if len(after) else joints[end:]
    whole = np.concatenate([joints[:start], made[within], rest])
    whole[..., 1] += floor if abs(floor) < NEAR_FLOOR else 0
    return whole
