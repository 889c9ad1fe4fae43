"""Turns one take into clips: 22 joints at 20 fps, cut to its captions, as features."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from surefoot.config.motion import DatasetSettings
from surefoot.errors import UserError
from surefoot.mocap import features, orientation
from surefoot.mocap.captions import mirror_caption
from surefoot.mocap.capture import features_of, read_capture
from surefoot.mocap.hierarchy import UnknownJointsError
from surefoot.mocap.skeleton import HUMANML3D, LONGEST_CLIP, Floats
from surefoot.mocap.takes import Take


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


def import_take(take: Take, settings: DatasetSettings) -> tuple[Imported, list[Floats]]:
    """Never raises for a bad take: its reason goes into the result."""
    result = Imported(take.id, take.source)
    if take.path is None or not take.annotations:
        result.rejected.append((take.id, "it has no caption" if take.path else "it has no file"))
        return result, []
    try:
        joints, result.rig, result.up = read_capture(take.path, settings.sources[take.source])
    except (UserError, OSError) as error:
        result.unreadable = True
        result.joint_map = error.template if isinstance(error, UnknownJointsError) else None
        result.rejected.append((take.id, f"{take.path.name} cannot be read: {error}"))
        return result, []
    result.is_upright = orientation.upright_share(joints) > 0
    arrays: list[Floats] = []
    for name, frames, captions in _pieces(take, len(joints)):
        length = frames.stop - frames.start - 1
        if length < settings.min_frames:
            reason = f"it has {length} frames at 20 fps, and min_frames is {settings.min_frames}"
            result.rejected.append((name, reason))
            continue
        try:
            views = [joints[frames], features.mirror(joints[frames])][: 1 + settings.mirror]
            arrays += [features_of(view) for view in views]
        except UserError as error:
            result.unreadable = True
            result.rejected.append((name, f"it has no features: {error}"))
            continue
        result.clips.append(Clip(name, captions, length))
        if settings.mirror:
            result.clips.append(Clip(f"M{name}", list(map(mirror_caption, captions)), length))
    return result, arrays
