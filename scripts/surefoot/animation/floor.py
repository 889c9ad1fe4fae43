"""Brings a body that lies, kneels or crawls down to the floor, and a character's skin with it."""

import numpy as np
from scipy import ndimage

from surefoot.mocap.skeleton import HUMANML3D, Floats

FEET, NECK = [7, 8, 10, 11], 12
NEAR_LOWEST, LOW_NECK = 0.2, 0.7  # metres
LEEWAY = 0.02  # How far from the floor, in metres, easing a jolt may leave the body.
TRUNK = [0, 1, 2, 3, 6, 9, 12]
FREE_FALL = -5.0
"""A trunk that is pulled down faster than this, in metres a second squared, is in the air."""
SHORTEST_FLIGHT, EASING, JOLT = 4, 9, 0.7  # frames at 20 fps


def floor_work(joints: Floats) -> Floats:
    """Returns [T]: 1 where more than the feet is near the body's lowest point, easing to 0."""
    heights = joints[..., 1]
    above = heights - heights.min(1, keepdims=True)
    is_low = (np.delete(above, FEET, 1).min(1) < NEAR_LOWEST) | (above[:, NECK] < LOW_NECK)
    near = ndimage.maximum_filter1d(is_low.astype(float), EASING)
    return np.asarray(ndimage.uniform_filter1d(near, EASING).round(9))


def is_in_flight(joints: Floats) -> np.ndarray:
    height = joints[:, TRUNK, 1].mean(1)
    pull = ndimage.gaussian_filter1d(height, 1, order=2, mode="nearest") * HUMANML3D.fps**2
    flies = ndimage.binary_opening(pull < FREE_FALL, np.ones(SHORTEST_FLIGHT, bool))
    return np.asarray(ndimage.binary_dilation(flies))


def _rested(joints: Floats, rests: np.ndarray) -> Floats:
    frames, lowest = np.arange(len(joints)), joints[..., 1].min(1)
    levels = np.interp(frames, frames[rests], lowest[rests])
    # Before and after, the body may stand on the floor already.
    under = ndimage.uniform_filter1d(ndimage.minimum_filter1d(lowest, EASING), EASING)
    levels = np.where(rests, levels, np.minimum(levels, under).clip(0))
    eased = ndimage.gaussian_filter1d(levels, JOLT, mode="nearest")
    eased = np.where(rests, np.maximum(eased, lowest - LEEWAY), eased)
    eased = np.where(floor_work(joints) > 0, np.minimum(eased, lowest + LEEWAY), eased)
    return np.asarray(joints - eased[:, None, None] * (0, 1, 0))


def grounded(joints: Floats) -> Floats:
    """Sets the body on the floor wherever it does floor work. A dive or a flip keeps its flight.

    Upright frames take the shift of the nearest such frames, so that stairs can still be climbed.
    """
    is_low, rests, shifted = floor_work(joints) > 0, np.zeros(len(joints), bool), joints
    # A shift can turn what looked like a fall into hovering, so the result is judged again.
    while (hovers := is_low & ~rests & ~is_in_flight(shifted)).any():
        shifted = _rested(joints, rests := rests | hovers)
    return shifted
