"""Finds the files that a config names. The plan and the steps both ask here, so they agree."""

import glob
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from surefoot.artifacts.outline import OUTLINE
from surefoot.disk import checksum
from surefoot.errors import UserError
from surefoot.files.scenes import SCENE_SUFFIXES, is_scene
from surefoot.files.splits import splits_of_files

CAPTURE_READERS = {
    ".bvh": "bvh.reader",
    ".npy": "npy",
    ".npz": "smpl.reader",
    **dict.fromkeys(SCENE_SUFFIXES, "gltf.reader"),
}
"""The module of `surefoot.mocap.formats` that reads each suffix of a capture."""
HOLDS_NO_MOTION = re.compile(r"(shape|.*_stagei)\.npz")
"""AMASS keeps each subject's body shape in such a file."""
DESCRIBES_ITS_FOLDER = re.compile(r"(readme|licen[cs]e|copying)(\.\w+)?", re.IGNORECASE)
LEFT_BY_PROGRAMS = re.compile(
    r"\..*|(eh)?thumbs\.db|desktop\.ini|__MACOSX|Icon\r|~\$.*|.*:Zone\.Identifier|_SUCCESS"
    r"|dataset_(info|dict)\.json|cache-\w+\.arrow|.*(~|\.bak\d*|\.orig)|#.*#",
    re.IGNORECASE,
)


def _is_results(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in ("work", "store")) and any(
        any(folder.glob(mark)) for mark in (OUTLINE, f"runs/*/{OUTLINE}", "logs/jobs")
    )


def _is_users(path: Path) -> bool:
    """Returns False for files that a system, an editor or `datasets` keeps for itself."""
    is_state = path.name == "state.json" and path.with_name("dataset_info.json").exists()
    return not (is_state or LEFT_BY_PROGRAMS.fullmatch(path.name))


def visible_files(folder: Path, depth: float = math.inf) -> list[Path]:
    """Lists files in depth and through links, without results or the like of `Thumbs.db`."""
    found, seen = list[Path](), set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        is_deepest = len(Path(parent).parts) - len(folder.parts) >= depth
        inner = () if real in seen or is_deepest else (Path(parent, name) for name in folders)
        folders[:] = sorted(
            each.name for each in inner if _is_users(each) and not _is_results(each)
        )
        if real not in seen:
            found += filter(_is_users, (Path(parent, name) for name in names))
        seen.add(real)
    return sorted(found)


def _globbed(pattern: str) -> list[Path]:
    """Expands a pattern. A wildcard leads into no results folder, though the part before it may."""
    named = Path(re.split(r"[*?[]", pattern)[0] + "_").parents

    @cache
    def is_open(path: Path) -> bool:
        if path in named or path == path.parent:
            return True
        is_hidden = path.name.startswith(".")  # Only a pattern that asks for these matches them.
        return (is_hidden or _is_users(path)) and not _is_results(path) and is_open(path.parent)

    return list(filter(is_open, map(Path, sorted(glob.glob(pattern, recursive=True)))))  # noqa: PTH207


def matching_text(pattern: str) -> list[Path]:
    """Lists the files of one entry of `corpus.files`, without a folder's README and licence."""
    files: list[Path] = []
    for match in [Path(pattern)] if os.path.exists(pattern) else _globbed(pattern):  # noqa: PTH110
        if match.is_dir():
            files += (f for f in visible_files(match) if not DESCRIBES_ITS_FOLDER.fullmatch(f.name))
        else:
            files.append(match)
    return files


def text_files(patterns: Iterable[str]) -> list[Path]:
    """Lists the files of all patterns in the order given, and each file once."""
    return list({f.resolve(): f for pattern in patterns for f in matching_text(pattern)}.values())


class CorpusFiles(NamedTuple):
    training: list[Path]
    held_out: list[Path]
    unread: list[Path]
    """Files that are named as a test split, where others serve for validation."""
    copies: list[Path]
    """Files that would be trained on, had they not the same bytes as one of those kept from it."""

    @classmethod
    def of(
        cls, patterns: Iterable[str], held_out_patterns: Iterable[str], apart: Sequence[Path] = ()
    ) -> Self:
        """The files in `apart` are held out under names of their own, and are in no list."""
        files, given = text_files(patterns), text_files(held_out_patterns)
        named = defaultdict(list)
        for file, split in zip(files, splits_of_files(files), strict=True):
            named[split or "train"].append(file)
        # A key knows files by their bytes, so a file and its copy must be treated alike.
        val, test = (_without(named[split], given) for split in ("val", "test"))
        training = _without(named["train"], [*given, *apart, *val, *test])
        used = {file.resolve() for file in (*given, *apart, *training)}
        copies = [file for file in named["train"] if file.resolve() not in used]
        if held_out := given + val:
            return cls(training, held_out, test, copies)
        return cls(training, test, [], copies)

    @property
    def summary(self) -> str:
        def listed(files: list[Path]) -> str:
            return str(files[0]) + (f" and {len(files) - 1} more file(s)" if len(files) > 1 else "")

        parts = {
            "Held out for validation, and not trained on": self.held_out,
            "Kept for testing, and not read": self.unread,
            "Left out as a copy of such a file": self.copies,
        }
        return " ".join(f"{what}: {listed(files)}." for what, files in parts.items() if files)


def _without(files: list[Path], others: list[Path]) -> list[Path]:
    """Returns the files that have not the same bytes as any of the others."""
    sizes = {other.stat().st_size for other in others}
    alike = {file for file in files if sizes and file.stat().st_size in sizes}
    known = set(map(checksum, others)) if alike else set()
    return [file for file in files if file not in alike or checksum(file) not in known]


def _one_export_each(files: list[Path]) -> list[Path]:
    """Programs export a take in several formats at once, and the first in our table is read."""
    order, first = list(CAPTURE_READERS), dict[str, str]()
    for file in sorted(files, key=lambda file: order.index(file.suffix.lower())):
        first.setdefault(file.stem, file.suffix.lower())
    return [file for file in files if not is_scene(file) or first[file.stem] == file.suffix.lower()]


def clip_files(source: str, body_models: str | None = None) -> list[Path]:
    """An `.npz` may hold anything, so it needs `body_models` to count."""
    path = Path(source)
    files = [path] if path.is_file() else visible_files(path)
    suffixes = {suffix for suffix in CAPTURE_READERS if body_models or suffix != ".npz"}
    captures = (file for file in files if file.suffix.lower() in suffixes)
    return _one_export_each([file for file in captures if not HOLDS_NO_MOTION.fullmatch(file.name)])


def telling_parts(clip: Path, source: str) -> tuple[str, ...]:
    """Returns the end of a capture's path that tells it apart: its name, and an `.npz`'s folders.

    AMASS's subjects have takes of the same names, so the folder counts even if it is the source.
    """
    if clip.suffix.lower() != ".npz":
        return (clip.name,)
    return clip.absolute().parts[-max(2, len(clip.relative_to(source).parts)) :]


def file_in(path: str | Path, *names: str) -> Path:
    """Returns the file that `path` is, or else the first of `names` that the folder holds."""
    path = Path(path)
    for candidate in (path, *(path / name for name in names)):
        if candidate.is_file():
            return candidate
    if not path.exists():
        raise UserError(f"{path} does not exist. Relative paths start at {Path.cwd()}.")
    raise UserError(f"{path} holds no {' or '.join(names)}. Name the folder that does.")
