"""Checks that joints form a human body, and that it moves as one can."""

from collections.abc import Iterator

import numpy as np

from surefoot.errors import UserError
from surefoot.mocap.body import orientation
from surefoot.mocap.body.orientation import unit
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats

TOP_SPEED = 13
"""The root's highest possible speed, in m/s. The fastest sprinters reach 12.4."""
LARGEST_SPEED_CHANGE = 7
"""The largest change of speed between frames, in m/s. A landing from 2 m takes away 6.3."""
LEG_METRES = BONE_METRES[list(HUMANML3D.leg)].sum()
PROPORTIONS = {
    "the left thigh": ((1, 4), 0.33, 0.67),
    "the right thigh": ((2, 5), 0.33, 0.67),
    "the left upper arm": ((16, 18), 0.17, 0.55),
    "the right upper arm": ((17, 19), 0.17, 0.55),
    "the left forearm": ((18, 20), 0.15, 0.5),
    "the right forearm": ((19, 21), 0.15, 0.5),
    "the distance between the hips": ((1, 2), 0.06, 0.5),
    "the distance between the shoulders": ((16, 17), 0.15, 0.85),
    "the spine": ((0, 3, 6, 9, 12), 0.28, 1.05),
    "the distance from the neck to the head": ((12, 15), 0.01, 0.45),
}
"""Chains of joints, each with its least and greatest length in legs. They allow for children."""
STYLISED = 3
"""The factor by which a drawn character's proportions may go beyond those."""
STILL_METRES, SHORTEST_STRIDE_METRES, LOWEST_STEP_METRES = 0.002, 0.35, 0.03
MOST_TURN_DEGREES = 35
OPPOSED = -0.4
"""In a gait, the two feet's velocities correlate below this."""
NEAR_FLOOR_METRES, SLIDING_SPEED = 0.05, 0.35
"""A foot within this height of the floor is planted. Few that are planted reach this many m/s."""


def _length(joints: Floats, chain: tuple[int, ...]) -> float:
    return float(np.median(np.linalg.norm(np.diff(joints[:, chain], axis=1), axis=2).sum(1)))


def _leg(joints: Floats) -> float:
    return max((_length(joints, (1, 4, 7)) + _length(joints, (2, 5, 8))) / 2, 1e-12)


def _degrees(first: Floats, second: Floats) -> Floats:
    cosine = np.clip(np.vecdot(unit(first), unit(second)), -1, 1)
    return np.asarray(np.degrees(np.arccos(cosine)))


def _faults(joints: Floats, may_be_stylised: bool) -> Iterator[str]:
    joints, slack = joints / _leg(joints), STYLISED if may_be_stylised else 1
    for part, (chain, least, most) in PROPORTIONS.items():
        if not least / slack <= (length := _length(joints, chain)) <= most * slack:
            yield f"{part} is {length:.2f} times its leg, and a person's is {least} to {most}"
    upwards = unit(joints[:, 12] - joints[:, 6])
    below_neck = np.median(np.vecdot(joints[:, 12] - joints[:, 16:18].mean(1), upwards))
    if not -0.15 < below_neck / slack < 0.35:
        yield f"its shoulders lie far {'below' if below_neck > 0 else 'above'} its neck"
    if np.median(_degrees(joints[:, 15] - joints[:, 12], upwards)) > 100:
        yield "its head hangs below its neck"
    if np.median(_degrees(joints[:, 1] - joints[:, 2], joints[:, 16] - joints[:, 17])) > 120:
        yield "its left arm is on the side of its right leg"
    toes, knees = orientation.toes_and_knees_ahead(joints)
    if toes < -orientation.CLEARLY_AHEAD:
        yield "its feet point backwards"
    if knees < -orientation.CLEARLY_AHEAD:
        yield "its knees bend backwards"
    # Feet do lie along the shins in someone who crawls or swims.
    if len(standing := joints[orientation.is_upright(joints)]) > len(joints) / 2:
        ankles = _degrees(
            standing[:, 7:9] - standing[:, 4:6], standing[:, 10:12] - standing[:, 7:9]
        )
        if ankles.max() < 15:
            yield "its feet point along its shins while it stands"


def body_fault(joints: Floats, may_be_stylised: bool = False) -> str | None:
    """Says why these upright joints are no human body, as when a joint is taken for another."""
    return next(_faults(joints, may_be_stylised), None)


def check_root(joints: Floats, first_frame: int, file_fps: float) -> None:
    """Refuses a root that jumps.

    Raises `UserError` with the file's own frame. `first_frame` is counted at 20 fps.
    """
    velocity = np.diff(joints[:, 0], axis=0) * HUMANML3D.fps * LEG_METRES / _leg(joints)
    speed = np.linalg.norm(velocity, axis=1)
    change = np.linalg.norm(np.diff(velocity, axis=0, prepend=velocity[:1]), axis=1)
    # A leading rest pose is replaced by a copy of the next frame, which is no standing start.
    change[1:2] *= speed[1:2] < speed[:1]
    if not (impossible := (speed > TOP_SPEED) | (change > LARGEST_SPEED_CHANGE)).any():
        return
    step = int(impossible.argmax())
    if step and speed[step - 1] > speed[step]:
        step -= 1
    seconds = (first_frame + step + 1) / HUMANML3D.fps
    how = "moves faster than a body can" if np.median(speed) > TOP_SPEED / 2 else "jumps"
    raise UserError(
        f"its root {how} in frame {round(seconds * file_fps)} ({seconds:g} s), at "
        f"{speed[step]:.0f} m/s. Mend or cut those frames, or correct the frame rate"
    )


def is_frozen(joints: Floats) -> bool:
    """Returns whether every frame has the same pose, wherever the root carries it."""
    reach = np.ptp(joints - joints[:, :1], axis=0).max()
    return bool(reach * LEG_METRES / _leg(joints) < STILL_METRES)


def treadmill_speed(joints: Floats) -> float | None:
    """Returns how many m/s the feet slide, if the body takes strides but stays where it is."""
    joints = joints * LEG_METRES / _leg(joints)
    feet = joints[:, list(HUMANML3D.contacts)]  # [frames, left ankle and toe and right ones, 3]
    steps, heights = HUMANML3D.fps * np.diff(feet[..., ::2], axis=0), feet[1:, :, 1]
    is_low = heights < np.percentile(heights, 10, axis=0) + NEAR_FLOOR_METRES
    slowest = np.where(is_low, np.linalg.norm(steps, axis=2), np.inf).min(1)
    slide = float(np.median(slowest[is_low.any(1)]))
    travel = HUMANML3D.fps * np.linalg.norm(joints[-1, 0, ::2] - joints[0, 0, ::2]) / len(steps)
    left, right = unit(steps[:, 0].ravel()), unit(steps[:, 2].ravel())
    stride = np.linalg.norm(np.ptp(feet[:, ::2, ::2], axis=0), axis=1).min()
    take_turns = np.ptp(heights[:, 0] - heights[:, 2]) > LOWEST_STEP_METRES
    is_gait = left @ right < OPPOSED and stride > SHORTEST_STRIDE_METRES and take_turns
    is_upright = orientation.is_upright(joints).mean() > 1 / 2
    across = joints[:, 1] - joints[:, 2]
    # The hips of a gait swing to and fro, and those of a turn end elsewhere.
    start, _, end = (part.mean(0) for part in np.array_split(across, 3))
    turn = max(_degrees(across, across.mean(0)).max(), _degrees(start[None], end).max())
    is_straight = turn < MOST_TURN_DEGREES
    slides = slide > max(SLIDING_SPEED, 4 * travel)
    return slide if is_gait and is_upright and is_straight and slides else None
