"""The skeleton among a scene's nodes, and its animations."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.mocap.body.names import meanings
from surefoot.mocap.formats import fbx
from surefoot.mocap.formats.bvh.parser import MOST_JOINTS, Bvh, Joint
from surefoot.mocap.formats.gltf.document import Gltf, Json
from surefoot.mocap.formats.gltf.transforms import UNMOVED, Pose, Transform, sampled

USUAL_FPS, KEY_RATES = 30.0, (20, 240)
MOST_JOINT_FRAMES = 5 * 10**6
MOVES = ["xposition", "yposition", "zposition"]


def plain_name(name: str) -> str:
    """Returns a name that is safe in a file's name.

    An animation's name becomes part of a clip's id, and so of a file's name.
    """
    spelled = re.sub(r"[/\\\x00-\x1f]|^\.", "_", unicodedata.normalize("NFC", name).strip())
    return " ".join(spelled.encode(errors="replace")[:100].decode(errors="ignore").split())


class Scene:
    """A scene's skeleton and animations. Use it within `gltf.refusing_damage`."""

    def __init__(self, document: Gltf, joints: list[int] | None = None) -> None:
        """`joints` are the skeleton's nodes in depth, where they need not be looked for."""
        self.document, self.nodes = document, document.all("nodes")
        self.parents = {c: n for n, node in enumerate(self.nodes) for c in node.get("children", [])}
        self.skinned = {joint for skin in document.all("skins") for joint in skin["joints"]}
        tops = (n for n in range(len(self.nodes)) if n not in self.parents)
        self.trees = [tree for top in tops if (tree := self._tree(top))]
        if not self.trees:
            raise UserError("it holds no skeleton")
        self.joints = joints or max(
            self.trees, key=lambda tree: (self._parts(tree).total(), len(tree))
        )
        if len(self.joints) > MOST_JOINTS:
            raise UserError(f"it has more than {MOST_JOINTS} joints")

    @classmethod
    def read(cls, path: Path, *, with_meshes: bool = False) -> Self:
        is_fbx = path.suffix.lower() == ".fbx"
        document = Gltf.parse(fbx.as_glb(path, with_meshes) if is_fbx else path.read_bytes(), path)
        if with_meshes:
            document.embed_images(path)
        return cls(document)

    def _children(self, node: int) -> list[int]:
        """Lists a node's children, without meshes and cameras, which may be named as limbs are."""
        children = dict.fromkeys(self.nodes[node].get("children", []))
        own = (child for child in children if self.parents[child] == node and child >= 0)
        return [child for child in own if self._is_joint(child)]

    def _is_joint(self, number: int) -> bool:
        node = self.nodes[number]
        return number in self.skinned or "children" in node or not node.keys() & {"mesh", "camera"}

    def _tree(self, top: int) -> list[int]:
        while top not in self.skinned and len(only := self._children(top)) == 1:
            (top,) = only
        tree, waiting = [], ([top] if self._is_joint(top) else [])
        while waiting:
            tree.append(waiting.pop())
            waiting += reversed(self._children(tree[-1]))
        return tree

    def name_of(self, node: int) -> str:
        """Returns the node's name as a BVH file can hold it."""
        name = re.sub(r"[{}]", "_", self.nodes[node].get("name", "")).encode(errors="replace")
        return " ".join(name.decode().split()) or f"node{node}"

    def _parts(self, tree: list[int]) -> Counter[tuple[str | None, str]]:
        """Counts the joints named as each part of a body.

        A child of the same part is not counted.
        """
        said = dict(zip(tree, meanings(tuple(map(self.name_of, tree))), strict=True))
        outer = (own for node, own in said.items() if own != said.get(self.parents.get(node, -1)))
        return Counter((side, part) for side, part, _ in outer if part)

    def require_one_figure(self, joint_map: Mapping[str, str | None]) -> None:
        parts = sum(map(self._parts, self.trees), Counter())
        ends = (parts[side, part] for side in ("left", "right") for part in ("ankle", "wrist"))
        if (figures := min(ends)) > 1 and not joint_map:
            raise UserError(f"it holds {figures} figures. Export each into a file of its own")

    @cached_property
    def lineage(self) -> list[int]:
        """Returns the nodes above the skeleton, and then its own."""
        above = [self.joints[0]]
        while above[-1] in self.parents:
            above.append(self.parents[above[-1]])
        return [*above[:0:-1], *self.joints]

    @cached_property
    def default_pose(self) -> Pose:
        return {node: Transform.of_node(self.nodes[node]) for node in self.lineage}

    @cached_property
    def rest_pose(self) -> Pose:
        """Returns the pose in which the skin was bound.

        Nodes are often saved in mid-action instead.
        """
        pose = dict(self.default_pose)
        for skin in reversed(self.document.all("skins")):
            if "inverseBindMatrices" not in skin:
                continue
            matrices = self.document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
            pairs = zip(skin["joints"], matrices, strict=False)
            inverse = {node: matrix for node, matrix in pairs if np.linalg.det(matrix)}
            for node in inverse.keys() & pose.keys():
                if (parent := self.parents.get(node)) in inverse:
                    bound = Transform.of_matrix(inverse[parent] @ np.linalg.inv(inverse[node]))
                    if np.allclose(bound.scale, pose[node].scale, rtol=0.01):
                        pose[node] = bound._replace(scale=pose[node].scale)
        return pose

    def in_world(self, pose: Pose) -> Iterator[tuple[int, Floats]]:
        """Yields each node of the lineage with its [frames or 1, 4, 4]. Only one branch is kept."""
        branch: list[tuple[int | None, Floats]] = [(None, np.eye(4))]
        for node in self.lineage:
            while branch[-1][0] != self.parents.get(node):
                branch.pop()
            branch.append((node, branch[-1][1] @ pose[node].as_matrices()))
            yield node, branch[-1][1]

    def _bones(self, pose: Pose) -> list[Floats]:
        """Returns [frames or 1, 3] from each joint's parent to it, in the world's axes."""
        places = {node: matrices[:, :3, 3].copy() for node, matrices in self.in_world(pose)}
        root, *others = self.joints
        return [places[root], *(places[node] - places[self.parents[node]] for node in others)]

    def hierarchy(self, pose: Pose) -> list[Joint]:
        """Returns the skeleton as BVH has it, with `pose` at rest, and only position channels."""
        numbers = {node: number for number, node in enumerate(self.joints)}
        return [
            Joint(self.name_of(node), numbers.get(self.parents.get(node, -1), -1), bone[0], MOVES)
            for node, bone in zip(self.joints, self._bones(pose), strict=True)
        ]

    def as_bvh(self, pose: Pose, fps: float = USUAL_FPS) -> Bvh:
        values = np.concatenate(np.broadcast_arrays(*self._bones(pose)), 1)
        if not np.isfinite(values).all():
            raise UserError("its nodes have values that are not finite")
        return Bvh(self.hierarchy(self.rest_pose), fps, values)

    def _channels(self, animation: Json) -> Iterator[tuple[int, str, Json]]:
        for channel in animation["channels"]:
            node, part = channel["target"].get("node"), channel["target"]["path"]
            if part == "pointer":  # One that leads to no node animates a material or a light.
                pointer = channel["target"]["extensions"]["KHR_animation_pointer"]["pointer"]
                if found := re.fullmatch(r"/nodes/(\d+)/(\w+)", pointer):
                    node, part = int(found[1]), found[2]
            if node in self.default_pose and part in UNMOVED:
                yield node, part, animation["samplers"][channel["sampler"]]

    @cached_property
    def animations(self) -> dict[str, Json]:
        """Returns those animations that move the skeleton, by name.

        A repeated name gets a number.
        """
        found: dict[str, Json] = {}
        for number, animation in enumerate(self.document.all("animations")):
            name = plain_name(animation.get("name", "")) or f"animation{number}"
            while name.casefold() in map(str.casefold, found):
                name += f"_{number}"
            if any(self._channels(animation)):
                found[name] = animation
        return found

    def _keys(self, animation: Json) -> dict[int, Floats]:
        inputs = {sampler["input"] for _, _, sampler in self._channels(animation)}
        return {accessor: self.document.array(accessor)[:, 0] for accessor in inputs}

    def fps_of(self, animation: Json) -> float:
        """Returns the rate of an animation's baked keys, since glTF has no frames."""
        keys = max(self._keys(animation).values(), key=len)
        steps = np.diff(keys)
        if len(steps) < 2 or steps.min() <= 0 or np.ptp(steps) > 0.1 * steps.mean():
            return USUAL_FPS
        rate = round(float(1 / steps.mean()), 2)
        return rate if KEY_RATES[0] <= rate <= KEY_RATES[1] else USUAL_FPS

    def played(self, animation: Json) -> Pose:
        """Returns the pose in each frame, from the first key to the last."""
        keys, fps = self._keys(animation), self.fps_of(animation)
        start, end = min(k[0] for k in keys.values()), max(k[-1] for k in keys.values())
        frames = int((end - start) * fps + 0.1) + 1
        if frames * len(self.joints) > MOST_JOINT_FRAMES:
            raise UserError(
                f"it has {frames:,} frames of {len(self.joints)} joints, and their product may be "
                f"{MOST_JOINT_FRAMES:,}. Export it in parts"
            )
        pose, times = dict(self.default_pose), start + np.arange(frames) / fps
        for node, part, sampler in self._channels(animation):
            values, kind = self.document.array(sampler["output"]), sampler.get("interpolation")
            rows = sampled(keys[sampler["input"]], values, kind or "LINEAR", times)
            pose[node] = pose[node]._replace(**{part: rows})
        # A pose that is held for a time still lasts that long.
        root = pose[self.joints[0]]
        pose[self.joints[0]] = root._replace(scale=np.broadcast_to(root.scale, (frames, 3)))
        return pose

    def animation_called(self, name: str | None, file: Path) -> Json:
        if not self.animations:
            raise UserError("it holds no animation of its skeleton")
        wanted = None if name is None else plain_name(name).casefold()
        fitting = [each for each in self.animations if wanted in (None, each.casefold())]
        if len(fitting) == 1:
            return self.animations[fitting[0]]
        first, names = next(iter(self.animations)), ", ".join(self.animations)
        fault = f"has no animation {name!r}" if name else f"holds {len(fitting)} animations"
        raise UserError(f"it {fault}. Name one as {file.name}/{first}. They are {names}")
