"""A BVH file of any humanoid skeleton."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.disk import digest_of
from surefoot.mocap.body.hierarchy import Hierarchy
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.body.names import without_namespace
from surefoot.mocap.formats.bvh import parser
from surefoot.mocap.formats.recording import Recording


def read(path: Path, settings: CaptureSettings) -> Recording:
    parsed, names = parser.read(path, settings.encoding), settings.joint_names
    at_rest = replace(parsed, values=np.zeros_like(parsed.values[:1]))
    joints, rest_pose = (humanml3d_joints(each, names) for each in (parsed, at_rest))
    rig = digest_of([without_namespace(joint.name) for joint in parsed.joints])
    tree = Hierarchy(parsed.joints, names)
    return Recording(joints, settings.fps or parsed.fps, rig, rest_pose, tree)
