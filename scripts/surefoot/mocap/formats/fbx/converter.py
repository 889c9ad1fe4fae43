"""The program that prints an FBX file as GLB. It takes the file, and `meshes` to include those."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from surefoot.mocap.formats.fbx import UNREADABLE
from surefoot.mocap.formats.fbx.meshes import Meshes
from surefoot.mocap.formats.gltf.document import Gltf

PARTS = "translation", "rotation", "scale"
MOST_NODE_FRAMES = 5 * 10**6


class Kept:
    """Stands for an object of ufbx, and keeps it and all that is read from it alive.

    ufbx 0.0.5 caches the objects that it hands out without counting that reference, so reading
    one again after Python has freed it crashes.
    """

    objects: list[Any] = []

    def __init__(self, own: Any) -> None:
        self.own = own
        self.objects.append(own)

    @classmethod
    def of(cls, value: Any) -> Any:
        is_plain = value is None or isinstance(value, int | float | str | bytes | tuple)
        return value if is_plain else cls(value)

    def __getattr__(self, name: str) -> Any:
        return self.of(getattr(self.own, name))

    def __iter__(self) -> Iterator[Any]:
        return (self.of(self.own[place]) for place in range(len(self.own)))


def _is_shown(node: Any) -> bool:
    return bool(node.mesh and node.mesh.num_triangles and node.visible)


def _wanted_nodes(scene: Any) -> list[Any]:
    """Lists bones, meshes and what carries them; markers could be mistaken for joints."""
    nodes = list(scene.nodes)
    if not any(node.bone for node in nodes):
        return nodes
    wanted = {cluster.bone_node.typed_id for cluster in scene.skin_clusters if cluster.bone_node}
    for node in reversed(nodes):  # Parents come before their children.
        if node.bone or _is_shown(node) or node.typed_id in wanted:
            wanted |= {node.typed_id, (node.parent or node).typed_id}
    return [node for node in nodes if node.typed_id in wanted]


def _add_animation(document: Gltf, stack: Any, nodes: list[Any], fps: float) -> None:
    """Bakes an animation. ufbx works out layers, pivots and pre-rotations for each frame."""
    frames = int((stack.time_end - stack.time_begin) * fps + 0.1) + 1
    if frames * len(nodes) > MOST_NODE_FRAMES:
        raise ValueError(f"{stack.name} is too long, with {frames:,} frames of {len(nodes)} nodes")
    times, anim, tracks = np.arange(max(frames, 1)) / fps, stack.anim.own, {}
    for number, node in enumerate(nodes):
        played = (node.own.evaluate_transform(anim, stack.time_begin + time) for time in times)
        for part, values in zip(PARTS, zip(*played, strict=True), strict=True):
            if {*values} != {getattr(node.local_transform, part)}:
                tracks[number, part] = values
    document.add_animation(stack.name, times, tracks)


def convert(path: Path, with_meshes: bool) -> Gltf:
    loaded = ufbx.load_memory(
        path.read_bytes(),
        file_format=ufbx.FileFormat.FBX,
        target_axes=ufbx.axes_right_handed_y_up,
        target_unit_meters=1.0,
        generate_missing_normals=True,
        inherit_mode_handling=ufbx.InheritModeHandling.COMPENSATE,
    )
    scene, document = Kept(loaded), Gltf()
    nodes = _wanted_nodes(scene)
    numbers = {node.typed_id: number for number, node in enumerate(nodes)}
    for node in nodes:
        transform = dict(zip(PARTS, map(list, node.local_transform), strict=True))
        number = document.add("nodes", name=node.name or "node", **transform)
        if node.parent:
            parent = document.all("nodes")[numbers[node.parent.typed_id]]
            parent.setdefault("children", []).append(number)
    document.json["scene"] = document.add("scenes", nodes=[0])
    meshes = Meshes(document, numbers, path)
    for node in filter(_is_shown, nodes):
        meshes.add(node) if with_meshes else meshes.mark(node)
    for entry in document.all("nodes"):
        if entry.get("children") == []:
            del entry["children"]
    for stack in scene.anim_stacks:
        _add_animation(document, stack, nodes, scene.settings.frames_per_second)
    return document


if __name__ == "__main__":
    status = 0
    try:
        sys.stdout.buffer.write(convert(Path(sys.argv[1]), "meshes" in sys.argv[2:]).as_glb())
    except Exception as error:  # The caller shows it. An ordinary exit would crash.
        print(" ".join(str(error).split()) or repr(error), file=sys.stderr)
        status = UNREADABLE
    sys.stdout.flush()
    os._exit(status)
