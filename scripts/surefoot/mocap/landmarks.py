"""Finds HumanML3D's 22 joints in any humanoid BVH, from names and the shape of the hierarchy.

Limbs and head are the file's own joints. Rigs disagree on where pelvis, spine and collars lie, so
those are placed at SMPL's proportions along the body; otherwise a clip's rig would show in its
features.
"""

import re
from dataclasses import dataclass

import numpy as np

from surefoot.errors import UserError
from surefoot.mocap.bvh import Bvh, Joint
from surefoot.mocap.skeleton import Floats

SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
NAMES = {
    "ankle": "ankle foot",
    "knee": "knee shin calf lowerleg lowleg tibia",
    "hip": "upleg upperleg thigh femur",
    "wrist": "wrist hand",
    "elbow": "elbow forearm lowerarm lowarm radius",
    "shoulder": "upperarm uparm shldr humerus",
    "head": "head",
}
SIDE_FIRST = re.compile(rf"(left|right|l|r)({'|'.join(' '.join(NAMES.values()).split())})")
NOISE = {"bip", "mixamorig", "def", "jnt", "joint", "bone", "bend", "cc", "base", "character"}
ALONG_SPINE = {0: 0.134, 3: 0.34, 6: 0.566, 9: 0.655}  # from between the hips to the neck
COLLAR = 0.42, 0.24, 0.34  # weights of shoulder, neck and upper spine


def _meaning(name: str) -> tuple[str | None, str]:
    """`mixamorig:LeftForeArm`, `lForeArm` and `FOREARM_L` are all ("left", "forearm")."""
    own = re.split(r"[:|]", name)[-1]
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", own)]
    side = next((SIDES[word] for word in words if word in SIDES), None)
    part = "".join(word for word in words if word not in SIDES and word not in NOISE)
    if side is None and (joined := SIDE_FIRST.fullmatch(part)):
        return SIDES[joined[1]], joined[2]
    return side, part


@dataclass(frozen=True)
class Landmarks:
    own: dict[int, int]
    """HumanML3D's joint number to the file's."""
    spine: list[int]
    """From above the pelvis up to the neck."""


class _Hierarchy:
    def __init__(self, joints: list[Joint]) -> None:
        self.joints, self.meanings = joints, [_meaning(joint.name) for joint in joints]

    def named(self, side: str | None, part: str, among: range | list[int]) -> int | None:
        wanted = {(side, name) for name in NAMES[part].split()}
        return next((number for number in among if self.meanings[number] in wanted), None)

    def find(self, side: str | None, part: str) -> int:
        found = self.named(side, part, range(len(self.joints)))
        if found is None:
            names = " or ".join(NAMES[part].split())
            raise UserError(f"no joint is named as a {f'{side} ' if side else ''}{names}")
        return found

    def path_to(self, joint: int) -> list[int]:
        path = [joint]
        while self.joints[path[-1]].parent >= 0:
            path.append(self.joints[path[-1]].parent)
        return path[::-1]

    def below_fork(self, joint: int, other: int) -> list[int]:
        """The path to `joint` from where it leaves that to `other`."""
        shared = set(self.path_to(other))
        return [number for number in self.path_to(joint) if number not in shared]

    def limb(self, side: str, parts: tuple[str, str, str]) -> list[int]:
        """Three joints from the body outwards. One of unknown name is the next one's parent."""
        other = "left" if side == "right" else "right"
        chain = self.below_fork(self.find(side, parts[2]), self.find(other, parts[2]))
        found = chain[-1:]
        for part in parts[1::-1]:
            chain = chain[: chain.index(found[0])] if found else []
            if not chain:
                raise UserError(f"the {side} {parts[2]} has no {part} above it")
            named = self.named(side, part, chain)
            found.insert(0, chain[-1] if named is None else named)
        return found

    def toe(self, ankle: int) -> int:
        below = [n for n in range(ankle + 1, len(self.joints)) if ankle in self.path_to(n)]
        found = next((number for number in below if self.joints[number].offset.any()), None)
        if found is None:
            raise UserError(
                f"{self.joints[ankle].name} has no toe or End Site to show its direction"
            )
        return found


def find_landmarks(joints: list[Joint]) -> Landmarks:
    tree = _Hierarchy(joints)
    own = {15: tree.find(None, "head")}
    for right, side in enumerate(("left", "right")):
        hip, knee, ankle = tree.limb(side, ("hip", "knee", "ankle"))
        shoulder, elbow, wrist = tree.limb(side, ("shoulder", "elbow", "wrist"))
        found = hip, knee, ankle, tree.toe(ankle), shoulder, elbow, wrist
        own |= dict(zip(np.add((1, 4, 7, 10, 16, 18, 20), right).tolist(), found, strict=True))
    spine, above_arms = tree.below_fork(own[15], own[1]), tree.below_fork(own[15], own[16])
    if len(above_arms) < 2 or above_arms[0] not in spine:
        raise UserError("there is no neck between the arms and the head")
    own[12] = above_arms[0]
    return Landmarks(own, spine[: spine.index(own[12]) + 1])


def humanml3d_joints(bvh: Bvh) -> Floats:
    """[frames, 22, 3], in the file's own units and axes."""
    landmarks = find_landmarks(bvh.joints)
    places = bvh.positions({*landmarks.own.values(), *landmarks.spine})
    joints = np.empty((len(bvh.values), 22, 3))
    for ours, theirs in landmarks.own.items():
        joints[:, ours] = places[theirs]
    line = np.stack([joints[:, 1:3].mean(1), *(places[joint] for joint in landmarks.spine)], 1)
    reach = np.cumsum([0, *np.linalg.norm(np.diff(line, axis=1), axis=2).mean(0)])
    for ours, share in ALONG_SPINE.items():
        weights = [np.interp(share * reach[-1], reach, point) for point in np.eye(len(reach))]
        joints[:, ours] = np.einsum("p,tpc->tc", weights, line)
    for collar, shoulder in ((13, 16), (14, 17)):
        joints[:, collar] = np.einsum("p,tpc->tc", COLLAR, joints[:, [shoulder, 12, 9]])
    return joints
