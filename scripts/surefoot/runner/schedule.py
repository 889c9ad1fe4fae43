"""The learning rate."""

import math

from surefoot.config.sections.base import Training


def learning_rate(settings: Training, step: int) -> float:
    """Returns the rate of the update after `step` earlier ones.

    As in XLNet, a warm-up starts at 0.
    """
    peak, warmup, floor = settings.learning_rate, settings.warmup_steps or 0, settings.min_lr_ratio
    if step < warmup:
        return peak * step / warmup
    start = settings.decay_start
    if step < start:
        return peak
    done = min(1, (step - start) / max(1, settings.steps - start))
    left = (1 + math.cos(math.pi * done)) / 2 if settings.decay_method == "cos" else 1 - done
    return peak * (floor + (1 - floor) * left)
