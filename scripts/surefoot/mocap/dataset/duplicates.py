"""Finds clips that show the same performance, though at another rate, precision, trim or side."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from surefoot.disk.arrays import ArrayFile, Clips, Floats
from surefoot.mocap.features import Moments, recover_joints, retarget
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.samples import fingerprint
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, MIRRORED

EVEN_BONES = (BONE_METRES + BONE_METRES[MIRRORED]) / 2
SPANS = np.array([(20, 1), (20, 15), (20, 2), (7, 16), (4, 2), (18, 17), (20, 16), (7, 1), (7, 5)])
"""Pairs of joints whose distance describes a pose, together with that of their mirror images."""
SEARCHED_SPANS, WINDOW, STRIDE, NEIGHBOURS = 6, 8, 6, 12
FEWEST_SHARED = 16  # frames
EDGE = 2  # Smoothing bends a clip's first and last frames.
PRECISION_METRES, SHARE_OF_MOVEMENT = 0.0005, 0.05
"""Two clips are the same if they differ by less than the first, plus that share of their motion."""
WINDOWS_AT_ONCE, CLIPS_AT_ONCE = 2**19, 2048
"""They bound the search's memory. The first is about seven hours of motion."""
WINDOW_ROW = np.dtype(
    [("clip", np.int32), ("frame", np.int32), ("point", np.float32, 2 * SEARCHED_SPANS)]
)
MATCH_ROW = np.dtype((np.int32, 3))
"""A window's clip, the clip of a window near it, and the shift from the one to the other."""


def _poses(clip: Floats) -> Floats:
    """Returns [frames, 2 * SPANS], which is the same wherever the body is, and for its mirror."""
    joints = retarget(recover_joints(clip, HUMANML3D), HUMANML3D, EVEN_BONES)
    left, right = (
        np.linalg.norm(joints[:, pairs[:, 0]] - joints[:, pairs[:, 1]], axis=2)
        for pairs in (SPANS, np.array(MIRRORED)[SPANS])
    )
    # Smoothing takes out what depends on the instants at which a file was sampled.
    left, right = (gaussian_filter1d(each, 1, axis=0)[EDGE:-EDGE] for each in (left, right))
    return np.concatenate([left + right, np.abs(left - right)], 1, dtype=np.float32) / 2


def _difference(first: Floats, second: Floats, shift: int) -> float:
    """Returns how far two clips differ, in tolerances.

    Frame t of `first` is taken to lie within a frame of t + `shift` of `second`.
    """
    first, second = first[max(0, -shift) :], second[max(0, shift) :]
    if (shared := min(len(first), len(second))) < FEWEST_SHARED - 2 * EDGE:
        return np.inf
    first, second = first[:shared], second[:shared]
    apart, rate = first - second, np.gradient(first + second, axis=0) / 2
    delay = np.clip((apart * rate).sum() / max((rate**2).sum(), 1e-12), -1, 1)
    tolerance = PRECISION_METRES + SHARE_OF_MOVEMENT * np.sqrt(first.var(0).mean())
    return float(np.sqrt(((apart - delay * rate) ** 2).mean()) / tolerance)


def _windows(clip: int, poses: Floats) -> NDArray[Any]:
    searched = poses[:, :SEARCHED_SPANS]
    points = np.concatenate([searched[:-WINDOW], searched[WINDOW:]], 1)
    windows = np.empty(len(points), WINDOW_ROW)
    windows["clip"], windows["frame"], windows["point"] = clip, np.arange(len(points)), points
    return windows


def _cells(windows: ArrayFile, scratch: Path) -> Iterator[NDArray[Any]]:
    """Cuts space in two, as a k-d tree does, until each part's windows fit in memory.

    A cut parts a few windows from their copies, but most of a copied clip's stay together.
    """
    if len(windows) > WINDOWS_AT_ONCE:
        moments = sum((Moments.of(block["point"]) for block in windows.blocks()), Moments())
        axis = moments.std.argmax()
        low, high = (ArrayFile.temporary(WINDOW_ROW, scratch) for _ in range(2))
        for block in windows.blocks():
            is_low = block["point"][:, axis] < moments.mean[axis]
            low.append(block[is_low])
            high.append(block[~is_low])
        if len(low) and len(high):
            yield from itertools.chain(_cells(low, scratch), _cells(high, scratch))
            return
    yield from windows.blocks(WINDOWS_AT_ONCE)


def _matches(windows: NDArray[Any], take_of: NDArray[Any]) -> NDArray[Any]:
    """Finds each window that is among the nearest of another take's, sorted by clip."""
    clip, frame, points = windows["clip"], windows["frame"], windows["point"]
    probes = np.flatnonzero(frame % STRIDE == 0)
    _, nearest = KDTree(points).query(points[probes], NEIGHBOURS, eps=0.5, distance_upper_bound=0.1)
    found = nearest < len(points)
    own, other = np.broadcast_to(probes[:, None], nearest.shape)[found], nearest[found]
    matches = np.column_stack([clip[own], clip[other], frame[other] - frame[own]])
    return np.asarray(matches[take_of[clip[own]] != take_of[clip[other]]])


def _candidates(poses: Clips, take_of: NDArray[Any], scratch: Path) -> Iterator[list[int]]:
    """Yields the pairs of clips that may be copies.

    Two clips may have one similar window by chance. A copy has many, all at the same offset.
    """
    windows, matches = (ArrayFile.temporary(row, scratch) for row in (WINDOW_ROW, MATCH_ROW))
    sizes = np.diff([windows.append(_windows(*each)) for each in enumerate(poses)])[:, 0]
    firsts, places = range(0, len(poses) + CLIPS_AT_ONCE, CLIPS_AT_ONCE), []
    for cell in _cells(windows, scratch):
        start, _ = matches.append(found := _matches(cell, take_of))
        places.append(start + np.searchsorted(found[:, 0], firsts))
    for starts, ends in itertools.pairwise(np.transpose(places)):
        of_clips = np.concatenate([matches[part] for part in map(slice, starts, ends)])
        triples, votes = np.unique(of_clips, axis=0, return_counts=True)
        own, other, shift = triples.T
        shared = np.minimum(sizes[own], sizes[other] - shift) - np.maximum(0, -shift)
        yield from triples[votes >= shared / STRIDE / 4].tolist()


def same_frames(
    takes: Sequence[Imported], clips: Mapping[str, Floats], scratch: Path
) -> set[tuple[str, str]]:
    """Finds the pairs of unmirrored clips of different takes that share most of a second."""
    # Of several exact copies one is searched, so that they cannot crowd out other neighbours.
    copies, take_of = defaultdict(list), {}
    for number, take in enumerate(takes):
        for clip in (clip for clip in take.clips if not clip.is_mirror):
            copies[fingerprint(clips[clip.id])].append(clip.id)
            take_of[clip.id] = number
    if not (alike := list(copies.values())):
        return set()
    pairs = {pair for names in alike for pair in itertools.combinations(names, 2)}
    poses = Clips.of((_poses(clips[names[0]]) for names in alike), 2 * len(SPANS), scratch)
    takes_of_poses = np.array([take_of[names[0]] for names in alike])
    for first, second, shift in _candidates(poses, takes_of_poses, scratch):
        if _difference(poses[first], poses[second], shift) < 1:
            pairs.update(itertools.product(alike[first], alike[second]))
    return {(first, second) for first, second in pairs if take_of[first] != take_of[second]}
