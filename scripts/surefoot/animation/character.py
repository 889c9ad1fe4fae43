"""A rig as a glTF scene, which gives a GLB file with the new animation."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from surefoot.animation.figure import add_figure
from surefoot.animation.rig import Rig, reference_frame, unmoved_bvh
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.files.scenes import C3D_ADVICE, is_scene
from surefoot.mocap.body.hierarchy import Hierarchy
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.formats.bvh.parser import Bvh
from surefoot.mocap.formats.gltf.document import Gltf, refusing_damage
from surefoot.mocap.formats.gltf.scene import USUAL_FPS, Scene
from surefoot.mocap.formats.gltf.transforms import Pose, Transform

UNCHANGED = 1e-6


def _require_size(scene: Scene, settings: CaptureSettings) -> None:
    """Refuses a scale of 0 on the body. Elsewhere it only hides a part, such as a weapon."""
    whole = {n: own._replace(scale=np.ones((1, 3))) for n, own in scene.rest_pose.items()}
    tree = Hierarchy(scene.hierarchy(whole), settings.joint_names)
    body = {scene.joints[n] for joint in tree.found.values() for n in tree.path_to(joint)}
    for node, own in scene.rest_pose.items():
        if (node in body or node not in scene.joints) and not own.scale.all():
            raise UserError(f"its node {scene.name_of(node)} has a scale of 0. Set that to 1")


def _reference_pose(scene: Scene, settings: CaptureSettings) -> Pose:
    """Returns the rest pose, or if it is no human pose, the straightest of the first animation."""
    pose = scene.rest_pose
    at_rest = humanml3d_joints(scene.as_bvh(pose), settings.joint_names)
    for animation in list(scene.animations.values())[:1]:
        played = scene.played(animation)
        frames = humanml3d_joints(scene.as_bvh(played), settings.joint_names)
        if chosen := reference_frame(np.concatenate([at_rest, frames])):
            return {node: own.at(chosen - 1) for node, own in played.items()}
    return pose


def _continuous(quaternions: Floats) -> Floats:
    """Blender interpolates each component by itself, so no sign may change between two keys."""
    flips = np.where(np.vecdot(quaternions[1:], quaternions[:-1]) < 0, -1, 1)
    return np.asarray(quaternions * np.cumprod([1, *flips])[:, None])


@dataclass(frozen=True)
class Character:
    rig: Rig
    scene: Scene
    reference: Pose
    """The scene's nodes in the rig's reference pose."""
    to_scene: Floats
    """[3, 3], the map from the rig's units and axes to the scene's."""

    @classmethod
    def read(cls, path: Path, settings: CaptureSettings) -> Self:
        if path.suffix.lower() == ".c3d":
            raise UserError(C3D_ADVICE)
        if not is_scene(path):
            return cls.of_rig(Rig.of(path.read_bytes(), settings))
        with refusing_damage():
            scene = Scene.read(path, with_meshes=True)
            scene.require_one_figure(settings.joint_names)
            _require_size(scene, settings)
            reference = _reference_pose(scene, settings)
            fps = next(map(scene.fps_of, scene.animations.values()), USUAL_FPS)
            tree = Hierarchy(scene.hierarchy(reference), settings.joint_names)
            scene.document.drop_animations()
        up = "y" if settings.up == "auto" else settings.up
        rig = Rig.of(unmoved_bvh(tree, fps), settings.model_copy(update={"up": up}))
        rig = replace(rig, has_soles=bool(scene.skinned) and reference is scene.rest_pose)
        return cls(rig, scene, reference, np.eye(3))._with_a_body()

    @classmethod
    def of_rig(cls, rig: Rig) -> Self:
        """Makes an upright character in metres.

        BVH has no unit, so its legs get HumanML3D's length.
        """
        to_scene, document, nodes = rig.to_our_size * rig.axes, Gltf(), dict[int, int]()
        places = rig.reference.transforms(set(rig.named_joints))[0]
        for number in rig.named_joints:
            joint = rig.reference.joints[number]
            bone = to_scene @ (places[number] - places[joint.parent])[0]
            nodes[number] = document.add("nodes", name=joint.name, translation=bone.tolist())
            if joint.parent in nodes:
                above = document.all("nodes")[nodes[joint.parent]]
                above.setdefault("children", []).append(nodes[number])
        document.json["scene"] = document.add("scenes", nodes=[0])
        scene = Scene(document, joints=list(nodes.values()))
        return cls(rig, scene, scene.default_pose, to_scene)._with_a_body()

    @property
    def _nodes(self) -> dict[int, int]:
        """Returns the scene's node for each joint of the rig."""
        return dict(zip(self.rig.named_joints, self.scene.joints, strict=True))

    def _with_a_body(self) -> Self:
        if not self.scene.document.all("meshes"):
            for node, transform in self.reference.items():
                transform.write_into(self.scene.nodes[node])
            world = {node: matrices[0] for node, matrices in self.scene.in_world(self.reference)}
            found = {
                name: self._nodes[n] for name, n in self.rig.tree.found.items() if n in self._nodes
            }
            add_figure(self.scene, world, found, self.rig.pose @ self.rig.axes @ self.to_scene.T)
        return self

    def _pose(self, moved: Bvh) -> Pose:
        """Each node turns, in the world, by as much as its joint has turned from the reference."""
        wanted, turn = set(self._nodes), polar(self.to_scene)[0]
        (places, turns), (rest_places, rest_turns) = (
            each.transforms(wanted) for each in (moved, self.rig.reference)
        )
        world, pose = dict(self.scene.in_world(self.reference)), dict(self.reference)
        for number, node in self._nodes.items():
            parent, own = moved.joints[number].parent, self.reference[node]
            holder = self.scene.parents.get(node)
            above = np.eye(3) if holder is None else world[holder][0, :3, :3]
            back = rest_turns[parent] @ turns[parent].mT
            axes = polar(above)[0].T @ turn
            local = axes @ back @ turns[number] @ rest_turns[number].mT @ axes.T
            rotation = Rotation.from_matrix(local) * Rotation.from_quat(own.rotation)
            bone = np.matvec(back, places[number] - places[parent])
            shift = (bone - rest_places[number] + rest_places[parent]) @ self.to_scene.T
            translation = own.translation + shift @ np.linalg.pinv(above).T
            pose[node] = Transform(translation, _continuous(rotation.as_quat()), own.scale)
        return pose

    def as_glb(self, moved: Bvh, name: str) -> bytes:
        """Returns a GLB file whose only animation is `moved`, a motion on `rig`."""
        document, tracks = copy.deepcopy(self.scene.document), {}
        times = np.arange(len(moved.values)) / round(moved.fps, 3)
        for node, transform in self._pose(moved).items():
            saved = Transform.of_node(entry := document.all("nodes")[node])
            for part, values, default in zip(Transform._fields, transform, saved, strict=True):
                if np.allclose(values, default, UNCHANGED, UNCHANGED):
                    continue
                if "matrix" in entry:  # glTF animates no node that has a matrix.
                    saved.write_into(entry)
                tracks[node, part] = np.broadcast_to(values, (len(times), values.shape[1]))
        document.add_animation(name, times, tracks)
        return document.as_glb()
