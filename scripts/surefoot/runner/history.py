"""A training's curves, and the watch for a loss that has run away."""

import math
from dataclasses import dataclass, field

from surefoot.errors import UserError


class DivergedError(UserError):
    pass


@dataclass
class History:
    first_loss: float | None = None
    losses: list[tuple[int, float]] = field(default_factory=list)
    """Each is the mean over the steps since the one before."""
    validations: list[tuple[int, dict[str, float]]] = field(default_factory=list)

    def add(self, step: int, losses: list[float]) -> float:
        """`losses` are those of the steps up to and including `step`."""
        if self.first_loss is None:
            self.first_loss = losses[0]
        for number, loss in enumerate(losses, step - len(losses) + 1):
            if not math.isfinite(loss):
                raise DivergedError(f"The loss is {loss} at step {number}.")
        mean = sum(losses) / len(losses)
        # The first loss is that of the starting weights; no healthy run gets this far above it.
        if mean > 3 * self.first_loss + 1:
            raise DivergedError(
                f"The loss has diverged: {mean:.3g} at step {step}, from {self.first_loss:.3g}."
            )
        self.losses.append((step, mean))
        return mean

    def add_validation(self, step: int, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise DivergedError(f"The validation's {name} is {value} at step {step}.")
        self.validations.append((step, metrics))
