"""Finds what the legs and the trunk do. A frame belongs to at most one of these actions."""

import math
from collections.abc import Iterator

import numpy as np
import scipy  # It loads `signal`, which takes half a second, on first use.

from surefoot.mocap.describing.figure import SIDES, Action, Figure, Mask, graded, way_of

SLOWEST_TRAVEL, SLOWEST_RUN = 0.28, 1.95  # metres a second
PACES = {"walk": (0.72, 1.3), "run": (2.45, 3.1), "crawl": (0, math.inf)}
"""The speeds under which a gait is slow, and over which it is fast."""
LOW_STATURE, STOOPED_STATURE = 0.66, 0.785
LONGEST_SQUAT = 1.9  # seconds


def _widened(figure: Figure, start: int, end: int, seconds: float) -> tuple[int, int]:
    margin = round(seconds * figure.fps)
    return max(0, start - margin), min(figure.frames, end + margin)


def _turned(figure: Figure, start: int, end: int) -> tuple[str, float]:
    """Returns the side and the degrees of the turn between two frames."""
    degrees = math.degrees(figure.heading[end - 1] - figure.heading[start])
    return "left" if degrees > 0 else "right", abs(degrees)


def _jumps(figure: Figure, free: Mask) -> Iterator[Action]:
    """A running stride leaves the floor too, but hardly lifts the root."""
    peaks, found = scipy.signal.find_peaks(figure.sole, prominence=0.07, width=2, rel_height=0.8)
    for peak, height, off, down in zip(
        peaks, found["prominences"], found["left_ips"], found["right_ips"], strict=True
    ):
        flight = slice(int(off), int(down) + 2)
        start, end = _widened(figure, flight.start, flight.stop, 0.4)
        lift = figure.root[peak, 1] - max(
            figure.root[start : peak + 1, 1].min(), figure.root[peak:end, 1].min()
        )
        if lift < 0.17 or figure.stature[peak] < 0.5 or down - off > figure.fps:
            continue
        way = figure.velocity[start:end].sum(0) / figure.fps
        if (length := float(np.linalg.norm(way))) < 0.3:
            tags = "on_the_spot", graded(height, 0.14, 0.3, ("low", "", "high"))
        else:
            tags = way_of(way), graded(length, 0.75, 1.2, ("short", "", "far"))
        side, degrees = _turned(figure, start, end)
        spin = ("spinning",) if degrees > 70 else ()
        yield Action("jump", start, end, (*tags, *spin), side if spin else "", 1)


def _postures(figure: Figure, free: Mask) -> Iterator[Action]:
    is_low = (figure.stature < LOW_STATURE) & free
    is_on_hands = (figure.wrists[..., 1].min(1) < 0.22) & (figure.lean > 55)
    behind_feet = -figure.as_seen(figure.root - figure.ankles.mean(1))[:, 2]
    for start, end in figure.spans(is_low, 0.2, 0.15):
        speed, lowest = figure.speed[start:end].mean(), start + figure.root[start:end, 1].argmin()
        seconds = (end - start) / figure.fps
        if speed > SLOWEST_TRAVEL and seconds > 1 and figure.root[lowest, 1] > 0.3:
            continue  # It is a crouched walk, or a crawl.
        if figure.root[lowest, 1] < 0.3:
            kind = "lie" if figure.head[start:end, 1].min() < 0.4 else "sit_on_floor"
        elif figure.knees[lowest, :, 1].min() < 0.14 and seconds > 0.8:
            kind = "on_all_fours" if is_on_hands[start:end].mean() > 0.6 else "kneel"
        elif behind_feet[lowest] > 0.24 and figure.lean[lowest] < 35 and seconds > 1:
            kind = "sit"
        else:
            kind = "crouch"
        goes_down, comes_up = start > 2, end < figure.frames - 2
        start, end = _widened(figure, start, end, 0.5)
        if kind == "crouch" and goes_down and comes_up and seconds < LONGEST_SQUAT:
            yield Action("squat", start, end, times=1)
        else:
            course = ("held", "rising"), ("sinking", "sinking_and_rising")
            yield Action(kind, start, end, (course[goes_down][comes_up],))


def _bends(figure: Figure, free: Mask) -> Iterator[Action]:
    is_bent = (figure.lean > 52) & (figure.speed < 2 * SLOWEST_TRAVEL) & free
    for start, end in figure.spans(is_bent, 0.3, 0.2):
        lowest = figure.wrists[start:end, :, 1].min(0)
        side = "both" if np.ptp(lowest) < 0.12 else SIDES[lowest.argmin()]
        span = _widened(figure, start, end, 0.5)
        if lowest.min() < 0.5:
            yield Action("reach_down", *span, side=side, times=1)
        else:
            yield Action("bow", *span, times=1)


def _raised_legs(figure: Figure, free: Mask) -> Iterator[Action]:
    feet = figure.as_seen(figure.ankles - figure.hips)
    for leg, side in enumerate(SIDES):
        lift = figure.ankles[:, leg, 1] - figure.ankles[:, 1 - leg, 1]
        for start, end in figure.spans((lift > 0.17) & free, 0.15):
            top = start + int(lift[start:end].argmax())
            reach, seconds = np.hypot(*feet[start:end, leg, ::2].T), (end - start) / figure.fps
            foot = feet[start + reach.argmax(), leg]
            span = _widened(figure, start, end, 0.4)
            speed = np.linalg.norm(figure.rate(feet[:, leg])[max(0, start - 3) : end], axis=1).max()
            is_kick = reach.max() > 0.5 and speed > 2.4 and seconds < 1.4 and foot[2] > -0.3
            if lift[top] < 0.26 or figure.speed[top] > (1.3 if is_kick else 0.4):
                continue
            if is_kick:
                height = graded(lift[top], 0.58, 0.95, ("low", "middle", "high"))
                way = "forward" if foot[2] > abs(foot[0]) else "outward"
                yield Action("kick", *span, (height, way), side, 1)
            elif seconds > 1.3:
                yield Action("one_leg", *span, (), side)
            elif seconds > 0.7:
                yield Action("lift_leg", *span, (), side, 1)


def _steps(figure: Figure, start: int, end: int, way: str) -> np.ndarray:
    """Returns the length of each step: how far the feet get apart."""
    apart = figure.as_seen(figure.ankles[:, 0] - figure.ankles[:, 1])[start:end]
    along = np.abs(apart[:, 2 if way in ("forward", "backward") else 0])
    peaks, _ = scipy.signal.find_peaks(np.r_[0, along, along.min()], prominence=0.15)
    return np.asarray(along[peaks - 1])


def _course(figure: Figure, start: int, end: int, metres: float) -> tuple[str, tuple[str, ...]]:
    side, degrees = _turned(figure, start, end)
    if degrees > 255:
        radius = metres / math.radians(degrees)
        return side, ("circling", graded(radius, 0.75, 1.15, ("tight", "", "wide")))
    if degrees > 38:
        return side, ("turning_back" if degrees > 135 else "turning",)
    return "", ("straight",) if np.ptp(figure.heading[start:end]) < 0.45 else ()


def _journey(figure: Figure, start: int, end: int, way: str) -> Action:
    speeds, stature = figure.speed[start:end], np.median(figure.stature[start:end])
    speed, metres = float(np.quantile(speeds, 0.6)), float(speeds.sum() / figure.fps)
    steps, (side, course) = _steps(figure, start, end, way), _course(figure, start, end, metres)
    cadence = len(steps) * figure.fps / (end - start)
    bounce = np.ptp(np.quantile(figure.sole[start:end], (0.1, 0.9)))
    if np.median(figure.head[start:end, 1]) < 0.85 and np.median(figure.lean[start:end]) > 55:
        kind = "crawl"
    else:
        is_bouncing = speed > 1.2 and cadence > 2.3 and bounce > 0.045
        kind = "run" if speed > SLOWEST_RUN or is_bouncing else "walk"
    tags = [way, *course]
    if abs(rise := figure.sole[end - 1] - figure.sole[start]) > 0.22:
        tags.append("upstairs" if rise > 0 else "downstairs")
    elif len(steps) > 3:
        tags.append(graded(speed, *PACES[kind], ("slow", "steady", "fast")))
    if len(after := figure.speed[end:][:15]) > 4 and after[2:].max() < SLOWEST_TRAVEL:
        tags.append("stopping")
    if kind == "walk":
        tags.append(graded(stature, STOOPED_STATURE, 0.87, ("crouched", "", "upright")))
        if way == "forward" and len(steps) > 1:
            tags.append(graded(np.median(steps), 0.43, 0.66, ("short_steps", "", "long_steps")))
    return Action(kind, start, end, tuple(tags), side, len(steps))


def _journeys(figure: Figure, free: Mask) -> Iterator[Action]:
    left, _, ahead = figure.smoothed(figure.velocity, 0.15).T
    is_moving, is_sideways = (figure.speed > SLOWEST_TRAVEL) & free, abs(left) > 1.2 * abs(ahead)
    ways = {
        "forward": ~is_sideways & (ahead > 0),
        "backward": ~is_sideways & (ahead < 0),
        "leftward": is_sideways & (left > 0),
        "rightward": is_sideways & (left < 0),
    }
    for way, mask in ways.items():
        for start, end in figure.spans(is_moving & mask, 0.45, 0.7):
            if figure.speed[start:end].sum() / figure.fps > 0.33:
                yield _journey(figure, start, end, way)


def _steps_on_the_spot(figure: Figure, free: Mask) -> Iterator[Action]:
    lift = figure.ankles[:, 0, 1] - figure.ankles[:, 1, 1]
    for start, end in figure.spans((np.abs(lift) > 0.045) & free, 1.5, 0.6):
        lifts = [
            len(scipy.signal.find_peaks(sign * lift[start:end], 0.055, distance=4)[0])
            for sign in (1, -1)
        ]
        if min(lifts) >= 2 and _turned(figure, start, end)[1] < 50:
            is_quick = sum(lifts) * figure.fps / (end - start) > 2.3
            yield Action("run_on_the_spot" if is_quick else "march", start, end)


def _turns(figure: Figure, free: Mask) -> Iterator[Action]:
    for sign in (1, -1):
        for start, end in figure.spans((sign * figure.rate(figure.heading) > 0.3) & free, 0.3, 0.4):
            side, degrees = _turned(figure, start, end)
            if degrees > 55:
                amount = graded(degrees, 130, 265, ("quarter", "half", "full"))
                yield Action("turn", start, end, (amount,), side)


def leg_actions(figure: Figure) -> list[Action]:
    """Returns the actions in order of time. Each finder gets the frames that the others left."""
    free, actions = np.ones(figure.frames, bool), list[Action]()
    for finder in (_jumps, _postures, _bends, _raised_legs, _journeys, _steps_on_the_spot, _turns):
        for action in list(finder(figure, free)):
            free[action.start : action.end] = False
            actions.append(action)
    return sorted(actions, key=lambda action: action.start)
