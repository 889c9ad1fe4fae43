"""HumanML3D's 22 joints, from any humanoid BVH.

Limbs and head are the file's own joints. Rigs disagree on where pelvis, spine and collars lie, so
those are placed at SMPL's proportions along the body; otherwise a clip's rig would show in its
features.
"""

from collections.abc import Mapping

import numpy as np

from surefoot.disk.arrays import Floats
from surefoot.mocap.body.hierarchy import ALONG_SHIN, Hierarchy
from surefoot.mocap.body.orientation import PAST_STRAIGHT, unit
from surefoot.mocap.formats.bvh.parser import Bvh

LEFT = {"hip": 1, "knee": 4, "ankle": 7, "toe": 10, "shoulder": 16, "elbow": 18, "wrist": 20}
NUMBERS = {"neck": 12, "head": 15} | {
    f"{side}_{part}": left + right
    for part, left in LEFT.items()
    for right, side in enumerate(("left", "right"))
}
ALONG_SPINE = {0: 0.134, 3: 0.34, 6: 0.566, 9: 0.655}  # from between the hips to the neck
COLLAR = 0.42, 0.24, 0.34  # weights of shoulder, neck and upper spine
FOOT_AHEAD, FOOT_DOWN = 0.3, 0.13  # in shins
LOWEST_NECK = 0.22  # below the shoulders, in shins
NECK_ABOVE_SHOULDERS = 0.3  # of the way to the head


def _likely_toes(joints: Floats, soles: Floats | None = None) -> Floats:
    """Places toes for a rig that has none.

    Each foot stays square to its shin, or to the line from its ankle to its joint in `soles`.
    """
    shins, across = joints[:, 4:6] - joints[:, 7:9], unit(joints[:, 1] - joints[:, 2])
    upwards = shins
    if soles is not None:
        upwards = unit(joints[:, 7:9] - soles) * np.linalg.norm(shins, axis=2, keepdims=True)
    ahead, of_shins = (np.cross(across[:, None], each) for each in (upwards, shins))
    # In a left-handed file that is the back, which shows in how the knees bend.
    if np.vecdot(unit(joints[:, 4:6] - joints[:, 1:3]), unit(of_shins)).mean() < -PAST_STRAIGHT:
        ahead = -ahead
    return np.asarray(joints[:, 7:9] + FOOT_AHEAD * ahead - FOOT_DOWN * upwards)


def _is_sole(tree: Hierarchy, joints: Floats, side: str) -> bool:
    """Returns whether the foot's last joint lies under the ankle, at rest and mostly in motion."""
    last = tree.found[f"{side}_toe"]
    if tree.meanings[last].part == "toe" or tree.leaves_shin(side, last):
        return False
    knee, ankle, end = (joints[:, NUMBERS[f"{side}_{part}"]] for part in ("knee", "ankle", "toe"))
    return bool(np.median(np.vecdot(unit(end - ankle), unit(ankle - knee))) > ALONG_SHIN)


def _likely_neck(joints: Floats) -> Floats | None:
    """Places a neck for a rig whose last joint before the head lies well below the shoulders."""
    to_head = joints[:, 15] - joints[:, 12]
    to_shoulders = np.vecdot(joints[:, 16:18].mean(1) - joints[:, 12], unit(to_head)).mean()
    shin, reach = (np.linalg.norm(v, axis=1).mean() for v in (joints[:, 4] - joints[:, 7], to_head))
    if not LOWEST_NECK * shin < to_shoulders < reach:
        return None
    share = (to_shoulders + NECK_ABOVE_SHOULDERS * (reach - to_shoulders)) / reach
    return np.asarray(joints[:, 12] + share * to_head)


def humanml3d_joints(bvh: Bvh, joint_map: Mapping[str, str | None] | None = None) -> Floats:
    """Returns the joints, [frames, 22, 3], in the file's own units and axes."""
    tree = Hierarchy(bvh.joints, joint_map or {})
    spine = tree.below_fork(tree.found["neck"], tree.found["left_hip"]) or [tree.found["neck"]]
    places = bvh.positions({*tree.found.values(), *spine})
    joints = np.empty((len(bvh.values), 22, 3))
    for name, theirs in tree.found.items():
        joints[:, NUMBERS[name]] = places[theirs]
    for right, side in enumerate(("left", "right")):
        if f"{side}_toe" not in tree.found:
            joints[:, 10 + right] = _likely_toes(joints)[:, right]
        elif _is_sole(tree, joints, side):
            joints[:, 10 + right] = _likely_toes(joints, joints[:, [10 + right] * 2])[:, right]
    line = np.stack([joints[:, 1:3].mean(1), *(places[joint] for joint in spine)], 1)
    if (neck := _likely_neck(joints)) is not None:
        joints[:, 12], line = neck, np.concatenate([line, neck[:, None]], 1)
    reach = np.cumsum([0, *np.linalg.norm(np.diff(line, axis=1), axis=2).mean(0)])
    for ours, share in ALONG_SPINE.items():
        weights = [np.interp(share * reach[-1], reach, point) for point in np.eye(len(reach))]
        joints[:, ours] = np.einsum("p,tpc->tc", weights, line)
    for collar, shoulder in ((13, 16), (14, 17)):
        joints[:, collar] = np.einsum("p,tpc->tc", COLLAR, joints[:, [shoulder, 12, 9]])
    return joints
