"""A glTF 2.0 document: its JSON as it was written, and one buffer.

The JSON stays plain, so that a character's meshes, materials and extensions pass through as
they are.
"""

import base64
import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.files.scenes import linked_file

type Json = dict[str, Any]

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
VERTICES, INDICES = 34962, 34963
IMAGES = {b"\x89PNG": "png", b"\xff\xd8": "jpeg", b"RIFF": "webp", b"\xabKTX": "ktx2"}
MOST_ELEMENTS = 10**7


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turns a damaged document's errors into a `UserError`.

    Any entry of a user's JSON may be absent, or of another type or size.
    """
    faults = LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except (*faults, struct.error) as error:
        raise UserError(
            f"it is damaged, or not glTF 2.0 ({type(error).__name__}: {error!s:.80}). Export it "
            "again"
        ) from error


def image_type(content: bytes) -> str | None:
    return next((f"image/{n}" for start, n in IMAGES.items() if content.startswith(start)), None)


def _chunks(content: bytes) -> tuple[bytes, bytes]:
    """Returns a GLB file's JSON and its buffer."""
    _, _, whole, text = struct.unpack_from("<4I", content)
    if whole > len(content):
        raise UserError(f"it is cut short, with {len(content):,} of its {whole:,} bytes")
    return content[20 : 20 + text], content[28 + text : whole]


def _linked(scene: Path, uri: str) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    if not (file := linked_file(scene, uri)).is_file():
        raise UserError(f"it links to {file}, which is missing. Put it there, or export one GLB")
    return file.read_bytes()


def _views_in(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        yield from [value["bufferView"]] if isinstance(value.get("bufferView"), int) else []
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _views_in(each)


@dataclass
class Gltf:
    json: Json = field(
        default_factory=lambda: {"asset": {"version": "2.0", "generator": "surefoot"}}
    )
    buffer: bytearray = field(default_factory=bytearray)

    @classmethod
    def parse(cls, content: bytes, path: Path) -> Self:
        """Parses a GLB or glTF file. Its links start from `path`."""
        text, own = _chunks(content) if content.startswith(b"glTF") else (content, b"")
        document = cls(json.loads(text.rstrip(b"\0")))
        if not (version := document.json["asset"]["version"]).startswith("2."):
            raise UserError(f"it is glTF {version}. Export it as glTF 2.0")
        if any("meshopt" in name for name in document.json.get("extensionsUsed", [])):
            raise UserError("it is compressed with meshopt. Export it without compression")
        starts: list[int] = []
        for buffer in document.json.pop("buffers", []):
            held = _linked(path, buffer["uri"]) if "uri" in buffer else own
            if len(held) < buffer["byteLength"]:
                raise UserError(f"its buffer {len(starts)} is cut short")
            starts.append(document._append(held[: buffer["byteLength"]]))
        for view in document.all("bufferViews"):
            view.update(buffer=0, byteOffset=starts[view["buffer"]] + view.get("byteOffset", 0))
        return document

    def all(self, kind: str) -> list[Json]:
        entries: list[Json] = self.json.get(kind, [])
        return entries

    def add(self, kind: str, **entry: Any) -> int:
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def _append(self, content: bytes) -> int:
        self.buffer += bytes(-len(self.buffer) % 4) + content
        return len(self.buffer) - len(content)

    def add_view(self, content: bytes, **more: int) -> int:
        place = {"byteOffset": self._append(content), "byteLength": len(content)}
        return self.add("bufferViews", buffer=0, **place, **more)

    def add_array(self, values: ArrayLike, dtype: str = "<f4", target: int | None = None) -> int:
        """Returns the accessor of [elements, ...] values."""
        rows = np.asarray(values, dtype)
        rows = rows.reshape(len(rows), -1)
        return self.add(
            "accessors",
            bufferView=self.add_view(rows.tobytes(), **({"target": target} if target else {})),
            componentType=next(code for code, own in COMPONENTS.items() if own == dtype),
            type=next(name for name, width in WIDTHS.items() if width == rows.shape[1]),
            count=len(rows),
            min=rows.min(0).tolist(),
            max=rows.max(0).tolist(),
        )

    def add_primitive(self, triangles: ArrayLike, **attributes: ArrayLike) -> Json:
        accessors = {
            name: self.add_array(values, "<u2" if name == "JOINTS_0" else "<f4", VERTICES)
            for name, values in attributes.items()
        }
        indices = self.add_array(np.ravel(triangles), "<u4", INDICES)
        return {"attributes": accessors, "indices": indices}

    def add_skin(self, joints: list[int], inverse_binds: Floats) -> int:
        """Adds a skin. `inverse_binds` [joints, 4, 4] take the mesh to each joint's own axes."""
        affine = np.concatenate([inverse_binds[:, :3], [[[0, 0, 0, 1]]] * len(joints)], 1)
        return self.add("skins", joints=joints, inverseBindMatrices=self.add_array(affine.mT))

    def add_animation(
        self, name: str, times: Floats, tracks: Mapping[tuple[int, str], ArrayLike], **more: Any
    ) -> None:
        """`tracks` has a value for each time, by node and by the part of its transform."""
        keys = self.add_array(times)
        samplers = [{"input": keys, "output": self.add_array(each)} for each in tracks.values()]
        targets = ({"node": node, "path": part} for node, part in tracks)
        channels = [{"sampler": n, "target": target} for n, target in enumerate(targets)]
        self.add("animations", name=name, channels=channels, samplers=samplers, **more)

    def _stored(self, where: Json, component: int, count: int, width: int) -> Floats:
        if "bufferView" not in where:
            return np.zeros((count, width))
        view, dtype = self.all("bufferViews")[where["bufferView"]], np.dtype(COMPONENTS[component])
        held = self.buffer[view["byteOffset"] : view["byteOffset"] + view["byteLength"]]
        strides = view.get("byteStride") or width * dtype.itemsize, dtype.itemsize
        rows = np.ndarray((count, width), dtype, held, where.get("byteOffset", 0), strides)
        return rows.astype(np.float64)

    def array(self, number: int) -> Floats:
        """Returns an accessor's values, [elements, width]."""
        accessor = self.all("accessors")[number]
        component, width = accessor["componentType"], WIDTHS[accessor["type"]]
        sparse = accessor.get("sparse", {})
        if max(accessor["count"], sparse.get("count", 0)) > MOST_ELEMENTS:
            raise UserError(f"its accessor {number} has over {MOST_ELEMENTS:,} elements")
        rows = self._stored(accessor, component, accessor["count"], width)
        if sparse:
            count, indices = sparse["count"], sparse["indices"]
            places = self._stored(indices, indices["componentType"], count, 1)[:, 0].astype(int)
            rows[places] = self._stored(sparse["values"], component, count, width)
        if accessor.get("normalized"):
            rows = np.maximum(rows / np.iinfo(COMPONENTS[component]).max, -1)
        if not np.isfinite(rows).all():
            raise UserError(f"its accessor {number} holds values that are not finite")
        return rows

    def embed_images(self, path: Path) -> None:
        for image in self.all("images"):
            if uri := image.pop("uri", None):
                if not (kind := image_type(content := _linked(path, uri))):
                    raise UserError(f"its image {uri[:80]} is not PNG, JPEG, WebP or KTX2")
                image.update(bufferView=self.add_view(content), mimeType=kind)

    def drop_animations(self) -> None:
        """Removes all animations.

        Their keys go too where they end the buffer, as then nothing else needs a new number.
        """
        samplers = (s for each in self.json.pop("animations", []) for s in each["samplers"])
        keys = {sampler[end] for sampler in samplers for end in ("input", "output")}
        accessors, views, freed = self.all("accessors"), self.all("bufferViews"), set[int]()
        while len(accessors) - 1 in keys:
            freed.update(_views_in(accessors.pop()))
        freed -= set(_views_in(self.json))
        while len(views) - 1 in freed:
            views.pop()
        del self.buffer[max((v["byteOffset"] + v["byteLength"] for v in views), default=0) :]

    def as_glb(self) -> bytes:
        described = self.json | {"buffers": [{"byteLength": len(self.buffer)}]}
        text = json.dumps(described, separators=(",", ":")).encode()
        chunks = (
            (b"JSON", text + b" " * (-len(text) % 4)),
            (b"BIN\0", self.buffer + bytes(-len(self.buffer) % 4)),
        )
        body = b"".join(struct.pack("<I", len(held)) + kind + held for kind, held in chunks)
        return b"glTF" + struct.pack("<2I", 2, 12 + len(body)) + body
