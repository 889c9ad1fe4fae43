"""A motion's travel along the floor, apart from what the body does in place.

A point on the floor is the complex number z + ix, so its angle is the heading about Y.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from surefoot.mocap.skeleton import Floats

type Points = NDArray[np.complexfloating]

SWAY_SECONDS = 0.3
"""The hips' sway and twist within this time stay with the body, and are no travel."""


def on_floor(places: Floats) -> Points:
    return np.asarray(places[..., 2] + 1j * places[..., 0])


def moved(joints: Floats, turn: complex, shift: Points | complex) -> Floats:
    """Turns joints about the origin by the angle of `turn`, and shifts them along the floor."""
    flat = on_floor(joints) * np.exp(1j * np.angle(turn)) + shift
    return np.stack([flat.imag, joints[..., 1], flat.real], -1)


def smoothed(points: Points, frames: float) -> Points:
    """Smooths a path, and keeps its ends where they are."""
    margin = 4 * max(1, round(frames))
    padded = np.pad(points, margin, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, frames)[margin:-margin])


def facing_of(joints: Floats, frames: float) -> Floats:
    """Returns the angle that the body faces, smoothed over that many frames, without jumps."""
    leftwards = on_floor(joints[:, [1, 16]] - joints[:, [2, 17]]).sum(1)
    return np.asarray(
        np.unwrap(np.angle(gaussian_filter1d(leftwards / 1j, frames, mode="nearest")))
    )


def alignment(pose: Floats, goal: Floats) -> tuple[complex, complex]:
    """Returns the turn and the shift on the floor that bring `pose` [22, 3] nearest to `goal`."""
    own, wanted = on_floor(pose), on_floor(goal)
    turn = np.exp(1j * np.angle(np.vdot(own - own[0], wanted - wanted[0])))
    return turn, wanted[0] - own[0] * turn


class Track(NamedTuple):
    """Where a root bone stands in each frame, and the angle that it faces."""

    places: Points
    angles: Floats

    @classmethod
    def under(cls, hips: Floats, facing: Floats, fps: float) -> Self:
        return cls(smoothed(on_floor(hips), SWAY_SECONDS * fps), facing)

    @classmethod
    def even(cls, hips: Floats, angle: float) -> Self:
        """Returns a loop's track, which leaves the origin at one speed and one rate of turning."""
        share, points = np.linspace(0, 1, len(hips)), on_floor(hips)
        turns = np.exp(1j * angle * share)
        along = (turns - 1) / (turns[-1] - 1) if abs(angle) > 1e-4 else share
        return cls(along * (points[-1] - turns[-1] * points[0]), angle * share)

    @property
    def turns(self) -> Floats:
        return np.asarray(Rotation.from_rotvec(self.angles[:, None] * (0, 1, 0)).as_matrix())

    @property
    def shifts(self) -> Floats:
        return np.stack([self.places.imag, np.zeros(len(self.places)), self.places.real], -1)

    def taken_from(self, points: Floats) -> Floats:
        """Returns points [T, N, 3] as the root bone sees them."""
        return np.asarray((points - self.shifts[:, None]) @ self.turns)
