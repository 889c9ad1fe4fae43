"""Reads a capture of any format as 22 upright joints at 20 fps."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap import features
from surefoot.mocap.body import orientation
from surefoot.mocap.body.plausibility import body_fault
from surefoot.mocap.formats.recording import read_recording
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats

METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
STATURES = 0.5, 2.6  # metres
STRAY_FRAMES, STRAY_METRES = 2, 0.05


class Capture(NamedTuple):
    joints: Floats
    rig: str
    """A name for the skeleton, which is equal for files with the same joints."""
    up: str
    file_fps: float


def _check_unit(joints: Floats, unit: str | float) -> None:
    height = orientation.stature(joints) * (METRES[unit] if isinstance(unit, str) else unit)
    if not STATURES[0] < height < STATURES[1]:
        raise UserError(f"with the source's `unit` ({unit}), its body is {height:.3g} m tall")


def _starts_with_a_jump(joints: Floats, times_the_rest: float) -> bool:
    jumps = np.linalg.norm(np.diff(joints[:12], axis=0), axis=2).mean(1)
    shin = np.linalg.norm(joints[0, 4] - joints[0, 7])
    return len(jumps) > 1 and bool(jumps[0] > max(times_the_rest * jumps[1:].max(), shin / 5))


def _without_rest_pose(joints: Floats) -> Floats:
    """Replaces the T-pose that exporters put first by the next frame, so that times hold."""
    arms = joints[0, [20, 18, 16, 17, 19, 21]]
    span = np.linalg.norm(arms[0] - arms[-1])
    reach = np.linalg.norm(np.diff(arms, axis=0), axis=1).sum()
    leaves_t_pose = span > 0.95 * reach and _starts_with_a_jump(joints - joints[:, :1], 1.5)
    if leaves_t_pose or _starts_with_a_jump(joints, 5):
        return np.concatenate([joints[1:2], joints[1:]])
    return joints


def _at_20_fps(joints: Floats, fps: float) -> Floats:
    if len(joints) < 2 or np.isclose(fps, HUMANML3D.fps, rtol=1e-4):
        return joints
    wanted = np.arange(0, len(joints) - 1 + 1e-3, fps / HUMANML3D.fps)
    before = np.minimum(wanted.astype(int), len(joints) - 2)
    onwards = (wanted - before)[:, None, None]
    return np.asarray((1 - onwards) * joints[before] + onwards * joints[before + 1])


def read_capture(path: Path, settings: CaptureSettings) -> Capture:
    """Raises `UserError` with the reason; the caller knows the file."""
    raw = read_recording(path, settings)
    if settings.unit:
        _check_unit(raw.joints, settings.unit)
    # Twice, as a filter may have smeared the T-pose over a few of the file's frames.
    joints = _without_rest_pose(_at_20_fps(_without_rest_pose(raw.joints), raw.fps))
    stated = raw.up if settings.up == "auto" else settings.up
    up = stated or orientation.likely_up(joints, raw.rest_pose)
    joints = orientation.turned_up(joints, up)
    if raw.joints_are_certain:
        return Capture(joints, raw.rig, up, raw.fps)
    if orientation.is_mirror_image(joints):
        joints = joints * (-1, 1, 1)
    if fault := body_fault(joints, raw.may_be_stylised):
        why = f"its joints form no human body: {fault}"
        raise raw.tree.unknown(why) if raw.tree else UserError(f"{why}. Use HumanML3D's order")
    return Capture(joints, raw.rig, up, raw.fps)


def floor_of(joints: Floats) -> float:
    """Returns the lowest height of any joint, apart from a few stray frames below all others."""
    lowest = np.sort(joints[..., 1].min(1))
    return float(lowest[lowest >= lowest[: STRAY_FRAMES + 1][-1] - STRAY_METRES][0])


def features_of(joints: Floats) -> Floats:
    joints = features.retarget(joints, HUMANML3D, BONE_METRES)
    return features.extract(features.canonical(joints, HUMANML3D, floor_of(joints)), HUMANML3D)
