"""Puts new frames between or beside a user's own joints, which are kept, and not decoded."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from surefoot.animation.floor import grounded
from surefoot.animation.own_rig import steadied
from surefoot.animation.travel import alignment, moved
from surefoot.mocap import features
from surefoot.mocap.importing.capture import features_of, floor_of
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats
from surefoot.motion_lm.generation.continuation import fading

NEAR_FLOOR = 0.15  # metres
FEWEST_GIVEN = 8
"""A shorter clip, such as one pose, is shown to the model as if it had been held this long."""


class Kept(NamedTuple):
    """A clip with HumanML3D's bones, on the floor."""

    joints: Floats
    features: Floats
    floor: float = 0
    """The height at which its floor lay."""

    @classmethod
    def of(cls, joints: Floats) -> Self:
        joints = features.retarget(joints, HUMANML3D, BONE_METRES)
        joints[..., 1] -= (floor := floor_of(joints))
        return cls(joints, features_of(np.concatenate([joints, joints[-1:]])), floor)

    def cut(self, frames: slice) -> "Kept":
        return Kept(self.joints[frames], self.features[frames], self.floor)

    def held(self, *, at_start: bool) -> Floats:
        more = max(0, FEWEST_GIVEN - len(self.features)) if len(self.features) else 0
        return (
            np.pad(self.features, ((more, 0) if at_start else (0, more), (0, 0)), "edge")
            if more
            else self.features
        )


def joined(first: Kept, second: Kept, fill: Callable[[Floats, Floats], Floats]) -> Floats:
    """`fill` makes the features between those of both clips. The second goes on from their end."""
    new = fill(first.held(at_start=True), second.held(at_start=False))
    # With a given frame at either side, by which the pieces are put together.
    before, after, frames = first.features[-1:], second.features[:1], len(new)
    made = features.recover_joints(np.concatenate([before, new, after]), HUMANML3D)
    change = steadied(grounded(made), keeps_path=True) - made
    share = np.pad(np.ones((frames, 1)), ((len(before), len(after)), (0, 0)))
    within = slice(len(before), len(before) + frames)
    share[within] -= len(before) * fading(frames) + len(after) * fading(frames)[::-1]
    change -= np.linspace(change[0, :1], change[-1, :1], len(made)) * (1, 0, 1)
    made = made + share.clip(0)[..., None] * change
    made = moved(made, *alignment(made[0], first.joints[-1])) if len(before) else made
    rest = (
        moved(second.joints, *alignment(second.joints[0], made[-1]))
        if len(after)
        else second.joints
    )
    whole = np.concatenate([first.joints, made[within], rest])
    whole[..., 1] += first.floor if abs(first.floor) < NEAR_FLOOR else 0
    return whole


def edited(
    joints: Floats, start: int, end: int, fill: Callable[[Floats, Floats], Floats]
) -> Floats:
    clip = Kept.of(joints)
    whole = joined(clip.cut(slice(start)), clip.cut(slice(end, None)), fill)
    return whole if start else moved(whole, *alignment(whole[0], clip.joints[0]))
