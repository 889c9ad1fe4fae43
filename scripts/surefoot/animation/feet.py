"""Legs of a rig's own proportions, whose planted feet stay where they are."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from surefoot.animation.geometry import length, square_to, unit
from surefoot.disk.arrays import Floats

HIP, KNEE, ANKLE, TOE = range(4)
FLAT = np.array([1, 0, 1])
NEAR_FLOOR, SLOW = 0.05, 0.6  # in legs, and in legs a second
HIGHEST_ANKLE = 0.15  # of a flat foot, in legs
BEHIND_BODY = 0.8
FASTEST_WALK, HIGHEST_BEARING = 2, 0.12  # in legs a second, and in legs
SHORTEST_CONTACT, SHORTEST_STEP, EASING, STRIDE = 0.05, 0.15, 0.2, 1  # seconds
MOST_SHIFT, MOST_OFF_PATH = 0.25, 0.04  # in legs
STRAIGHTEST = 0.99  # of a leg's length. Beyond it, a small shift of the foot makes the knee snap.
MOST_TOE_BEND = np.radians(60)
FLAT_SLOPES = np.radians([0, 35])  # from toe to ankle, in captured skeletons' flat feet


def _frames(seconds: float, fps: float) -> int:
    return max(1, round(seconds * fps))


def _at_most(shifts: Floats, most: float) -> Floats:
    return np.asarray(shifts * np.minimum(1, most / np.maximum(length(shifts), 1e-12)))


def _heights(legs: Floats, leg: float) -> Floats:
    """Returns [T, side, ankle or toe]: each joint's height above its place in a flat foot."""
    heights = legs[:, :, ANKLE:, 1] - np.percentile(legs[:, :, ANKLE:, 1].min((1, 2)), 10)
    flat_ankle = min(np.percentile(heights[..., 0].min(1), 10), HIGHEST_ANKLE * leg)
    return np.asarray(heights - (flat_ankle, 0))


def _planted(legs: Floats, leg: float, fps: float) -> np.ndarray:
    """Marks [T, side, ankle or toe] where the joint is low, and slower than the body.

    A walk has no flight, so where no joint is both, the slowest is marked unless it is high.
    """
    speeds = length(np.diff(legs * FLAT, axis=0))[..., 0] * fps / leg
    body, feet = speeds[:, :, HIP].mean(1)[:, None, None], speeds[:, :, ANKLE:]
    heights = _heights(legs, leg) / leg
    heights = np.maximum(heights[1:], heights[:-1])
    stays = (heights < NEAR_FLOOR) & (feet < np.maximum(SLOW, BEHIND_BODY * body))
    stays = ndimage.binary_opening(stays, np.ones((_frames(SHORTEST_CONTACT, fps), 1, 1), bool))
    bears = (feet == feet.min((1, 2), keepdims=True)) & (heights < HIGHEST_BEARING)
    stays |= bears & (body < FASTEST_WALK) & ~stays.any((1, 2), keepdims=True)
    padded = np.pad(stays, ((1, 1), (0, 0), (0, 0)))
    return np.asarray(padded[1:] | padded[:-1])


def _to_clear_floor(heights: Floats, down: np.ndarray, leg: float, fps: float) -> Floats:
    """Returns [T]: the lift that keeps a swinging foot from brushing the floor."""
    if not down.any():
        return np.zeros(len(down))
    airborne = np.minimum(1, ndimage.distance_transform_edt(~down) / (SHORTEST_CONTACT * fps))
    return np.asarray(airborne * np.maximum(0, NEAR_FLOOR * leg - heights))


def _drift(feet: Floats, down: np.ndarray, fps: float) -> Floats:
    """Returns [T, 3]: the planted joints' mean slide so far, which the whole body takes back."""
    stays = (down[1:] & down[:-1])[..., None]
    slides = (np.diff(feet * FLAT, axis=0) * stays).sum((1, 2)) / np.maximum(stays.sum((1, 2)), 1)
    eased = ndimage.uniform_filter1d(slides, _frames(EASING, fps), axis=0)
    return np.concatenate([np.zeros((1, 3)), eased.cumsum(0)])


def _to_hold(foot: Floats, down: np.ndarray, leg: float, fps: float) -> Floats:
    """Returns [T, 3]: the shift that holds a foot in each contact, and fades in the air.

    `foot` is [T, ankle or toe, 3]. It is held by its toe, and by its heel while only that is down.
    """
    steps, stays = np.diff(foot * FLAT, axis=0), down[1:] & down[:-1]
    slides = np.where(stays[:, :1] & ~stays[:, 1:], steps[:, 0], steps[:, 1])
    track, touches = np.concatenate([np.zeros((1, 3)), slides.cumsum(0)]), down.any(1)
    # Two contacts with hardly a frame between them are one, or the foot would jump to the second.
    touches |= ndimage.binary_closing(touches, np.ones(_frames(SHORTEST_STEP, fps), bool))
    shifts = np.zeros_like(track)
    for (contact,) in ndimage.find_objects(ndimage.label(touches)[0]):
        shifts[contact] = track[contact].mean(0) - track[contact]
    if not touches.any():
        return shifts
    # A foot that the motion drags far is let go, before it tears the legs apart.
    shifts = _at_most(shifts, MOST_SHIFT * leg)
    times = np.arange(len(track))
    return np.column_stack([np.interp(times, times[touches], axis[touches]) for axis in shifts.T])


def _knees(legs: Floats, thigh: Floats, shin: Floats, ahead: Floats) -> Floats:
    reach = legs[:, :, ANKLE] - legs[:, :, HIP]
    distance = np.clip(length(reach), np.abs(thigh - shin) + 1e-9, thigh + shin)
    along = (thigh**2 - shin**2 + distance**2) / (2 * distance)
    outward = unit(square_to(ahead, unit(reach)))
    height = np.sqrt(np.maximum(thigh**2 - along**2, 0))
    return np.asarray(legs[:, :, HIP] + along * unit(reach) + height * outward)


def on_soles(legs: Floats, standing: Floats) -> Floats:
    """Pitches the feet of `legs` [T, side, joint, 3], so that a flat one lies as in `standing`.

    A character's ankles may be high in its boots. Its toes would otherwise point upwards.
    """
    shins, feet = (legs[:, :, end] - legs[:, :, end - 1] for end in (ANKLE, TOE))
    bearing = legs[:, :, ANKLE, 1].argmin(1)
    slopes = np.arcsin(-unit(feet)[np.arange(len(legs)), bearing, 1])
    wanted = np.arcsin(unit(standing[:, ANKLE] - standing[:, TOE])[:, 1].mean())
    pitch = wanted - np.clip(np.median(slopes), *FLAT_SLOPES)
    # The axis fades out as a foot comes to point along its shin.
    turns = Rotation.from_rotvec(pitch * np.cross(unit(feet), unit(shins))).as_matrix()
    toes = legs[:, :, ANKLE] + np.matvec(turns, feet)
    return np.concatenate([legs[:, :, :TOE], toes[:, :, None]], 2)


def toe_bends(legs: Floats, standing: Floats) -> Floats:
    """Returns [T, side, 3, 3]: the turns that keep toes out of the floor while their heels rise."""
    shins, feet = (unit(legs[:, :, end] - legs[:, :, end - 1]) for end in (ANKLE, TOE))
    flat = np.arcsin(unit(standing[:, ANKLE] - standing[:, TOE])[:, 1])
    heights = legs[:, :, TOE, 1] - np.percentile(legs[:, :, TOE, 1].min(1), 10)
    nearness = np.clip(1 - heights / length(standing[:, ANKLE] - standing[:, TOE])[:, 0], 0, 1)
    bends = nearness * np.clip(np.arcsin(-feet[..., 1]) - flat, 0, MOST_TOE_BEND)
    return np.asarray(Rotation.from_rotvec(bends[..., None] * np.cross(shins, feet)).as_matrix())


def with_feet_held(
    legs: Floats, source: Floats, ahead: Floats, fps: float, keeps_path: bool
) -> Floats:
    """Returns the legs with their planted feet held in place.

    `legs` are [T, side, joint, 3], and `ahead` [T, side, 3] is where each knee points. `source`
    are the motion's own legs at this size, which show best when a foot is planted.
    """
    thigh, shin, _ = length(np.diff(legs[0], axis=1)).swapaxes(0, 1)
    leg = float((thigh + shin).mean())
    down, heights = _planted(source, leg, fps), _heights(legs, leg).min(2)
    drift = _drift(legs[:, :, ANKLE:], down, fps)
    if keeps_path:
        drift -= ndimage.uniform_filter1d(drift, _frames(STRIDE, fps), axis=0, mode="nearest")
        drift = _at_most(drift, MOST_OFF_PATH * leg)
    legs = legs - drift[:, None, None]
    # A folded leg's ankle lies straight behind `ahead`, so there the thigh says where the knee is.
    ahead = ahead + unit(legs[:, :, KNEE] - legs[:, :, HIP])
    longest = np.maximum(length(legs[:, :, HIP] - legs[:, :, ANKLE]), STRAIGHTEST * (thigh + shin))
    for side in range(2):
        foot = legs[:, side, ANKLE:]
        foot += _to_hold(foot, down[:, side], leg, fps)[:, None]
        lift = _to_clear_floor(heights[:, side], down[:, side].any(1), leg, fps)
        foot[..., 1] += lift[:, None]
    # Where a leg no longer reaches its foot, the hips sink.
    reach = legs[:, :, HIP] - legs[:, :, ANKLE]
    highest = np.sqrt(np.maximum(longest**2 - length(reach * FLAT) ** 2, 0))[..., 0]
    lacking = np.where(down.any(2), reach[..., 1] - highest, 0).max(1).clip(0, MOST_SHIFT * leg)
    span = _frames(EASING, fps) | 1
    sinking = ndimage.uniform_filter1d(ndimage.maximum_filter1d(lacking, span), span)
    legs[:, :, HIP, 1] -= sinking[:, None]
    legs[:, :, KNEE] = _knees(legs, thigh, shin, ahead)
    return legs
