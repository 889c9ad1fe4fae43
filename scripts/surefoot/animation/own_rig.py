"""Motions on HumanML3D's own skeleton, which every output but a rig's shows."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from surefoot.animation.geometry import steady_angles
from surefoot.animation.retargeting import retarget
from surefoot.animation.rig import OWN_JOINTS, Rig, own_joints
from surefoot.animation.smpl_parameters import joint_turns
from surefoot.mocap.formats.bvh import Bvh
from surefoot.mocap.formats.smpl import PARENTS
from surefoot.mocap.skeleton import Floats

DEEPEST_METRES = 0.03  # A planted foot may dip this far, or every step would lift the body.
LIFT_FRAMES = 7
own_rig = cache(Rig.own)


def _above_floor(joints: Floats) -> Floats:
    """Lifts the whole body smoothly wherever a joint would sink into the floor."""
    depths = np.maximum(0, -joints[..., 1].min(1) - DEEPEST_METRES)
    lifts = ndimage.uniform_filter1d(ndimage.maximum_filter1d(depths, LIFT_FRAMES), LIFT_FRAMES)
    return np.asarray(joints + lifts[:, None, None] * (0, 1, 0))


def steadied(joints: Floats, *, keeps_path: bool = False) -> Floats:
    """Returns joints [T, 22, 3] above the floor, with bones of one length and feet held."""
    return _above_floor(own_joints(retarget(joints, own_rig(), keeps_path=keeps_path)))


def on_own_rig(joints: Floats) -> Bvh:
    """Returns the motion as BVH. Each bone points as in `joints`, so steadied joints are kept."""
    reference = own_rig().reference
    numbers = {joint.name: number for number, joint in enumerate(reference.joints)}
    turns = joint_turns(joints, own_joints(reference)[0], reference.fps)
    turns[:, 1:] = turns[:, PARENTS[1:]].mT @ turns[:, 1:]
    values = np.tile(reference.values, (len(joints), 1))
    values[:, reference.columns(0, "position")] = joints[:, 0]
    for ours, (name, _) in OWN_JOINTS.items():
        order = reference.joints[numbers[name]].rotation_order
        values[:, reference.columns(numbers[name], "rotation")] = steady_angles(
            turns[:, ours], order
        )
    return replace(reference, values=values)
