"""Motions on HumanML3D's own skeleton, which every output but a rig's shows."""

from dataclasses import replace
from functools import cache

import numpy as np

from surefoot.animation.geometry import steady_angles
from surefoot.animation.retargeting import retarget
from surefoot.animation.rig import OWN_JOINTS, Rig, own_joints
from surefoot.animation.smpl_parameters import joint_turns
from surefoot.mocap.formats.bvh import Bvh
from surefoot.mocap.formats.smpl import PARENTS
from surefoot.mocap.skeleton import Floats

own_rig = cache(Rig.own)


def steadied(joints: Floats, *, keeps_path: bool = False) -> Floats:
    """Returns a model's joints [T, 22, 3], with bones of one length and feet that stay where they
    land.
    """
    return own_joints(retarget(joints, own_rig(), keeps_path=keeps_path))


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
