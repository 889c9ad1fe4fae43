"""The names of GLB, glTF and FBX files, of their animations, and of the files that they link to."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from surefoot.errors import UserError

SCENE_SUFFIXES = (".glb", ".gltf", ".fbx", ".vrm", ".vrma")
"""VRM and VRMA files are GLB inside."""
C3D_ADVICE = (
    "C3D holds markers and no skeleton. Solve them in the capture system's own program, such as "
    "Shogun, Motive or QTM, and export BVH or FBX"
)


def is_scene(path: Path) -> bool:
    return path.suffix.lower() in SCENE_SUFFIXES


def file_and_animation(path: Path) -> tuple[Path, str | None]:
    """`hero.glb/Run` stands for the animation `Run` of `hero.glb`."""
    if is_scene(path.parent) and path.parent.is_file():
        return path.parent, path.name
    return path, None


def linked_file(scene: Path, uri: str) -> Path:
    if re.match(r"[a-z][\w+.-]*:|/", name := unquote(uri), re.IGNORECASE):
        raise UserError(f"it links to {name[:80]}, and only relative paths are followed")
    return scene.parent / name.replace("\\", "/")


def linked_files(scene: Path, *kinds: str) -> list[Path]:
    """Lists those of a `.gltf` file's `buffers` or `images` that exist."""
    if scene.suffix.lower() != ".gltf":
        return []
    try:
        content = json.loads(scene.read_bytes())
        uris = [each.get("uri", "data:") for kind in kinds for each in content.get(kind, [])]
        files = [linked_file(scene, uri) for uri in uris if not uri.startswith("data:")]
    except (ValueError, TypeError, AttributeError, RecursionError, OSError, UserError):
        return []  # Reading the scene says what is wrong with it.
    return [file for file in files if file.is_file()]
