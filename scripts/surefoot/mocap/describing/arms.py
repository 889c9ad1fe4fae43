"""Finds what the arms do, whatever the legs do meanwhile."""

from collections.abc import Iterator

import numpy as np
import scipy  # It loads `signal`, which takes half a second, on first use.

from surefoot.mocap.describing.figure import SIDES, Action, Figure, graded
from surefoot.mocap.skeleton import Floats

LIFTED, RAISED, OVERHEAD, HANGING = -0.14, 0.1, 0.33, -0.37
"""Heights of a wrist above its shoulder, in metres."""


def _gesture(figure: Figure, hand: Floats, start: int, end: int, side: str) -> Action | None:
    """`hand` is the wrist as its shoulder sees it, [T, 3]."""
    during, speeds = hand[start:end], np.linalg.norm(figure.rate(hand)[start:end], axis=1)
    top, reach = during[:, 1].max(), np.hypot(during[:, 0], during[:, 2])
    swings = len(scipy.signal.find_peaks(during[:, 0], prominence=0.06)[0])
    seconds, margin = (end - start) / figure.fps, round(0.3 * figure.fps)
    span = max(0, start - margin), min(figure.frames, end + margin)
    if swings >= 2 and swings > 0.7 * seconds and np.median(during[:, 1]) > -0.02:
        return Action(
            "wave", *span, (graded(speeds.mean(), 0.8, 1.25, ("slow", "", "fast")),), side
        )
    is_held = seconds > 1.5 and np.median(speeds) < 0.35
    course, count = (("held",), 0) if is_held else ((), 1)
    outward, _, ahead = np.abs(during[reach.argmax()])
    if top > RAISED and not (reach.max() > 0.44 and top < 2 * RAISED):
        height = "overhead" if top > OVERHEAD else "head_high"
        return Action("raise_arm", *span, (height, *course), side, count)
    if reach.max() < 0.4:
        return Action("hand_to_chest", *span, course, side) if is_held else None
    if ahead > outward and np.diff(reach).max() * figure.fps > 1.4 and not is_held:
        return Action("punch", *span, (), side, 1)
    return Action(
        "extend_arm", *span, ("forward" if ahead > outward else "outward", *course), side, count
    )


def are_hanging(figure: Figure, start: int, end: int) -> bool:
    return bool(np.quantile(figure.hands[start:end, :, 1].max(1), 0.9) < HANGING)


def busier_arm(figure: Figure) -> str:
    """Returns the side of the arm that moves far more than the other, if there is one."""
    ranges = np.linalg.norm(figure.hands.std(0), axis=1)
    return SIDES[ranges.argmax()] if ranges.max() > max(0.12, 1.9 * float(ranges.min())) else ""


def arm_actions(figure: Figure) -> Iterator[Action]:
    hands, is_upright = figure.hands, figure.lean < 42
    is_lifted = (hands[..., 1] > LIFTED) & is_upright[:, None]
    for start, end in figure.spans(is_lifted.any(1), 0.2, 0.15):
        shares, tops = is_lifted[start:end].mean(0), hands[start:end, :, 1].max(0)
        is_both = is_lifted[start:end].all(1).mean() > 0.55 and np.ptp(tops) < 0.2
        arm = int((shares + tops).argmax())
        if found := _gesture(figure, hands[:, arm], start, end, "both" if is_both else SIDES[arm]):
            yield found
    is_in_front = (hands[..., 2] > 0.17) & (hands[..., 1] > HANGING - 0.06) & ~is_lifted
    for start, end in figure.spans(is_in_front.all(1) & is_upright, 1.8, 0.2):
        if hands[start:end].std(0).max() < 0.06:
            yield Action("carry", start, end, (), "both")
