"""A BVH skeleton to be moved: its body joints, its axes, and a pose that turns start from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from surefoot.animation.geometry import length, unit
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap.body import orientation
from surefoot.mocap.body.hierarchy import Hierarchy
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats

SIDED = {
    "hip": (1, (0.75, -0.66, 0)),
    "knee": (4, (0, -1, 0)),
    "ankle": (7, (0, -1, 0)),
    "foot": (10, (0, -0.4, 0.92)),
    "collar": (13, (0.55, 0.83, 0)),
    "shoulder": (16, (1, 0, 0)),
    "elbow": (18, (1, 0, 0)),
    "wrist": (20, (1, 0, 0)),
}
OWN_JOINTS = {
    number: (name, (0, 1, 0))
    for number, name in zip(
        (0, 3, 6, 9, 12, 15), ("pelvis", "spine1", "spine2", "spine3", "neck", "head"), strict=True
    )
} | {
    left + right: (f"{side}_{part}", (x * (1 - 2 * right), y, z))
    for part, (left, (x, y, z)) in SIDED.items()
    for right, side in enumerate(("left", "right"))
}
"""SMPL's names, each with the direction of its bone in a T-pose."""


def _own_hierarchy(joint: int = 0) -> Iterator[str]:
    name, direction = OWN_JOINTS[joint]
    along = unit(np.array(direction, float))
    yield from (f"{'JOINT' if joint else 'ROOT'} {name}", "{")
    yield "\tOFFSET {:.5f} {:.5f} {:.5f}".format(*along * BONE_METRES[joint])
    # The middle axis locks at a right angle, so it is never the one that a joint turns most about.
    order = "YXZ" if not joint or name.endswith("elbow") else "ZYX"
    moves = "3" if joint else "6 Xposition Yposition Zposition"
    yield f"\tCHANNELS {moves} {' '.join(f'{axis}rotation' for axis in order)}"
    children = sorted(child for parent, child in HUMANML3D.bones if parent == joint)
    for child in children:
        yield from (f"\t{line}" for line in _own_hierarchy(child))
    if not children:
        tip = "\t\tOFFSET {:.5f} {:.5f} {:.5f}".format(*0.08 * along)
        yield from ("\tEnd Site", "\t{", tip, "\t}")
    yield "}"


def own_joints(posed: bvh.Bvh) -> Floats:
    """Returns the joints [T, 22, 3] of a motion on `Rig.own()`."""
    numbers = {joint.name: number for number, joint in enumerate(posed.joints)}
    places = posed.positions(set(numbers.values()))
    return np.stack([places[numbers[name]] for _, (name, _) in sorted(OWN_JOINTS.items())], 1)


def reference_frame(poses: Floats) -> int:
    """Chooses among [rest pose and frames, 22, 3] the first if it stands, or the straightest."""
    straight = orientation.straightness(poses)
    return 0 if straight[0] > orientation.STANDS_STRAIGHT else int(straight.argmax())


def unmoved_bvh(tree: Hierarchy, fps: float) -> bytes:
    """Returns a file of that skeleton at rest, in which each joint can turn, and the hips and
    detached joints can travel.
    """
    lines, depth, values = ["HIERARCHY"], 0, list[float]()
    travelling = {0, tree.above_legs[-1], *tree.detached}
    for number, joint in enumerate(tree.joints):
        travels = number in travelling
        values += [*joint.offset.tolist() * travels, 0, 0, 0]
        channels = "6 Xposition Yposition Zposition" if travels else "3"
        own = [
            "{",
            "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*joint.offset),
            f"\tCHANNELS {channels} Yrotation Xrotation Zrotation",
        ]
        onwards = len(tree.path_to(number + 1)) - 1 if number + 1 < len(tree.joints) else 0
        if onwards <= depth:
            own += ["\tEnd Site", "\t{", "\t\tOFFSET 0 0 0", "\t}"]
        lines += (
            "\t" * depth + line for line in (f"{'JOINT' if number else 'ROOT'} {joint.name}", *own)
        )
        lines += ("\t" * level + "}" for level in range(depth, onwards - 1, -1))
        depth = onwards
    motion = "MOTION", "Frames: 1", f"Frame Time: {1 / fps:.9f}", " ".join(map(str, values))
    return "\n".join([*lines, *motion]).encode()


@dataclass(frozen=True)
class Rig:
    original: bytes
    reference: bvh.Bvh
    """One frame: the rest pose, or if that is no human pose, the file's straightest."""
    tree: Hierarchy
    axes: Floats
    """[3, 3], the map from the file's axes to ours. It mirrors if the file is left-handed."""
    pose: Floats
    """[22, 3]: the reference, in our axes and the file's units."""
    has_soles: bool = False
    """Whether a mesh stands flat on the floor in the reference, as its feet should in a motion."""

    @classmethod
    def of(cls, original: bytes, settings: CaptureSettings) -> Self:
        parsed = bvh.parse(bvh.text_of(original, settings.encoding))
        names = settings.joint_names
        at_rest = parsed.values[:1].copy()
        for joint in range(len(parsed.joints)):
            at_rest[:, parsed.columns(joint, "rotation")] = 0
        candidates = replace(parsed, values=np.concatenate([at_rest, parsed.values]))
        poses = humanml3d_joints(candidates, names)
        chosen = reference_frame(poses)
        up = orientation.likely_up(poses[1:], poses[:1]) if settings.up == "auto" else settings.up
        axes = orientation.turned_up(np.eye(3), up).T
        if orientation.is_mirror_image(poses[1:]):
            axes[0] *= -1
        reference = replace(parsed, values=candidates.values[[chosen]])
        rig = cls(
            original, reference, Hierarchy(parsed.joints, names), axes, poses[chosen] @ axes.T
        )
        rig._check()
        return rig

    @classmethod
    def own(cls, *, with_root: bool = False) -> Self:
        """Returns the rig of HumanML3D's skeleton, in metres, with Y up."""
        lines, values = list(_own_hierarchy()), "0 " * 3 * (25 if with_root else 23)
        if with_root:
            below = (f"\t{line}".replace("ROOT", "JOINT") for line in lines)
            lines = ["ROOT root", *lines[1:4], *below, "}"]
        motion = "MOTION", "Frames: 1", f"Frame Time: {1 / HUMANML3D.fps}", values
        text = "\n".join(["HIERARCHY", *lines, *motion])
        return cls.of(text.encode(), CaptureSettings(up="y"))

    def can(self, joint: int, kind: str) -> bool:
        return len(self.reference.columns(joint, kind)) == 3

    @property
    def to_our_size(self) -> float:
        """Returns the factor that gives its legs the length of HumanML3D's, in metres."""
        legs = np.array([[1, 4, 7], [2, 5, 8]])
        return float(
            BONE_METRES[legs[:, 1:]].sum() / length(np.diff(self.pose[legs], axis=1)).sum()
        )

    @property
    def named_joints(self) -> list[int]:
        """Returns the numbers of all joints but the End Sites."""
        return [number for number, joint in enumerate(self.tree.joints) if joint.name]

    @property
    def mover(self) -> int:
        return max(joint for joint in self.tree.above_legs if self.can(joint, "position"))

    @property
    def has_root(self) -> bool:
        """Returns whether a bone above the hips can carry the travel, while the hips still sway."""
        turning = max(joint for joint in self.tree.above_legs if self.can(joint, "rotation"))
        return min(self.mover, turning) > 0 and self.can(0, "position") and self.can(0, "rotation")

    def _check(self) -> None:
        for kind in ("position", "rotation"):
            if not any(self.can(joint, kind) for joint in self.tree.above_legs):
                raise UserError(f"no joint above its legs has three {kind} channels")
        for joint, carrier in self.tree.detached.items():
            if not self.can(joint, "position"):
                raise UserError(
                    f"its joint {self.tree.joints[joint].name} does not hang on "
                    f"{self.tree.joints[carrier].name}, and has no position channels to follow it"
                )
        for name, joint in self.tree.found.items():
            if name.endswith(("hip", "knee", "shoulder", "elbow")) and not self.can(
                joint, "rotation"
            ):
                raise UserError(
                    f"its joint {self.tree.joints[joint].name} lacks a rotation channel"
                )
