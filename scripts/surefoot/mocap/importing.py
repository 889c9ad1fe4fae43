"""Turns one take into clips: 22 joints at 20 fps, cut to its captions, as features."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from surefoot.config.motion import DatasetSettings
from surefoot.errors import UserError
from surefoot.mocap import bvh, features
from surefoot.mocap.captions import mirror_caption
from surefoot.mocap.landmarks import humanml3d_joints
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, LONGEST_CLIP, Floats
from surefoot.mocap.takes import Take

# Cyclic, so that left stays left.
TO_Y_UP = {"x": [2, 0, 1], "y": [0, 1, 2], "z": [1, 2, 0]}


@dataclass
class Clip:
    id: str
    captions: list[str]
    frames: int


@dataclass
class Imported:
    id: str
    source: int
    clips: list[Clip] = field(default_factory=list)
    rejected: list[tuple[str, str]] = field(default_factory=list)
    """(id, reason)"""
    unreadable: bool = False
    body_axis: str | None = None
    """The file's axis along which the body mostly lies, such as `+y`."""


def _read_joints(path: Path) -> tuple[Floats, float]:
    if path.suffix.lower() == ".bvh":
        parsed = bvh.read(path)
        return humanml3d_joints(parsed), parsed.fps
    try:
        joints = np.load(path, mmap_mode="r").astype(np.float64)
    except (ValueError, EOFError, AttributeError, TypeError) as error:
        raise UserError("it is not a NumPy array of numbers") from error
    if joints.shape[1:] != (22, 3) or not len(joints):
        raise UserError(f"its shape is {list(joints.shape)}, where [frames, 22, 3] is expected")
    if not np.isfinite(joints).all():
        raise UserError(f"frame {np.argmin(np.isfinite(joints).all((1, 2)))} is not finite")
    return joints, HUMANML3D.fps


def _without_rest_pose(joints: Floats) -> Floats:
    """Exporters put a T-pose first. The next frame takes its place, so that times hold."""
    jumps = np.linalg.norm(np.diff(joints[:12], axis=0), axis=2).mean(1)
    shin = np.linalg.norm(joints[0, 4] - joints[0, 7])
    if len(jumps) > 1 and jumps[0] > max(5 * jumps[1:].max(), shin / 5):
        return np.concatenate([joints[1:2], joints[1:]])
    return joints


def _at_20_fps(joints: Floats, fps: float) -> Floats:
    if len(joints) < 2 or np.isclose(fps, HUMANML3D.fps, rtol=1e-4):
        return joints
    wanted = np.arange(0, len(joints) - 1 + 1e-3, fps / HUMANML3D.fps)
    return np.asarray(make_interp_spline(np.arange(len(joints)), joints, k=1)(wanted))


def _pieces(take: Take, frames: int) -> Iterator[tuple[str, slice, list[str]]]:
    """(id, joint frames, captions). Features are steps, so neighbours share a frame."""
    spans = defaultdict(list)
    for note in take.annotations:
        end = min(round(note.end * HUMANML3D.fps), frames - 1) if note.end else frames - 1
        spans[min(round(note.start * HUMANML3D.fps), end), end].append(note.caption)
    numbers = itertools.count(1)
    for (start, end), captions in sorted(spans.items()):
        cuts = np.linspace(start, end, max(1, -((start - end) // LONGEST_CLIP)) + 1).round()
        for first, last in itertools.pairwise(map(int, cuts)):
            name = take.id if last - first == frames - 1 else f"{take.id}_p{next(numbers)}"
            yield name, slice(first, last + 1), sorted(set(captions))


def _features(joints: Floats) -> Floats:
    placed = features.canonical(features.retarget(joints, HUMANML3D, BONE_METRES), HUMANML3D)
    return features.extract(placed, HUMANML3D)


def import_take(take: Take, settings: DatasetSettings) -> tuple[Imported, list[Floats]]:
    """Never raises for a bad take: its reason goes into the result."""
    result = Imported(take.id, take.source)
    if take.path is None or not take.annotations:
        result.rejected.append((take.id, "it has no caption" if take.path else "it has no file"))
        return result, []
    try:
        joints, fps = _read_joints(take.path)
    except (UserError, OSError) as error:
        result.unreadable = True
        result.rejected.append((take.id, f"{take.path.name} cannot be read: {error}"))
        return result, []
    body = (joints[:, 12] - joints[:, 7:9].mean(1)).mean(0)
    axis = np.abs(body).argmax()
    result.body_axis = ("+" if body[axis] > 0 else "-") + "xyz"[axis]
    joints = _at_20_fps(_without_rest_pose(joints), fps)[
        ..., TO_Y_UP[settings.sources[take.source].up]
    ]
    arrays: list[Floats] = []
    for name, frames, captions in _pieces(take, len(joints)):
        length = frames.stop - frames.start - 1
        if length < settings.min_frames:
            reason = f"it has {length} frames at 20 fps, and min_frames is {settings.min_frames}"
            result.rejected.append((name, reason))
            continue
        try:
            views = [joints[frames], features.mirror(joints[frames])][: 1 + settings.mirror]
            arrays += [_features(view) for view in views]
        except UserError as error:
            result.unreadable = True
            result.rejected.append((name, f"it has no features: {error}"))
            continue
        result.clips.append(Clip(name, captions, length))
        if settings.mirror:
            result.clips.append(Clip(f"M{name}", list(map(mirror_caption, captions)), length))
    return result, arrays
