"""An animation of a GLB, glTF or FBX file, on any humanoid skeleton."""

from functools import lru_cache
from pathlib import Path

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.disk import digest_of
from surefoot.files.scenes import file_and_animation, linked_files
from surefoot.mocap.body import orientation
from surefoot.mocap.body.hierarchy import Hierarchy
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.body.names import without_namespace
from surefoot.mocap.formats.gltf.document import refusing_damage
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.formats.recording import Recording


@lru_cache(1)
def _scene_at(file: Path, *states: tuple[int, int]) -> Scene:
    return Scene.read(file)


def _scene(file: Path) -> Scene:
    """Reads a scene once for all its animations, which are imported one after another."""
    found = (each.stat() for each in (file, *linked_files(file, "buffers")))
    return _scene_at(file.absolute(), *((each.st_size, each.st_ctime_ns) for each in found))


def animation_names(file: Path) -> list[str]:
    with refusing_damage():
        return list(_scene(file).animations)


def read(path: Path, settings: CaptureSettings) -> Recording:
    (file, name), names = file_and_animation(path), settings.joint_names
    with refusing_damage():
        scene = _scene(file)
        scene.require_one_figure(names)
        animation = scene.animation_called(name, file)
        moving = scene.as_bvh(scene.played(animation), scene.fps_of(animation))
        at_rest = scene.as_bvh(scene.rest_pose)
    joints, rest_pose = (humanml3d_joints(each, names) for each in (moving, at_rest))
    # Y is up in both formats, but exporters can be told otherwise. The rig then stands along Z.
    stands_otherwise = (
        orientation.straightness(rest_pose)[0] > orientation.STANDS_STRAIGHT
        and not orientation.is_upright(rest_pose)[0]
    )
    return Recording(
        joints,
        settings.fps or moving.fps,
        digest_of([without_namespace(joint.name) for joint in moving.joints]),
        rest_pose,
        Hierarchy(moving.joints, names),
        up=None if stands_otherwise else "y",
        may_be_stylised=bool(scene.skinned),
    )
