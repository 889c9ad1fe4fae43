"""What a motion shows, in metres, seconds and radians. A measure of what never happens is NaN."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from surefoot.mocap.skeleton import Floats, Skeleton

type Frames = NDArray[np.bool_]
MOVING_SPEED, HANGING_HANDS = 0.35, 0.85
FLOOR_PLANE = [0, 2]


def events(signal: Floats, begins: float, ends: float) -> int:
    """Counts how often a signal rises above `begins`. It must fall below `ends` in between."""
    decided = signal[(signal > begins) | (signal < ends)] > begins
    return int((np.diff(decided.astype(int), prepend=0) == 1).sum())


def moment_of(frames: Frames) -> float:
    """Returns the mean time of these frames, from 0 at the start to 1 at the end."""
    return float(np.linspace(0, 1, len(frames))[frames].mean()) if frames.any() else math.nan


class Body:
    def __init__(self, joints: Floats, skeleton: Skeleton) -> None:
        """`joints` is [T, J, 3], with y up. Each pair of joints here is [T, left and right, 3]."""
        joints, self.fps = joints * skeleton.metres, skeleton.fps
        legs, arms = (
            sorted(chains, key=lambda chain: chain[1] not in skeleton.rest["+x"])
            for chains in (skeleton.chains[:2], skeleton.chains[3:])
        )
        self.hips, self.ankles = (joints[:, [leg[n] for leg in legs]] for n in (1, 3))
        self.shoulders, self.wrists = (joints[:, [arm[n] for arm in arms]] for n in (-3, -1))
        self.pelvis, self.head = joints[:, 0], joints[:, skeleton.chains[2][-1]]
        self.feet = joints[:, list(skeleton.contacts)]

    def _velocity(self, points: Floats, seconds: float) -> Floats:
        steps = np.gradient(points, axis=0) * self.fps
        return np.asarray(uniform_filter1d(steps, max(1, round(seconds * self.fps)), axis=0))

    @cached_property
    def _left(self) -> Floats:
        """Returns the direction of the body's left along the floor, [T, 2]."""
        across = (self.hips + self.shoulders)[..., FLOOR_PLANE]
        left = across[:, 0] - across[:, 1]
        return np.asarray(left / np.linalg.norm(left, axis=1, keepdims=True).clip(1e-9))

    @cached_property
    def _travel(self) -> Floats:
        return self._velocity(self.pelvis[:, FLOOR_PLANE], 0.5)

    @cached_property
    def speed(self) -> Floats:
        return np.asarray(np.linalg.norm(self._travel, axis=1))

    def travelling(self) -> Frames:
        return self.speed > MOVING_SPEED

    def crouching(self) -> Frames:
        return self.pelvis[:, 1] < 0.75

    def airborne(self) -> Frames:
        return self._clearance > 0.08

    def hand_raised(self) -> Frames:
        return np.asarray((self.wrists[..., 1] > self.shoulders[..., 1]).any(1))

    def hands_raised(self) -> Frames:
        return np.asarray((self.wrists[..., 1] > self.shoulders[..., 1]).all(1))

    def kicking(self) -> Frames:
        return self._ankles_apart > 0.35

    @cached_property
    def _clearance(self) -> Floats:
        """Returns the lowest foot's height above where it usually rests."""
        lowest = self.feet[..., 1].min(1)
        return np.asarray(lowest - np.quantile(lowest, 0.2))

    @cached_property
    def _ankles_apart(self) -> Floats:
        return np.asarray(np.abs(self.ankles[:, 0, 1] - self.ankles[:, 1, 1]))

    def way_forward(self) -> float:
        ahead = self._left[:, ::-1] * (-1, 1)
        return float((self._travel * ahead).sum() / self.fps)

    def way_left(self) -> float:
        return float((self._travel * self._left).sum() / self.fps)

    def way_up(self) -> float:
        return float(self.feet[-1, :, 1].min() - self.feet[0, :, 1].min())

    def turn_left(self) -> float:
        heading = np.unwrap(np.arctan2(-self._left[:, 1], self._left[:, 0]))
        return float(heading[-1] - heading[0])

    def turn(self) -> float:
        return abs(self.turn_left())

    def reach(self) -> float:
        """Returns the largest distance between two places where the body has been."""
        places = self.pelvis[:, FLOOR_PLANE]
        return float(np.linalg.norm(places - places[:, None], axis=2).max())

    def lead_of_left_hand(self) -> float:
        return float(np.subtract(*self.wrists[..., 1].max(0)))

    def lead_of_left_foot(self) -> float:
        return float(np.subtract(*self.ankles[..., 1].max(0)))

    def hands_up_or_down(self) -> float:
        """Returns how much further a hand gets above its hanging height than one gets below."""
        heights = self.wrists[..., 1] - HANGING_HANDS
        return float(heights.max() + heights.min())

    def both_hands_over_head(self) -> float:
        return float(np.quantile(self.wrists[..., 1].min(1) - self.head[:, 1], 0.8))

    def kick_height(self) -> float:
        return float(self._ankles_apart.max())

    def _while_travelling(self, signal: Floats, quantile: float) -> float:
        moving = self.travelling()
        return float(np.quantile(signal[moving], quantile)) if moving.mean() > 0.1 else math.nan

    def travelling_height(self) -> float:
        return self._while_travelling(self.pelvis[:, 1], 0.5)

    def travelling_speed(self) -> float:
        return self._while_travelling(self.speed, 0.5)

    def stride(self) -> float:
        apart = (self.ankles[:, 0] - self.ankles[:, 1])[:, FLOOR_PLANE]
        return (
            float(np.quantile(np.linalg.norm(apart, axis=1), 0.9)) if self.steps() > 1 else math.nan
        )

    def circle_width(self) -> float:
        return self.reach() if self.turn() > math.pi else math.nan

    def jump_length(self) -> float:
        return self.reach() if self.jumps() else math.nan

    def raised_hand_speed(self) -> float:
        speeds = np.linalg.norm(self._velocity(self.wrists - self.shoulders, 0), axis=2).max(1)
        raised = self.hand_raised()
        return float(speeds[raised].mean()) if raised.any() else math.nan

    def jumps(self) -> int:
        return events(self._clearance, 0.08, 0.04)

    def kicks(self) -> int:
        return events(self._ankles_apart, 0.35, 0.15)

    def squats(self) -> int:
        return events(np.quantile(self.pelvis[:, 1], 0.9) - self.pelvis[:, 1], 0.25, 0.12)

    def steps(self) -> int:
        speeds = np.linalg.norm(self._velocity(self.ankles[..., FLOOR_PLANE], 0.15), axis=2)
        return sum(events(foot, 0.7, 0.35) for foot in speeds.T)

    def reach_while_stepping(self) -> float:
        """Counts the feet's lifts, since steps on the spot go nowhere."""
        return self.reach() if events(self._ankles_apart, 0.06, 0.03) > 2 else math.nan
