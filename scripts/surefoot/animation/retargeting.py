"""Puts 22 joint positions on a rig.

Each body part gets the turn that takes it from the rig's reference pose to the motion's. Other
joints, such as fingers, are carried along.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # It loads `interpolate`, which few commands need, on first use.
from scipy.spatial.transform import Rotation

from surefoot.animation import feet
from surefoot.animation.geometry import (
    between,
    frame,
    length,
    square_to,
    steady_angles,
    swing,
    unit,
)
from surefoot.animation.rig import Rig
from surefoot.mocap.formats.bvh.parser import Bvh
from surefoot.mocap.skeleton import HUMANML3D, Floats

LEGS = [[1, 4, 7, 10], [2, 5, 8, 11]]
STRAIGHT_BELOW = 0.35  # The sine of a bend that says less of a limb's twist than anatomy does.
THICKEST_SOLE = 0.2  # in legs
FASTEST_TWIST = np.radians(300)  # a second
MOST_SPINE_BEND = np.radians(120)  # No body bends further, but a model's tumble may.
LEVEL_NECK = np.radians([0, 25])  # how far forward skeletons' necks lean under a level head
HEAD_LEAN = 1.4  # The skull leans this many times as far as the neck.


class Limb(NamedTuple):
    names: tuple[str, str]
    joints: list[int]
    direction: tuple[int, int, int]
    hinge: tuple[int, int, int]
    """The axis about which the limb's middle joint bends, in a T-pose."""


class Posed(NamedTuple):
    """A motion on a rig, in our axes and the rig's units."""

    turns: dict[int, Floats]
    """Each driven joint's rotation from the reference, [T, 3, 3]."""
    path: Floats
    """The hips' midpoint, [T, 3]."""

    def cut(self, frames: slice) -> "Posed":
        return Posed({joint: each[frames] for joint, each in self.turns.items()}, self.path[frames])


LEFT_LEG = Limb(("left_hip", "left_knee"), [1, 4, 7], (0, -1, 0), (1, 0, 0))
RIGHT_LEG = Limb(("right_hip", "right_knee"), [2, 5, 8], (0, -1, 0), (1, 0, 0))
LEFT_ARM = Limb(("left_shoulder", "left_elbow"), [16, 18, 20], (1, 0, 0), (0, -1, 0))
RIGHT_ARM = Limb(("right_shoulder", "right_elbow"), [17, 19, 21], (-1, 0, 0), (0, 1, 0))
LIMBS = LEFT_LEG, RIGHT_LEG, LEFT_ARM, RIGHT_ARM


def pelvis_axes(joints: Floats) -> Floats:
    return frame(joints[:, 1] - joints[:, 2], joints[:, 3] - joints[:, 1:3].mean(1))


def chest_axes(joints: Floats) -> Floats:
    upwards = frame(joints[:, 12] - joints[:, 6], joints[:, 16] - joints[:, 17])
    return upwards[..., [1, 0, 2]] * (1, 1, -1)


def upper_bone(limb: Limb, joints: Floats, body: Floats, fps: float) -> Floats:
    """Returns the upper bone's basis in each frame: along the bone, and along the hinge.

    A limit on the twist's speed rules out flips.
    """
    upper, lower = unit(np.diff(joints[:, limb.joints], axis=1)).swapaxes(0, 1)
    usual = np.matvec(swing(body @ limb.direction, upper), body @ limb.hinge)
    hinges = unit(np.cross(upper, lower) + STRAIGHT_BELOW * usual)
    # The loop is slow, and is needed only from a fast twist until the hinge has caught up.
    fastest, lags = FASTEST_TWIST / fps, False
    are_fast = np.vecdot(unit(square_to(hinges[:-1], upper[1:])), hinges[1:]) < np.cos(fastest)
    for now, is_fast in enumerate(are_fast, 1):
        if lags or is_fast:
            carried = unit(square_to(hinges[now - 1], upper[now]))
            sideways = np.cross(upper[now], carried)
            wanted = np.arctan2(hinges[now] @ sideways, hinges[now] @ carried)
            twist, lags = np.clip(wanted, -fastest, fastest), abs(wanted) > fastest
            hinges[now] = np.cos(twist) * carried + np.sin(twist) * sideways
    return frame(upper, hinges)


def _with_rig_legs(
    rig: Rig, joints: Floats, pelvis: Floats, fps: float, keeps_path: bool
) -> Floats:
    """Returns the motion at the rig's size, on legs of its proportions with their feet held."""
    own, theirs = joints[:, LEGS], rig.pose[LEGS]
    bones = length(np.diff(theirs, axis=1))
    leg = float(bones[:, :2].sum(1).mean())
    joints = joints * leg / length(np.diff(own, axis=2))[:, :, :2].sum(2).mean()
    own = joints[:, LEGS]
    hips = own[:, :, 0].mean(1, keepdims=True) + (theirs[:, 0] - theirs[:, 0].mean(0)) @ pelvis.mT
    legs = np.concatenate([hips[:, :, None], unit(np.diff(own, axis=2)) * bones], 2).cumsum(2)
    lowest = own[..., 1].min((1, 2))
    if rig.has_soles:
        legs, sole = feet.on_soles(legs, theirs), theirs[..., 1].min()
        lowest += sole * (0 < sole < THICKEST_SOLE * leg)
    legs[..., 1] -= np.median(legs[..., 1].min((1, 2)) - lowest)
    thighs = [upper_bone(limb, joints, pelvis_axes(joints), fps) for limb in (LEFT_LEG, RIGHT_LEG)]
    ahead = np.stack(thighs, 1)[..., 2]
    joints[:, LEGS] = feet.with_feet_held(legs, own, ahead, fps, keeps_path)
    return joints


def _spine_turns(rig: Rig, pelvis: Floats, chest: Floats) -> dict[int, Floats]:
    tree, found = rig.tree, rig.tree.found
    to_arms = set(tree.path_to(found["left_shoulder"])) & set(tree.path_to(found["right_shoulder"]))
    to_legs = {*tree.path_to(found["left_hip"])[:-1], *tree.path_to(found["right_hip"])[:-1]}
    spine = sorted(to_arms - to_legs)
    top = max(joint for joint in tree.above_legs if rig.can(joint, "rotation"))
    # Near half a turn, the shorter way round can change sides from one frame to the next.
    bends = Rotation.from_matrix(chest @ pelvis.mT).magnitude()[:, None]
    spread = np.interp(bends, (MOST_SPINE_BEND, np.pi), (1, 0)) / max(1, len(spine))
    lower = {joint: between(pelvis, chest, n * spread) for n, joint in enumerate(spine[:-1], 1)}
    return {top: pelvis} | lower | dict.fromkeys(spine[-1:], chest)


def head_lean(joints: Floats, chest: Floats) -> Floats:
    """Returns the head's turn from level, in the world."""
    neck = joints[:, 15] - joints[:, 12]
    _, up, ahead = np.matvec(chest.mT, neck).T
    pitch = np.clip(np.median(np.arctan2(ahead, up)), *LEVEL_NECK)
    return between(np.eye(3), swing(chest @ (0, np.cos(pitch), np.sin(pitch)), neck), HEAD_LEAN)


def _collar_lifts(joints: Floats, chest: Floats) -> Floats:
    """Returns [side, T, 3, 3]: each collar's turn from where both usually lie, in the world."""
    collars, sides = (
        (joints[:, 16:18] - joints[:, 13:15]).swapaxes(0, 1),
        np.array([[1, 1, 1], [-1, 1, 1]]),
    )
    usual = np.median(np.matvec(chest.mT, collars) * sides[:, None], (0, 1))
    return np.stack(
        [swing(chest @ (usual * side), own) for side, own in zip(sides, collars, strict=True)]
    )


def _turns(rig: Rig, joints: Floats, fps: float, keeps_path: bool) -> Posed:
    pose, found = rig.pose[None], rig.tree.found
    hips, shoulders = pelvis_axes(joints), chest_axes(joints)
    pelvis, chest = hips @ pelvis_axes(pose).mT, shoulders @ chest_axes(pose).mT
    turns = _spine_turns(rig, pelvis, chest)
    joints = _with_rig_legs(rig, joints, pelvis, fps, keeps_path)

    def aimed(carried: Floats, start: int, end: int) -> Floats:
        at_rest = np.matvec(carried, pose[:, end] - pose[:, start])
        return swing(at_rest, joints[:, end] - joints[:, start]) @ carried

    turns.setdefault(found["neck"], aimed(chest, 12, 15))
    turns.setdefault(found["head"], head_lean(joints, shoulders) @ chest)
    for side, lift in zip(("left", "right"), _collar_lifts(joints, shoulders), strict=True):
        for collar in rig.tree.below_fork(found[f"{side}_shoulder"], found["neck"])[:-1][:1]:
            turns.setdefault(collar, lift @ chest)
    for limbs, body, body_at_rest in (
        ((LEFT_LEG, RIGHT_LEG), hips, pelvis_axes(pose)),
        ((LEFT_ARM, RIGHT_ARM), shoulders, chest_axes(pose)),
    ):
        for limb in limbs:
            upper, lower = (found[name] for name in limb.names)
            at_rest = upper_bone(limb, pose, body_at_rest, fps)
            turns[upper] = upper_bone(limb, joints, body, fps) @ at_rest.mT
            turns[lower] = aimed(turns[upper], *limb.joints[1:])
    for side, (_, _, ankle, toe) in zip(("left", "right"), LEGS, strict=True):
        turns[found[f"{side}_ankle"]] = aimed(turns[found[f"{side}_knee"]], ankle, toe)
    if rig.has_soles:
        bends = feet.toe_bends(joints[:, LEGS], rig.pose[LEGS])
        for right, side in enumerate(("left", "right")):
            if f"{side}_toe" in found:
                turns[found[f"{side}_toe"]] = bends[:, right] @ turns[found[f"{side}_ankle"]]
    for joint, carrier in rig.tree.detached.items():
        turns.setdefault(joint, turns[carrier])
    return Posed(turns, joints[:, 1:3].mean(1))


def resampled(joints: Floats, fps: float) -> Floats:
    """Resamples joints from 20 fps to `fps`."""
    if fps == HUMANML3D.fps:
        return joints.astype(float)
    wanted = np.arange(0, len(joints) - 1 + 1e-3, HUMANML3D.fps / fps)
    if len(wanted) < 2:
        wanted = np.array([0, len(joints) - 1])
    return np.asarray(
        scipy.interpolate.make_interp_spline(np.arange(len(joints)), joints.astype(float))(wanted)
    )


def _move(moved: Bvh, joint: int, place: Floats) -> None:
    """Sets the joint's position channels so that it lies at `place` [T, 3] in the world."""
    (places, facing), own = moved.transforms({joint}), moved.joints[joint]
    shift = np.matvec(facing[own.parent].mT, place - places[own.parent])
    axes = ["xyz".index(name[0]) for name in own.channels if name.endswith("position")]
    moved.values[:, moved.columns(joint, "position")] = shift[:, axes]


def posed(joints: Floats, rig: Rig, fps: float, *, keeps_path: bool) -> Posed:
    """Puts joints [T, 22, 3] at 20 fps with Y up on the rig, at `fps`.

    The body's path follows from the steps, unless it is kept, and the feet are held to it.
    """
    return _turns(rig, resampled(joints, fps), fps, keeps_path)


def retarget(joints: Floats, rig: Rig, *, keeps_path: bool = False) -> Bvh:
    """Returns the rig's channels at its own rate."""
    return channels(posed(joints, rig, rig.reference.fps, keeps_path=keeps_path), rig)


def channels(motion: Posed, rig: Rig, root: tuple[Floats, Floats] | None = None) -> Bvh:
    """`root` has turns [T, 3, 3] and shifts [T, 3], by which the root bone carries all the rest."""
    reference, (turns, path) = rig.reference, motion
    moved = replace(reference, values=np.tile(reference.values, (len(path), 1)))
    rest_places, at_rest = reference.transforms(set(turns))
    for number in sorted(n for n in turns if rig.can(n, "rotation")):
        joint = reference.joints[number]
        above = moved.transforms({number})[1][joint.parent]
        local = above.mT @ rig.axes.T @ turns[number] @ rig.axes @ at_rest[number]
        moved.values[:, moved.columns(number, "rotation")] = steady_angles(
            local, joint.rotation_order
        )

    hips, mover = {rig.tree.found[f"{side}_hip"] for side in ("left", "right")}, rig.mover
    places, _ = moved.transforms(hips)
    _move(moved, mover, places[mover] + path @ rig.axes - np.mean([places[h] for h in hips], 0))
    for end, carrier in rig.tree.detached.items():
        places, facing = moved.transforms({carrier})
        bone = np.matvec(at_rest[carrier].mT, rest_places[end] - rest_places[carrier])
        _move(moved, end, places[carrier] + np.matvec(facing[carrier], bone))
    if root:
        (places, facing), turn = moved.transforms({0}), rig.axes.T @ root[0] @ rig.axes
        order = reference.joints[0].rotation_order
        moved.values[:, moved.columns(0, "rotation")] = steady_angles(turn @ facing[0], order)
        _move(moved, 0, np.matvec(turn, places[0]) + root[1] @ rig.axes)
    return moved
