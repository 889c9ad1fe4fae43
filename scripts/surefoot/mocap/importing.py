"""Turns one take into clips: 22 joints at 20 fps, cut to its captions, as features."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from surefoot.artifacts.files import digest_of
from surefoot.config.motion import DatasetSettings, Source
from surefoot.errors import UserError
from surefoot.mocap import bvh, features, orientation
from surefoot.mocap.captions import mirror_caption
from surefoot.mocap.hierarchy import UnknownJointsError
from surefoot.mocap.landmarks import humanml3d_joints
from surefoot.mocap.names import without_namespace
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, LONGEST_CLIP, Floats
from surefoot.mocap.takes import Take

METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
STATURES = 0.5, 2.6  # metres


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
    joint_map: str | None = None
    """For the user to fill in, if its joints were not found."""
    rig: str = ""
    """Equal for files with the same joints."""
    up: str | None = None
    is_upright: bool = False
    """In some frame."""


class _Capture(NamedTuple):
    joints: Floats
    fps: float
    rig: str = ""
    rest_pose: Floats | None = None


def _read_capture(path: Path, source: Source) -> _Capture:
    if path.suffix.lower() == ".bvh":
        parsed = bvh.read(path)
        at_rest = replace(parsed, values=np.zeros_like(parsed.values[:1]))
        joint_map = {str(ours): theirs for ours, theirs in source.joint_map.items()}
        joints, rest_pose = (humanml3d_joints(each, joint_map) for each in (parsed, at_rest))
        rig = digest_of([without_namespace(joint.name) for joint in parsed.joints])
        return _Capture(joints, source.fps or parsed.fps, rig, rest_pose)
    try:
        joints = np.load(path, mmap_mode="r").astype(np.float64)
    except (ValueError, EOFError, AttributeError, TypeError) as error:
        raise UserError("it is not a NumPy array of numbers") from error
    if joints.shape[1:] != (22, 3) or not len(joints):
        raise UserError(f"its shape is {list(joints.shape)}, where [frames, 22, 3] is expected")
    if not np.isfinite(joints).all():
        raise UserError(f"frame {np.argmin(np.isfinite(joints).all((1, 2)))} is not finite")
    return _Capture(joints, source.fps or HUMANML3D.fps)


def _check_unit(joints: Floats, unit: str | float) -> None:
    height = orientation.stature(joints) * (METRES[unit] if isinstance(unit, str) else unit)
    if not STATURES[0] < height < STATURES[1]:
        raise UserError(f"with the source's `unit` ({unit}), its body is {height:.3g} m tall")


def _starts_with_a_jump(joints: Floats, times_the_rest: float) -> bool:
    jumps = np.linalg.norm(np.diff(joints[:12], axis=0), axis=2).mean(1)
    shin = np.linalg.norm(joints[0, 4] - joints[0, 7])
    return len(jumps) > 1 and bool(jumps[0] > max(times_the_rest * jumps[1:].max(), shin / 5))


def _without_rest_pose(joints: Floats) -> Floats:
    """Exporters put a T-pose first. The next frame takes its place, so that times hold."""
    arms = joints[0, [20, 18, 16, 17, 19, 21]]
    span, reach = (
        np.linalg.norm(arms[0] - arms[-1]),
        np.linalg.norm(np.diff(arms, axis=0), axis=1).sum(),
    )
    leaves_t_pose = span > 0.95 * reach and _starts_with_a_jump(joints - joints[:, :1], 1.5)
    if leaves_t_pose or _starts_with_a_jump(joints, 5):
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
    source = settings.sources[take.source]
    try:
        capture = _read_capture(take.path, source)
        if source.unit:
            _check_unit(capture.joints, source.unit)
    except (UserError, OSError) as error:
        result.unreadable = True
        result.joint_map = error.template if isinstance(error, UnknownJointsError) else None
        result.rejected.append((take.id, f"{take.path.name} cannot be read: {error}"))
        return result, []
    # Twice, as a filter may have smeared the T-pose over a few of the file's frames.
    joints = _without_rest_pose(_at_20_fps(_without_rest_pose(capture.joints), capture.fps))
    result.rig = capture.rig
    result.up = (
        orientation.likely_up(joints, capture.rest_pose) if source.up == "auto" else source.up
    )
    joints = orientation.turned_up(joints, result.up)
    result.is_upright = orientation.upright_share(joints) > 0
    if orientation.is_mirror_image(joints):
        joints = joints * (-1, 1, 1)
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
