"""Motions on HumanML3D's own skeleton, which every output but a rig's shows."""

from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from surefoot.animation.floor import grounded
from surefoot.animation.retargeting import Posed, chest_axes, head_lean, resampled, retarget
from surefoot.animation.rig import OWN_JOINTS, Rig, own_joints
from surefoot.animation.smpl_parameters import joint_turns
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats

DEEPEST_METRES = 0.03  # A planted foot may dip this far, or every step would lift the body.
LIFT_FRAMES = 7
FOREARMS = (18, 20), (19, 21)
LONGEST_TURN = 20  # frames
SHORT_SHARES = 0.5, 0.15
"""Shares of a forearm's length. The second serves where it stays under the first for too long."""
own_rig = cache(Rig.own)


def _with_whole_forearms(joints: Floats) -> Floats:
    """Turns a forearm evenly through the frames in which the model has let it shrink.

    Between two poses a wrist can pass by its elbow. At full length, the forearm would then flip.
    """
    joints = joints.copy()
    for (elbow, wrist), share in product(FOREARMS, SHORT_SHARES):
        bones = joints[:, wrist] - joints[:, elbow]
        is_short = np.linalg.norm(bones, axis=1) < share * BONE_METRES[wrist]
        spans, _ = ndimage.label(ndimage.binary_dilation(is_short, iterations=2))
        for (span,) in ndimage.find_objects(spans):
            if span.start > 0 and span.stop < len(joints) and len(bones[span]) <= LONGEST_TURN:
                first, last = bones[[span.start - 1, span.stop]]
                turn, _ = Rotation.align_vectors(last, first)
                shares = np.linspace(0, 1, len(bones[span]) + 2)[1:-1, None]
                turned = Rotation.from_rotvec(shares * turn.as_rotvec()).apply(first)
                joints[span, wrist] = joints[span, elbow] + turned
    return joints


def _above_floor(joints: Floats) -> Floats:
    """Lifts the whole body smoothly wherever a joint would sink into the floor."""
    depths = np.maximum(0, -joints[..., 1].min(1) - DEEPEST_METRES)
    lifts = ndimage.uniform_filter1d(ndimage.maximum_filter1d(depths, LIFT_FRAMES), LIFT_FRAMES)
    return np.asarray(joints + lifts[:, None, None] * (0, 1, 0))


def steadied(joints: Floats, *, keeps_path: bool = False) -> Floats:
    """Returns joints [T, 22, 3] on the floor, with bones of one length and feet held."""
    held = retarget(_with_whole_forearms(joints), own_rig(), keeps_path=keeps_path)
    return _above_floor(grounded(own_joints(held)))


def on_own_rig(joints: Floats, rig: Rig | None = None, fps: float = HUMANML3D.fps) -> Posed:
    """Each bone points as in `joints`, so steadied joints are kept."""
    reference, joints = (rig or own_rig()).reference, resampled(joints, fps)
    numbers = {joint.name: number for number, joint in enumerate(reference.joints)}
    rest = own_joints(reference)[0]
    turns, chest = joint_turns(joints, rest, fps), chest_axes(joints)
    turns[:, 15] = head_lean(joints, chest) @ chest @ chest_axes(rest[None]).mT
    hips = joints[:, 0] + turns[:, 0] @ (rest[1:3].mean(0) - rest[0])
    return Posed({numbers[name]: turns[:, ours] for ours, (name, _) in OWN_JOINTS.items()}, hips)
