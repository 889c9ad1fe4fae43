"""What a command hands to the locked environment."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError

SUFFIXES = {"bvh": "bvh", "glb": "glb", "smpl": "npz", "npy": "npy", "gif": "gif"}
"""The suffix of each format."""
FBX_ADVICE = (
    "FBX is not written. Write glb, and convert it in Blender: blender --background "
    '--python-expr "import bpy; bpy.ops.wm.read_factory_settings(use_empty=True); '
    "bpy.ops.import_scene.gltf(filepath='motion.glb'); "
    "bpy.ops.export_scene.fbx(filepath='motion.fbx', add_leaf_bones=False)\""
)


def formats_in(words: Iterable[str]) -> list[str]:
    """Each word is a format or its suffix, or several with commas between."""
    known = {suffix: name for name, suffix in SUFFIXES.items()} | {name: name for name in SUFFIXES}
    names = [name for word in words for name in re.findall(r"[^,.\s]+", word.lower())]
    for name in names:
        if name == "fbx":
            raise UserError(FBX_ADVICE)
        if name not in known:
            raise UserError(f"There is no format {name}. Choose among {', '.join(SUFFIXES)}.")
    return list(dict.fromkeys(known[name] for name in names))


class Request(BaseModel):
    model: Path
    clips: list[Path]
    capture: CaptureSettings
    device: Literal["auto", "cpu", "cuda"]


class Generation(Request):
    """A request for motions: from texts, after one clip, within its `span`, or between two."""

    text: str | None
    prompts: Path | None
    timeline: Path | None
    path: Path | None
    span: tuple[float, float] | None
    frames: int | None
    count: int
    seed: int
    guidance: float | None
    rig: Path | None
    formats: list[str]
    out: Path


REQUESTS: dict[str, Callable[..., Request]] = {"caption": Request, "generate": Generation}
