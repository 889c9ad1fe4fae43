"""What a command hands to the locked environment."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.use.limits import FEWEST_FPS, MOST_FPS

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


class Writing(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How a motion is written for an engine."""

    root_motion: Literal["pelvis", "root", "none"] = "pelvis"
    out_fps: Annotated[float, Field(ge=FEWEST_FPS, le=MOST_FPS)] | None = None


class Options(Writing, frozen=True):
    """What the command line sets for all motions, and a row of `--prompts` for its own."""

    frames: int | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    guidance: Annotated[float, Field(ge=1, le=20)] | None = None
    loop: bool = False

    @property
    def writing(self) -> Writing:
        return Writing(root_motion=self.root_motion, out_fps=self.out_fps)


class Request(BaseModel):
    model: Path
    clips: list[Path]
    capture: CaptureSettings
    device: Literal["auto", "cpu", "cuda"]
    out: Path | None


class Generation(Request):
    """A request for motions: from texts, after one clip, within its `span`, or between two."""

    text: str | None
    prompts: Path | None
    timeline: Path | None
    path: Path | None
    span: tuple[float, float] | None
    options: Options
    count: int
    rig: Path | None
    formats: list[str]
    together: Path | None


REQUESTS: dict[str, Callable[..., Request]] = {"caption": Request, "generate": Generation}
