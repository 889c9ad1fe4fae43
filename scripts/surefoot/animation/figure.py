"""A simple figure for a skeleton without a mesh, so that any viewer shows the motion."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from PIL import ImageColor

from surefoot.animation.geometry import frame, length, unit
from surefoot.animation.picture import LEFT, RIGHT, TRUNK
from surefoot.disk.arrays import Floats
from surefoot.mocap.body.hierarchy import BONES
from surefoot.mocap.body.landmarks import NUMBERS
from surefoot.mocap.formats.gltf.scene import Scene

COLOURS = {"left": LEFT, "right": RIGHT, "trunk": TRUNK}
LIMB, BODY, HEAD, HAND = 0.06, 0.11, 0.13, 0.2  # in legs: three radii, and a length
WIDEST_AT = 0.3  # of the way along a bone
OCTAHEDRON = np.array(
    [face for side in range(4) for face in ((4, (side + 1) % 4, side), (5, side, (side + 1) % 4))]
)


def _corners(start: Floats, end: Floats, radius: float) -> Floats:
    """Returns a bone's corners, [6, 3]: four around the bone, and then its ends."""
    _, first, second = frame(end - start, np.eye(3)[np.abs(end - start).argmin()]).T
    around = radius * np.array([first, second, -first, -second])
    return np.vstack([start + WIDEST_AT * (end - start) + around, start, end])


def _bones(
    scene: Scene, places: dict[int, Floats], found: dict[str, int], pose: Floats
) -> Iterator[tuple[str, int, Floats]]:
    """Yields each bone's part of the body, the node that carries it, and its corners."""
    leg = float(length(np.diff(pose[[1, 4, 7]], axis=0)).sum())

    parents = dict(scene.parents)

    def path(node: int) -> list[int]:
        return [*path(parents[node]), node] if node != scene.joints[0] else [node]

    for inner, outer in BONES:  # An IK foot is drawn at the end of its shin.
        if {inner, outer} <= found.keys() and found[inner] not in path(found[outer]):
            parents[found[outer]] = found[inner]
    ends = {"trunk": [found["head"]]} | {
        side: [found[f"{side}_{end}"] for end in ("ankle", "wrist") if f"{side}_{end}" in found]
        for side in ("left", "right")
    }
    drawn = set.intersection(*(set(path(node)) for nodes in ends.values() for node in nodes))
    for part, nodes in ends.items():
        for node in (node for end in nodes for node in path(end) if node not in drawn):
            drawn.add(node)
            start, end = places[parent := parents[node]], places[node]
            if length(end - start) > 0.01 * leg:
                yield part, parent, _corners(start, end, (BODY if part == "trunk" else LIMB) * leg)
    skull = 2 * HEAD * leg * unit(pose[12] - pose[0])
    yield "trunk", found["head"], _corners(pose[15], pose[15] + skull, HEAD * leg)
    for side in ("left", "right"):
        ankle, toe, elbow, wrist = (
            pose[NUMBERS[f"{side}_{name}"]] for name in ("ankle", "toe", "elbow", "wrist")
        )
        hand = wrist + HAND * leg * unit(wrist - elbow)
        for name, start, end in (("ankle", ankle, toe), ("wrist", wrist, hand)):
            if f"{side}_{name}" in found:
                yield side, found[f"{side}_{name}"], _corners(start, end, 0.7 * LIMB * leg)


def add_figure(scene: Scene, world: dict[int, Floats], found: dict[str, int], pose: Floats) -> None:
    """Adds a mesh that is skinned to the skeleton. `world` [4, 4] places each node, and `pose` [22,
    3] the body.

    `found` are the nodes by the names of a joint map.
    """
    document, parts, primitives = scene.document, defaultdict(list), []
    for part, node, corners in _bones(scene, {n: m[:3, 3] for n, m in world.items()}, found, pose):
        parts[part].append((scene.joints.index(node), corners))
    for part, bones in parts.items():
        joints, places = zip(*bones, strict=True)
        alone = np.tile((1, 0, 0, 0), (6 * len(bones), 1))
        primitive = document.add_primitive(
            OCTAHEDRON + 6 * np.arange(len(bones))[:, None, None],
            POSITION=np.concatenate(places),
            JOINTS_0=np.repeat(joints, 6)[:, None] * alone,
            WEIGHTS_0=alone,
        )
        linear = [(value / 255) ** 2.2 for value in ImageColor.getrgb(COLOURS[part])]
        surface = {"baseColorFactor": [*linear, 1], "metallicFactor": 0}
        material = document.add("materials", name=part, pbrMetallicRoughness=surface)
        primitives.append(primitive | {"material": material})
    # A joint that a scale of 0 hides has no inverse, and carries none of the figure.
    binds = [world[n] if np.linalg.det(world[n]) else np.eye(4) for n in scene.joints]
    skin = document.add_skin(scene.joints, np.linalg.inv(binds))
    mesh = document.add("meshes", name="figure", primitives=primitives)
    figure = document.add("nodes", name="figure", mesh=mesh, skin=skin)
    top = scene.lineage[0]
    shown = [each for each in document.all("scenes") if top in each.get("nodes", [])]
    if not shown:
        document.json["scene"] = document.add("scenes", nodes=[top, figure])
    for each in shown:
        each["nodes"].append(figure)
