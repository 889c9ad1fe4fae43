"""A rig as a glTF scene, which gives a GLB file with the new animation."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import ndimage
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from surefoot.animation.figure import add_figure
from surefoot.animation.floor import floor_work
from surefoot.animation.retargeting import Posed, channels
from surefoot.animation.rig import Rig, reference_frame, unmoved_bvh
from surefoot.animation.skin import Skin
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
TOUCHING, DEEPEST = 0.06, 0.03
"""In metres, the height under which a joint lies on the floor, and how far skin may dip into it."""
EASING = 0.03  # seconds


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


def _under_a_root(scene: Scene) -> Scene:
    """Puts a bone between the skeleton and what holds it. It moves nothing until it is animated."""
    document, top = scene.document, scene.joints[0]
    root, holder = document.add("nodes", name="root", children=[top]), scene.parents.get(top)
    lists = [each.get("nodes", []) for each in document.all("scenes")]
    for siblings in lists if holder is None else [scene.nodes[holder]["children"]]:
        siblings[:] = [root if node == top else node for node in siblings]
    for skin in (each for each in document.all("skins") if top in each["joints"]):
        if "inverseBindMatrices" in skin:
            binds = (
                document.array(skin["inverseBindMatrices"])
                .reshape(-1, 4, 4)
                .mT[: len(skin["joints"])]
            )
            own = scene.rest_pose[top].as_matrices()[0] @ binds[skin["joints"].index(top)]
            own[3] = 0, 0, 0, 1
            skin["inverseBindMatrices"] = document.add_array(np.concatenate([binds, [own]]).mT)
        skin["joints"].append(root)
        if skin.get("skeleton") == top:
            skin["skeleton"] = root
    return Scene(document, [root, *scene.joints])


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
    skin: Skin | None = None

    @classmethod
    def read(cls, path: Path, settings: CaptureSettings, *, with_root: bool = False) -> Self:
        """`with_root` gives a scene a root bone, if its hips have none above them."""
        if path.suffix.lower() == ".c3d":
            raise UserError(C3D_ADVICE)
        if not is_scene(path):
            return cls.of_rig(Rig.of(path.read_bytes(), settings))
        with refusing_damage():
            scene = Scene.read(path, with_meshes=True)
            scene.require_one_figure(settings.joint_names)
            _require_size(scene, settings)
            if with_root and Hierarchy(
                scene.hierarchy(scene.rest_pose), settings.joint_names
            ).above_legs == [0]:
                scene = _under_a_root(scene)
            reference = _reference_pose(scene, settings)
            fps = next(map(scene.fps_of, scene.animations.values()), USUAL_FPS)
            tree = Hierarchy(scene.hierarchy(reference), settings.joint_names)
            scene.document.drop_animations()
        up = "y" if settings.up == "auto" else settings.up
        rig = Rig.of(unmoved_bvh(tree, fps), settings.model_copy(update={"up": up}))
        rig = replace(rig, has_soles=bool(scene.skinned) and reference is scene.rest_pose)
        with refusing_damage():
            skin = Skin.of(scene) if rig.has_soles else None
        return cls(rig, scene, reference, np.eye(3), skin)._with_a_body()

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
            rotation = Rotation.from_matrix(local, assume_valid=True) * Rotation(own.rotation)
            bone = np.matvec(back, places[number] - places[parent])
            shift = (bone - rest_places[number] + rest_places[parent]) @ self.to_scene.T
            translation = own.translation + shift @ np.linalg.pinv(above).T
            pose[node] = Transform(translation, _continuous(rotation.as_quat()), own.scale)
        return pose

    def on_the_floor(self, motion: Posed, joints: Floats, fps: float) -> Posed:
        """Lifts or lowers the character, so that in floor work its skin touches as `joints` do."""
        if not self.skin:
            return motion
        frames = np.linspace(0, len(joints) - 1, len(motion.path))
        share, above = (
            np.interp(frames, np.arange(len(joints)), each)
            for each in (floor_work(joints), joints[..., 1].min(1))
        )
        lowest = self.skin.lowest(self._pose(channels(motion, self.rig)))
        shift = share * ((above - TOUCHING).clip(0) / self.rig.to_our_size - lowest)
        eased = ndimage.gaussian_filter1d(shift, EASING * fps, mode="nearest")
        lift = np.maximum(np.minimum(eased, shift + DEEPEST), -DEEPEST - lowest)
        return motion._replace(path=motion.path + lift[:, None] * (0, 1, 0))

    def as_glb(self, animations: Mapping[str, Bvh], extras: Mapping[str, Any] = {}) -> bytes:
        """Returns a GLB file with these motions on `rig`. `extras` go with those of their names."""
        document = copy.deepcopy(self.scene.document)
        poses = {name: self._pose(moved) for name, moved in animations.items()}
        # Every animation has the same channels, or a player would keep one's pose in the next.
        animated = []
        for node in self.reference:
            saved = Transform.of_node(entry := document.all("nodes")[node])
            for part, default in zip(Transform._fields, saved, strict=True):
                values = (getattr(pose[node], part) for pose in poses.values())
                if not all(np.allclose(each, default, UNCHANGED, UNCHANGED) for each in values):
                    animated.append((node, part, default.shape[1]))
                    if "matrix" in entry:  # glTF animates no node that has a matrix.
                        saved.write_into(entry)
        for name, moved in animations.items():
            times = np.arange(len(moved.values)) / round(moved.fps, 3)
            tracks = {
                (node, part): np.broadcast_to(getattr(poses[name][node], part), (len(times), width))
                for node, part, width in animated
            }
            more = {"extras": extras[name]} if name in extras else {}
            document.add_animation(name, times, tracks, **more)
        return document.as_glb()
