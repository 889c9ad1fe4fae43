"""22 joint positions as SMPL-X's parameters, in the `.npz` file that Blender's add-on reads."""

import io

import numpy as np
from scipy.spatial.transform import Rotation

from surefoot.animation.geometry import swing, unit
from surefoot.animation.retargeting import LIMBS, chest_axes, pelvis_axes, upper_bone
from surefoot.disk.arrays import Floats
from surefoot.mocap.formats.smpl.body_model import BETAS, PARENTS, posed_joints

FPS = 30  # The add-on refuses a lower rate.
SMPLX_JOINTS = 55
TO_Z_UP = Rotation.from_euler("x", 90, degrees=True).as_matrix()
CHILDREN = [[child for child, own in enumerate(PARENTS) if own == j] for j in range(len(PARENTS))]


def _best_turn(at_rest: Floats, seen: Floats) -> Floats:
    """Returns the rotations [T, 3, 3] that best take [N, 3] to [T, N, 3], by Kabsch's algorithm."""
    left, _, right = np.linalg.svd(seen.mT @ at_rest)
    left[..., -1] *= np.linalg.det(left @ right)[:, None]
    return np.asarray(left @ right)


def joint_turns(joints: Floats, rest: Floats, fps: float) -> Floats:
    """Returns world rotations [T, 22, 3, 3]. SMPL's rest axes are the world's in every joint."""
    turns, limbs = np.empty((*joints.shape, 3)), {limb.joints[0]: limb for limb in LIMBS}
    for joint, (parent, children) in enumerate(zip(PARENTS, CHILDREN, strict=True)):
        at_rest, seen = rest[children] - rest[joint], joints[:, children] - joints[:, [joint]]
        if limb := limbs.get(joint):
            body = pelvis_axes if parent == 0 else chest_axes
            now, then = (upper_bone(limb, each, body(each), fps) for each in (joints, rest[None]))
            turns[:, joint] = now @ then.mT
        elif len(children) > 1:
            turns[:, joint] = _best_turn(unit(at_rest), unit(seen))
        elif children:
            above = turns[:, parent]
            turns[:, joint] = swing(above @ at_rest[0], seen[:, 0]) @ above
        else:
            turns[:, joint] = turns[:, parent]
    return turns


def as_smpl(joints: Floats, rest: Floats, gender: str, fps: float = FPS, **notes: str) -> bytes:
    """Fits joints [T, 22, 3] at `fps` with Y up to the body `rest`, in AMASS's layout."""
    turns = TO_Z_UP @ joint_turns(joints, rest, fps)
    turns[:, 1:] = turns[:, PARENTS[1:]].mT @ turns[:, 1:]
    body = Rotation.from_matrix(turns).as_rotvec()
    # The body's bones are not ours, and the differences are spread over all its joints.
    translation = (joints @ TO_Z_UP.T - posed_joints(rest, body, np.zeros(3))).mean(1)
    poses = np.zeros((len(joints), 3 * SMPLX_JOINTS), np.float32)
    poses[:, : body[0].size] = body.reshape(len(body), -1)
    np.savez(
        content := io.BytesIO(),
        allow_pickle=False,
        poses=poses,
        root_orient=poses[:, :3],
        pose_body=poses[:, 3 : body[0].size],
        trans=translation.astype(np.float32),
        betas=np.zeros(BETAS, np.float32),
        gender=gender,
        mocap_frame_rate=float(fps),
        **notes,
    )
    return content.getvalue()
