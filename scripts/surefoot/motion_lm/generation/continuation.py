"""Makes the features that follow a clip, or lie between two, as the stages trained it."""

import numpy as np

from surefoot.disk.arrays import Floats
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.vae.latents import PIECES

BLENDED_FRAMES = 10


def fading(frames: int) -> Floats:
    """Returns weights [frames, 1] that fall from nearly 1 to 0 within a blend."""
    progress = np.minimum(np.arange(1, frames + 1) / min(BLENDED_FRAMES, frames), 1)
    return np.asarray(np.cos(np.pi / 2 * progress)[:, None] ** 2)


def _joined_to(last: Floats, new: Floats) -> Floats:
    """Fades out the step from the given frame to the new ones, which would show as a jump."""
    return np.asarray(new + fading(len(new)) * (last - new[0]))


def continued(model: MotionModel, clip: Floats, frames: int, rng: np.random.Generator) -> Floats:
    _, share = PIECES["beginning"]
    beginning = clip[-max(1, round(frames * share / (1 - share))) :]
    rest = model.answer("prediction", [beginning], frames, rng)
    return _joined_to(clip[-1], rest)


def bridged(
    model: MotionModel, first: Floats, second: Floats, frames: int, rng: np.random.Generator
) -> Floats:
    _, share = PIECES["head"]
    edge = max(1, round(frames * share / (1 - 2 * share)))
    whole = model.answer("inbetween", [first[-edge:], second[:edge]], frames + 2 * edge, rng)
    return _joined_to(second[0], _joined_to(first[-1], whole[edge:-edge])[::-1])[::-1]
