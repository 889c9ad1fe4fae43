"""Turns one take into clips: 22 joints at 20 fps, cut to its captions, as features."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.captions.english import ON_THE_SPOT, holds_throughout, words_of
from surefoot.captions.mirroring import mirror_caption
from surefoot.config.sections.dataset import DatasetSettings
from surefoot.errors import UserError
from surefoot.mocap import features
from surefoot.mocap.body import orientation
from surefoot.mocap.body.hierarchy import UnknownJointsError
from surefoot.mocap.body.plausibility import check_root, is_frozen, treadmill_speed
from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.describing.wording import described
from surefoot.mocap.importing.capture import Capture, features_of, read_capture
from surefoot.mocap.importing.takes import Take
from surefoot.mocap.skeleton import HUMANML3D, LONGEST_CLIP, Floats

DESCRIPTIONS = 3


@dataclass(slots=True)
class Clip:
    id: str
    captions: list[str]
    """The clip's captions. A piece has none if none of its take's is known to be true of it."""
    frames: int
    start: int = 0
    """Its first frame in its take, at 20 fps."""
    split: str | None = None
    """The split that the user gave it."""
    is_mirror: bool = False
    untimed: list[str] = field(default_factory=list)
    """The captions that it lost, as they tell of more than this piece."""
    unmirrored: list[str] = field(default_factory=list)
    """Those of its captions that could not be mirrored."""
    is_described: bool = False
    """Whether its captions are model-labelled."""


@dataclass(slots=True)
class Imported:
    id: str
    source: int
    clips: list[Clip] = field(default_factory=list)
    rejected: list[tuple[str, str]] = field(default_factory=list)
    """The id and the reason of each rejected clip."""
    unreadable: bool = False
    joint_map: str | None = None
    """A joint map for the user to fill in, if the take's joints were not found."""
    rig: str = ""
    """A name for the skeleton, which is equal for files with the same joints."""
    up: str | None = None
    is_upright: bool = False
    """Whether the body stands upright in some frame."""


def _spans(take: Take, capture: Capture) -> dict[tuple[int, int, str], set[str]]:
    """Returns the captions by first frame, last frame and split."""
    last, spans = len(capture.joints) - 1, defaultdict(list)
    for row in take.rows:
        rate = HUMANML3D.fps / (capture.file_fps if row.in_frames else 1)
        end = min(round(row.end * rate), last) if row.end else last
        spans[min(round(row.start * rate), end), end].append(row)
    captions = defaultdict(set)
    for span, rows in spans.items():
        # People fill in a split once, and leave it empty in the rows that follow.
        usual = next((row.split for row in (*rows, *take.rows) if row.split), "")
        for row in rows:
            captions[*span, row.split or usual].add(row.caption)
    return captions


def _pieces(take: Take, capture: Capture) -> Iterator[Clip]:
    """Cuts a take into clips.

    Features are steps from frame to frame, so neighbouring pieces share a frame.
    """
    numbers, whole_is_named = itertools.count(1), False
    for (start, end, split), captions in sorted(_spans(take, capture).items()):
        cuts = np.linspace(start, end, max(1, -((start - end) // LONGEST_CLIP)) + 1).round()
        kept = {
            caption
            for caption in captions
            if len(cuts) == 2
            or holds_throughout(caption, english=take.language.is_english(caption))
        } - {""}
        for first, last in itertools.pairwise(map(int, cuts)):
            is_whole = last - first == len(capture.joints) - 1 and not whole_is_named
            whole_is_named |= is_whole
            name = take.id if is_whole else f"{take.id}_p{next(numbers)}"
            lost = sorted(captions - kept)
            yield Clip(name, sorted(kept), last - first, first, split or None, untimed=lost)


def _with_mirror(clip: Clip, take: Take) -> list[Clip]:
    """Returns the clip, and its mirror image unless that would have lost all its captions."""
    swapped = {c: mirror_caption(c) if take.language.is_english(c) else None for c in clip.captions}
    captions = list(filter(None, swapped.values()))
    mirror = replace(clip, id=f"M{clip.id}", captions=captions, is_mirror=True, untimed=[])
    own = replace(clip, unmirrored=[caption for caption, other in swapped.items() if not other])
    return [own, mirror] if captions or not clip.captions or take.is_described else [own]


def _described(clip: Clip, take: Take, frames: Floats) -> Clip:
    """Adds descriptions to what the name says. A clip and its mirror image are worded alike."""
    rng = np.random.default_rng([zlib.crc32(take.id.encode()), clip.start])
    seen = Seen.of(features.recover_joints(frames, HUMANML3D), HUMANML3D)
    wordings = [described(seen, rng, plainly=True) for _ in range(DESCRIPTIONS)]
    captions = list(dict.fromkeys([*wordings, *clip.captions]))
    return replace(clip, captions=captions, untimed=[], unmirrored=[], is_described=True)


def _checked(piece: Clip, joints: Floats, file_fps: float) -> tuple[Clip, str | None]:
    """Returns the piece with the captions that can be true of it, and why any other is not."""
    check_root(joints, piece.start, file_fps)
    if is_frozen(joints):
        raise UserError("no joint moves in it. Export it with its animation baked")
    if not (speed := treadmill_speed(joints)):
        return piece, None
    kept = [each for each in piece.captions if ON_THE_SPOT.search(" ".join(words_of(each)))]
    why = (
        f"it stays on the spot while its feet slide at {speed:.1f} m/s. Export it with root "
        'motion, or say "on the spot" in its caption'
    )
    if not kept:
        raise UserError(why)
    lost = [each for each in piece.captions if each not in kept]
    return replace(piece, captions=kept), f"only as {lost}: {why}" if lost else None


def import_take(take: Take, settings: DatasetSettings) -> tuple[Imported, list[Floats]]:
    """Imports one take. A bad one raises nothing: its reason goes into the result."""
    result = Imported(take.id, take.source)
    if take.path is None or not take.rows:
        result.rejected.append((take.id, "it has no caption" if take.path else "it has no file"))
        return result, []
    try:
        capture = read_capture(take.path, settings.sources[take.source])
    except (UserError, OSError) as error:
        result.unreadable = True
        result.joint_map = error.template if isinstance(error, UnknownJointsError) else None
        why = error.strerror if isinstance(error, OSError) else error
        result.rejected.append((take.id, f"{take.file_name} cannot be read: {why}"))
        return result, []
    result.rig, result.up = capture.rig, capture.up
    result.is_upright = bool(orientation.is_upright(capture.joints).any())
    arrays: list[Floats] = []
    for piece in _pieces(take, capture):
        if piece.frames < settings.min_frames:
            why = f"it has {piece.frames} frames at 20 fps, and min_frames is {settings.min_frames}"
            result.rejected.append((piece.id, why))
            continue
        joints = capture.joints[piece.start : piece.start + piece.frames + 1]
        try:
            checked, objection = _checked(piece, joints, capture.file_fps)
        except UserError as error:
            result.rejected.append((piece.id, str(error)))
            continue
        result.rejected += [(piece.id, objection)] if objection else []
        clips = _with_mirror(checked, take) if settings.mirror else [checked]
        try:
            own = [features_of(features.mirror(joints) if c.is_mirror else joints) for c in clips]
        except UserError as error:
            result.unreadable = True
            result.rejected.append((piece.id, f"it has no features: {error}"))
            continue
        if take.is_described:
            clips = [_described(clip, take, each) for clip, each in zip(clips, own, strict=True)]
        result.clips += clips
        arrays += own
    return result, arrays
