"""Where a character's skin is lowest in each frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from surefoot.disk.arrays import Floats
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.formats.gltf.transforms import Pose

DIRECTIONS = Rotation.create_group("I").apply((1, 0.3, 0.1))
"""Sixty of them. A joint's outermost vertex in each is watched."""
MOST_OTHERS = 4000
"""So are this many others of a mesh, as those that several joints carry may bulge out."""


def _weighted(scene: Scene) -> Iterator[Floats]:
    """Yields each mesh's outermost vertices [vertices, nodes, 4], in each node's axes, weighted."""
    document, places = scene.document, {node: n for n, node in enumerate(scene.lineage)}
    for node in (each for each in scene.nodes if {"mesh", "skin"} <= each.keys()):
        skin = document.all("skins")[node["skin"]]
        binds: Floats = np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
        if "inverseBindMatrices" in skin:
            binds = document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        for primitive in document.all("meshes")[node["mesh"]]["primitives"]:
            named = (
                primitive["attributes"].get(name) for name in ("POSITION", "JOINTS_0", "WEIGHTS_0")
            )
            if None in (numbers := list(named)):
                continue
            points, joints, weights = map(document.array, numbers)
            joints = joints.astype(int)
            strongest = np.take_along_axis(joints, weights.argmax(1)[:, None], 1)[:, 0]
            groups = (np.flatnonzero(strongest == joint) for joint in np.unique(strongest))
            kept = np.unique([own[(points[own] @ DIRECTIONS.T).argmax(0)] for own in groups])
            kept = np.union1d(kept, np.arange(0, len(points), 1 + len(points) // MOST_OTHERS))
            nodes = np.array([places.get(joint, -1) for joint in skin["joints"]])[joints[kept]]
            local = np.matvec(binds[joints[kept]], np.c_[points[kept], np.ones(len(kept))][:, None])
            spread = np.zeros((len(kept), len(places), 4))
            np.add.at(
                spread, (np.arange(len(kept))[:, None], nodes), local * weights[kept, :, None]
            )
            # What hangs on another skeleton does not move with this one.
            yield spread[((nodes >= 0) | (weights[kept] == 0)).all(1)]


@dataclass(frozen=True)
class Skin:
    scene: Scene
    vertices: Floats

    @classmethod
    def of(cls, scene: Scene) -> Self | None:
        found = [each for each in _weighted(scene) if len(each)]
        return cls(scene, np.concatenate(found)) if found else None

    def lowest(self, pose: Pose) -> Floats:
        """Returns the height of the lowest vertex in each frame, in the scene's metres."""
        upwards = np.broadcast_arrays(*(each[:, 1] for _, each in self.scene.in_world(pose)))
        rows = np.concatenate(upwards, 1)  # [frames, nodes * 4]
        parts = np.array_split(rows, 1 + len(rows) // 1024)
        return np.concatenate(
            [(part @ self.vertices.reshape(-1, rows.shape[1]).T).min(1) for part in parts]
        )
