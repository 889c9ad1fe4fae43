"""An FBX file's meshes, skins and materials, as glTF has them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.disk.arrays import Floats
from surefoot.mocap.formats.gltf.document import Gltf, Json, image_type

INFLUENCES = 4


def _matrix(columns: Any) -> Floats:
    return np.vstack([np.transpose(columns), (0, 0, 0, 1)])


def _by_corner(attribute: Any) -> Floats:
    return np.asarray(np.array(list(attribute.values))[list(attribute.indices)])


def _triangles(corners: list[int], places: Floats) -> Iterator[list[int]]:
    """Clips one ear after another, as a polygon may be concave."""
    while len(corners) > 3:
        own = places[corners] - places[corners[0]]
        following = np.roll(own, -1, 0)
        normal = np.cross(own, following).sum(0)
        for tip in range(len(corners)):
            ear = own[[tip - 2, tip - 1, tip]]
            inwards = np.cross(normal, np.roll(ear, -1, 0) - ear)
            depths = np.vecdot(np.delete(own, [tip - 2, tip - 1, tip], 0)[:, None] - ear, inwards)
            if (ear[2] - ear[0]) @ inwards[0] > 0 and not (depths >= 0).all(1).any():
                break
        yield [corners[tip - 2], corners[tip - 1], corners[tip]]
        corners.pop(tip - 1)
    yield from ([corners] if len(corners) == 3 else [])


def _clusters(node: Any) -> list[Any]:
    skins = list(node.mesh.skin_deformers)
    return [cluster for skin in skins[:1] for cluster in skin.clusters if cluster.bone_node]


def _weights(node: Any, joints: list[int], numbers: dict[int, int]) -> tuple[NDArray[Any], Floats]:
    """Returns [vertices, 4] joints and weights. A vertex with none follows the mesh's own node."""
    weights = np.zeros((node.mesh.num_vertices, max(len(joints), INFLUENCES)), np.float32)
    for cluster in _clusters(node):
        joint = joints.index(numbers[cluster.bone_node.typed_id])
        weights[list(cluster.vertices), joint] += np.maximum(list(cluster.weights), 0)
    if (loose := ~weights.any(1)).any():
        weights[loose, joints.index(numbers[node.typed_id])] = 1
    strongest = np.argsort(-weights, axis=1, kind="stable")[:, :INFLUENCES]
    kept = np.take_along_axis(weights, strongest, 1)
    return strongest * (kept > 0), kept / kept.sum(1, keepdims=True)


class Meshes:
    def __init__(self, document: Gltf, numbers: dict[int, int], path: Path) -> None:
        """`numbers` are the document's nodes, by ufbx's ids."""
        self.document, self.numbers, self.path = document, numbers, path
        self.materials: dict[int, int] = {}

    def _texture(self, texture: Any) -> Json | None:
        """Embeds a texture that lies within the file, or where exporters put it beside it."""
        relative = Path(texture.relative_filename.replace("\\", "/").lstrip("/"))
        name, folder = re.split(r"[/\\]", texture.filename or str(relative))[-1], self.path.parent
        places = folder / relative, folder / name, self.path.with_suffix(".fbm") / name
        beside = (place.read_bytes() for place in places if place.is_file())
        content = texture.content or next(beside, b"")
        if (kind := image_type(content)) not in ("image/png", "image/jpeg"):
            why = "is neither PNG nor JPEG" if content else "is missing"
            print(f"The texture {name} {why}, and the GLB goes without it.", file=sys.stderr)
            return None
        image = self.document.add(
            "images", bufferView=self.document.add_view(content), mimeType=kind
        )
        return {"index": self.document.add("textures", source=image)}

    def _material(self, material: Any) -> int:
        if material.typed_id not in self.materials:
            maps = material.pbr
            colour, normals = (
                m.texture and self._texture(m.texture) for m in (maps.base_color, maps.normal_map)
            )
            surface: Json = {"metallicFactor": 0}
            for name, own in (("metallic", maps.metalness), ("roughness", maps.roughness)):
                if own.has_value:
                    surface[f"{name}Factor"] = float(np.clip(own.value_vec4.x, 0, 1))
            if colour:
                surface["baseColorTexture"] = colour
            elif maps.base_color.has_value:
                surface["baseColorFactor"] = [*np.clip(maps.base_color.value_vec4[:3], 0, 1), 1]
            more = {"normalTexture": normals} if normals else {}
            self.materials[material.typed_id] = self.document.add(
                "materials", name=material.name, pbrMetallicRoughness=surface, **more
            )
        return self.materials[material.typed_id]

    def _skin(self, node: Any) -> int | None:
        if not (clusters := _clusters(node)):
            return None
        bound = {self.numbers[c.bone_node.typed_id]: c.geometry_to_bone for c in clusters}
        pairs = (zip(cluster.vertices, cluster.weights, strict=True) for cluster in clusters)
        if len({v for each in pairs for v, weight in each if weight > 0}) < node.mesh.num_vertices:
            bound.setdefault(self.numbers[node.typed_id], node.geometry_to_node)
        return self.document.add_skin(list(bound), np.array(list(map(_matrix, bound.values()))))

    def mark(self, node: Any) -> None:
        """Notes only that the node is a mesh, and the pose in which its skin was bound."""
        self._skin(node)
        self.document.all("nodes")[self.numbers[node.typed_id]]["mesh"] = 0

    def _attributes(self, node: Any, skin: int | None) -> dict[str, NDArray[Any]]:
        """Returns glTF's attributes for each corner of each face."""
        mesh, placing = node.mesh, _matrix(node.geometry_to_node) if skin is None else np.eye(4)
        normals = _by_corner(mesh.vertex_normal) @ np.linalg.pinv(placing[:3, :3])
        normals[~normals.any(1)] = 0, 1, 0
        attributes = {
            "POSITION": _by_corner(mesh.vertex_position) @ placing[:3, :3].T + placing[:3, 3],
            "NORMAL": normals / np.linalg.norm(normals, axis=1, keepdims=True),
        }
        has_uv = mesh.vertex_uv.exists
        uv = _by_corner(mesh.vertex_uv) if has_uv else np.zeros((len(normals), 2))
        attributes["TEXCOORD_0"] = uv * (1, -1) + (0, 1)
        if skin is not None:
            joints = self.document.all("skins")[skin]["joints"]
            of_corners = (
                each[list(mesh.vertex_indices)] for each in _weights(node, joints, self.numbers)
            )
            attributes |= dict(zip(("JOINTS_0", "WEIGHTS_0"), of_corners, strict=True))
        return attributes

    def add(self, node: Any) -> None:
        mesh, document = node.mesh, self.document
        if list(mesh.blend_deformers):
            print(f"The GLB goes without the blend shapes of {node.name}.", file=sys.stderr)
        attributes = self._attributes(node, skin := self._skin(node))
        faces, materials, primitives = list(mesh.faces), list(node.materials), []
        for part in (part for part in mesh.material_parts if part.num_triangles):
            polygons = (list(range(faces[n].index_begin, sum(faces[n]))) for n in part.face_indices)
            corners = np.ravel([t for p in polygons for t in _triangles(p, attributes["POSITION"])])
            rows = np.hstack([values[corners] for values in attributes.values()])
            _, first, triangles = np.unique(rows, return_index=True, return_inverse=True, axis=0)
            shared = {name: values[corners[first]] for name, values in attributes.items()}
            primitives.append(document.add_primitive(triangles, **shared))
            if part.index < len(materials):
                primitives[-1]["material"] = self._material(materials[part.index])
        shown = document.add("meshes", name=node.name, primitives=primitives)
        number = self.numbers[node.typed_id]
        if skin is None:
            document.all("nodes")[number]["mesh"] = shown
            return
        # glTF ignores the transforms above a skinned mesh, and wants none there.
        own = {"name": node.name, "mesh": shown, "skin": skin}
        if list(node.children) or number in document.all("skins")[skin]["joints"]:
            document.all("nodes")[number]["name"] += " origin"
            number = document.add("nodes", **own)
        else:
            document.all("nodes")[self.numbers[node.parent.typed_id]]["children"].remove(number)
            document.all("nodes")[number] = own
        document.all("scenes")[0]["nodes"].append(number)
