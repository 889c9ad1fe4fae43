"""Finds clips that show the same performance, though at another rate, precision, trim or side."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from surefoot.mocap.features import recover_joints, retarget
from surefoot.mocap.importing import Imported
from surefoot.mocap.samples import fingerprint
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, MIRRORED, Floats

EVEN_BONES = (BONE_METRES + BONE_METRES[MIRRORED]) / 2
SPANS = np.array([(20, 1), (20, 15), (20, 2), (7, 16), (4, 2), (18, 17), (20, 16), (7, 1), (7, 5)])
"""Pairs of joints whose distance describes a pose, together with that of their mirror images."""
SEARCHED_SPANS, WINDOW, STRIDE, NEIGHBOURS = 6, 8, 6, 12
FEWEST_SHARED = 16  # frames
EDGE = 2  # Smoothing bends a clip's first and last frames.
PRECISION_METRES, SHARE_OF_MOVEMENT = 0.0005, 0.05
"""Two clips are the same if they differ by less than the first, plus that share of their motion."""


def _poses(clip: Floats) -> Floats:
    """[frames, 2 * SPANS], the same wherever the body is, and for its mirror image."""
    joints = retarget(recover_joints(clip, HUMANML3D), HUMANML3D, EVEN_BONES)
    left, right = (
        np.linalg.norm(joints[:, pairs[:, 0]] - joints[:, pairs[:, 1]], axis=2)
        for pairs in (SPANS, np.array(MIRRORED)[SPANS])
    )
    # Smoothing takes out what depends on the instants at which a file was sampled.
    left, right = (gaussian_filter1d(each, 1, axis=0)[EDGE:-EDGE] for each in (left, right))
    return np.concatenate([left + right, np.abs(left - right)], 1, dtype=np.float32) / 2


def _difference(first: Floats, second: Floats, shift: int) -> float:
    """In tolerances, where frame t of `first` lies within a frame of t + `shift` of `second`."""
    first, second = first[max(0, -shift) :], second[max(0, shift) :]
    if (shared := min(len(first), len(second))) < FEWEST_SHARED - 2 * EDGE:
        return np.inf
    first, second = first[:shared], second[:shared]
    apart, rate = first - second, np.gradient(first + second, axis=0) / 2
    delay = np.clip((apart * rate).sum() / max((rate**2).sum(), 1e-12), -1, 1)
    tolerance = PRECISION_METRES + SHARE_OF_MOVEMENT * np.sqrt(first.var(0).mean())
    return float(np.sqrt(((apart - delay * rate) ** 2).mean()) / tolerance)


def _candidates(poses: Sequence[Floats], take_of: Sequence[int]) -> Iterator[list[int]]:
    """(clip, other clip, shift) wherever a short window is among the nearest of another take's."""
    searched = (each[:, :SEARCHED_SPANS] for each in poses)
    windows = [np.concatenate([each[:-WINDOW], each[WINDOW:]], 1) for each in searched]
    clip = np.repeat(np.arange(len(windows)), list(map(len, windows)))
    frame = np.concatenate([np.arange(len(each)) for each in windows])
    points, probes = np.concatenate(windows), np.flatnonzero(frame % STRIDE == 0)
    _, nearest = KDTree(points).query(points[probes], NEIGHBOURS, eps=0.5, distance_upper_bound=0.1)
    found = nearest < len(points)
    own, other = np.broadcast_to(probes[:, None], nearest.shape)[found], nearest[found]
    triples = np.column_stack([clip[own], clip[other], frame[other] - frame[own]])
    triples = triples[np.take(take_of, clip[own]) != np.take(take_of, clip[other])]
    triples, votes = np.unique(triples, axis=0, return_counts=True)
    # Chance brings one window near another, but a copy brings many, at one shift.
    sizes = np.array(list(map(len, windows)))
    shift = triples[:, 2]
    shared = np.minimum(sizes[triples[:, 0]], sizes[triples[:, 1]] - shift) - np.maximum(0, -shift)
    yield from triples[votes >= shared / STRIDE / 4].tolist()


def same_frames(takes: Sequence[Imported], clips: Mapping[str, Floats]) -> set[tuple[str, str]]:
    """The pairs of clips of different takes that share most of a second, or more. No mirrors."""
    # Of several exact copies one is searched, so that they cannot crowd out other neighbours.
    copies, take_of = defaultdict(list), {}
    for number, take in enumerate(takes):
        for clip in (clip for clip in take.clips if not clip.is_mirror):
            copies[fingerprint(clips[clip.id])].append(clip.id)
            take_of[clip.id] = number
    if not (alike := list(copies.values())):
        return set()
    pairs = {pair for names in alike for pair in itertools.combinations(names, 2)}
    poses = [_poses(clips[names[0]]) for names in alike]
    for first, second, shift in _candidates(poses, [take_of[names[0]] for names in alike]):
        if _difference(poses[first], poses[second], shift) < 1:
            pairs.update(itertools.product(alike[first], alike[second]))
    return {(first, second) for first, second in pairs if take_of[first] != take_of[second]}
