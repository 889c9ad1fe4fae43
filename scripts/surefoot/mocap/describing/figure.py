"""A clip's joints by name, scaled to one body size, and the actions that are found in them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats, Skeleton

type Mask = NDArray[np.bool_]
SIDES = "left", "right"
JOURNEYS = "walk", "run", "crawl"
LEG_METRES = BONE_METRES[list(HUMANML3D.leg)].sum()


class Action(NamedTuple):
    kind: str
    start: int
    end: int
    tags: tuple[str, ...] = ()
    """How it is done, such as `slow` or `backward`. `phrases.toml` has the words for each."""
    side: str = ""
    """The side of its limb or of its turn, or `both`."""
    times: int = 0
    """How often it happens, or a walk's steps. A posture has no count."""

    @property
    def frames(self) -> int:
        return self.end - self.start

    @property
    def is_event(self) -> bool:
        """Returns whether `times` counts its repeats."""
        return bool(self.times) and self.kind not in JOURNEYS


def graded(value: SupportsFloat, low: float, high: float, tags: tuple[str, str, str]) -> str:
    """Returns the tag for a value under `low`, between the two, or over `high`."""
    return tags[int(np.searchsorted([low, high], float(value)))]


class Figure:
    """Lengths are metres on the reference body, y is up, and pairs are [T, left and right, 3]."""

    def __init__(self, joints: Floats, skeleton: Skeleton) -> None:
        right_leg, left_leg, spine, right_arm, left_arm = skeleton.chains
        if left_leg[1] not in skeleton.rest["+x"]:
            left_leg, right_leg, left_arm, right_arm = right_leg, left_leg, right_arm, left_arm
        leg = np.linalg.norm(np.diff(joints[:, list(left_leg[1:4])], axis=1), axis=2).sum(1)
        joints, self.fps = joints * (LEG_METRES / leg.mean()), skeleton.fps
        self.root, self.neck, self.head = (joints[:, spine[n]] for n in (0, -2, -1))
        self.hips, self.knees, self.ankles, self.toes = (
            joints[:, [left_leg[n], right_leg[n]]] for n in (1, 2, 3, -1)
        )
        self.shoulders, self.wrists = (joints[:, [left_arm[n], right_arm[n]]] for n in (-3, -1))
        self.frames = len(joints)

    def smoothed(self, signal: Floats, seconds: float) -> Floats:
        return np.asarray(gaussian_filter1d(signal, seconds * self.fps, axis=0, mode="nearest"))

    def rate(self, signal: Floats) -> Floats:
        return np.asarray(np.gradient(signal, axis=0) * self.fps)

    def spans(self, mask: Mask, shortest: float, bridged: float = 0) -> Iterator[tuple[int, int]]:
        """Yields the runs of at least `shortest` seconds. Gaps of up to `bridged` do not count."""
        edges, runs = np.flatnonzero(mask[1:] != mask[:-1]) + 1, list[tuple[int, int]]()
        bounds = [0, *edges.tolist(), len(mask)]
        for start, end in islice(pairwise(bounds), int(not mask[0]), None, 2):
            is_bridged = runs and start - runs[-1][1] <= bridged * self.fps
            runs.append((runs.pop()[0] if is_bridged else start, end))
        return (run for run in runs if run[1] - run[0] >= shortest * self.fps)

    @cached_property
    def heading(self) -> Floats:
        """Returns the hips' angle about the vertical, in radians. It rises in a left turn."""
        across = self.hips[:, 0] - self.hips[:, 1]
        return self.smoothed(np.unwrap(np.arctan2(-across[:, 2], across[:, 0])), 0.2)

    def as_seen(self, vectors: Floats) -> Floats:
        """Turns [T, ..., 3] into the body's own left, up and ahead."""
        angle = self.heading.reshape(-1, *[1] * (vectors.ndim - 2))
        x, y, z = (vectors[..., axis] for axis in range(3))
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([cos * x - sin * z, y, sin * x + cos * z], -1)

    @cached_property
    def velocity(self) -> Floats:
        """Returns the root's velocity along the floor, as the body sees it, [T, 3]."""
        return self.as_seen(self.smoothed(self.rate(self.root), 0.22)) * (1, 0, 1)

    @cached_property
    def speed(self) -> Floats:
        return np.asarray(np.linalg.norm(self.velocity, axis=1))

    @cached_property
    def hands(self) -> Floats:
        """Returns the wrists as their shoulders see them."""
        return self.as_seen(self.wrists - self.shoulders)

    @cached_property
    def sole(self) -> Floats:
        """Returns the height of the lowest part of either foot."""
        return np.asarray(np.minimum(self.toes[..., 1], self.ankles[..., 1] - 0.05).min(1))

    @cached_property
    def stature(self) -> Floats:
        """Returns the root's height above the feet, or above the floor if that is less."""
        return np.asarray(self.root[:, 1] - np.clip(self.sole, 0, self.root[:, 1]))

    @cached_property
    def lean(self) -> Floats:
        """Returns the trunk's angle from the vertical, in degrees."""
        trunk = self.neck - self.root
        return np.asarray(np.degrees(np.arctan2(np.hypot(trunk[:, 0], trunk[:, 2]), trunk[:, 1])))


def way_of(vector: Floats) -> str:
    """Names the direction of a vector that is given as the body sees it."""
    left, _, ahead = vector
    if abs(left) > abs(ahead):
        return "leftward" if left > 0 else "rightward"
    return "forward" if ahead > 0 else "backward"
