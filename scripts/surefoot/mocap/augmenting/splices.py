"""A splice says how a new clip is made of parts of training clips. This builds it."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from surefoot.mocap import features
from surefoot.mocap.samples import MotionData
from surefoot.mocap.skeleton import Floats

HEADING_SMOOTHING = 5  # frames. The features' own heading lags a turn, so parts would join askew.
BLENDED_FRAMES = 8
YAW, RATES, HEIGHT, POSITIONS = 0, slice(0, 3), 3, slice(4, None)
CLIPS_KEPT = 1024


class Part(NamedTuple):
    sample: int
    """Its clip's place in the training split."""
    start: int
    end: int
    frames: int
    """Its length in the new clip. If that outlasts its span, the span repeats as a cycle."""
    speed: float = 1
    turn: tuple[float, float, float] = (0, 0, 1)
    """A turn that is added, in radians, and the shares of the part at which it begins and ends."""


class Splice(NamedTuple):
    parts: Sequence[Part]
    arms: Part | None = None
    """The part whose arm, or arms, replace those of all the others."""
    side: str = "both"


def frames_of(parts: Sequence[Part]) -> int:
    return sum(part.frames for part in parts) - BLENDED_FRAMES * (len(parts) - 1)


def crossfaded(first: Floats, second: Floats) -> Floats:
    """Poses hold no place or heading, so the second part goes on from the first one's end."""
    span = min(BLENDED_FRAMES, len(first), len(second))
    rising = np.sin(np.pi / 2 * np.arange(span, dtype=np.float32) / span)[:, None] ** 2
    blend = first[-span:] + rising * (second[:span] - first[-span:])
    return np.concatenate([first[:-span], blend, second[span:]])


class Splicer:
    def __init__(self, data: MotionData) -> None:
        self.data, self.skeleton, self.samples = data, data.skeleton, data.splits["train"]
        self.poses, self.lengths = lru_cache(CLIPS_KEPT)(self._poses), cache(self._lengths)

    def real_joints(self, sample: int) -> Floats:
        clip = np.asarray(self.data.clip(self.samples[sample]))
        return features.recover_joints(clip, self.skeleton)

    def _poses(self, sample: int) -> Floats:
        """Returns the root's movement and the joints around it, with a row for each frame."""
        joints = self.real_joints(sample)
        heading = features.heading_of(joints, self.skeleton, HEADING_SMOOTHING)
        poses = features.root_and_positions(joints, heading)
        return np.concatenate([poses, poses[-1:]], dtype=np.float32)

    def _lengths(self, sample: int) -> Floats:
        """Returns the length of the bone that ends in each joint."""
        real, lengths = self.real_joints(sample)[0], np.zeros(self.skeleton.joints)
        for parent, child in self.skeleton.bones:
            lengths[child] = np.linalg.norm(real[child] - real[parent])
        return lengths

    def _played(self, part: Part) -> Floats:
        span = self.poses(part.sample)[part.start : part.end]
        times, period = np.arange(part.frames) * part.speed, len(span) - 1
        if times[-1] > period + 1:  # The gap between the cycle's ends is spread over all of it.
            span = span - np.linspace(-0.5, 0.5, len(span))[:, None] * (span[-1] - span[0])
            times %= period
        before = np.minimum(times.astype(int), period - 1)
        poses = span[before] + (times - before)[:, None] * (span[before + 1] - span[before])
        poses[:, RATES] *= part.speed
        radians, first, last = part.turn
        turned = np.interp(np.linspace(0, 1, part.frames + 1), (first, last), (0, radians))
        poses[:, YAW] += np.diff(turned) / 2  # The features hold half the angle.
        poses[:, HEIGHT] -= (floor := poses[:, POSITIONS][:, 1::3].min())
        poses[:, POSITIONS][:, 1::3] -= floor
        return np.asarray(poses)

    def _with_arms(self, poses: Floats, arms: Part, side: str) -> Floats:
        """Each elbow and wrist lies as far from its shoulder as in the other part."""
        shape = len(poses), -1, 3
        own = poses[:, POSITIONS].reshape(shape).copy()
        other = self._played(arms._replace(frames=len(poses)))[:, POSITIONS].reshape(shape)
        for chain in self.skeleton.chains[3:]:
            if side in ("both", "left" if chain[1] in self.skeleton.rest["+x"] else "right"):
                shoulder, *rest = (joint - 1 for joint in chain[-3:])
                own[:, rest] = other[:, rest] + (own - other)[:, [shoulder]]
        return np.hstack([poses[:, : POSITIONS.start], own.reshape(len(poses), -1)])

    def joints(self, splice: Splice) -> Floats:
        poses = reduce(crossfaded, map(self._played, splice.parts))
        poses = self._with_arms(poses, splice.arms, splice.side) if splice.arms else poses
        return features.recover_joints(np.concatenate([poses, poses[-1:]]), self.skeleton)

    def clip(self, splice: Splice) -> Floats:
        """Returns the new clip's features. Bones that blending has shortened are restored."""
        joints, skeleton = self.joints(splice), self.skeleton
        joints = features.retarget(joints, skeleton, self.lengths(splice.parts[0].sample))
        return features.extract(features.canonical(joints, skeleton), skeleton)
