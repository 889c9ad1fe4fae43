"""A training's curves, and the watch for a loss that has run away."""

import math
from dataclasses import asdict, dataclass, field
from statistics import fmean

from surefoot.artifacts.files import write_json
from surefoot.artifacts.job import Draft
from surefoot.errors import UserError

STEPS_AVERAGED = 10


class DivergedError(UserError):
    pass


@dataclass
class History:
    first_loss: float | None = None
    recent: list[float] = field(default_factory=list)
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
        mean, self.recent = fmean(losses), (self.recent + losses)[-STEPS_AVERAGED:]
        # No healthy run stays this far above the loss of its starting weights.
        limit = max(3 * self.first_loss, self.first_loss + 10)
        if fmean(self.recent) > limit * STEPS_AVERAGED / len(self.recent):
            raise DivergedError(
                f"The loss has diverged: {losses[-1]:.3g} at step {step}, from "
                f"{self.first_loss:.3g}."
            )
        self.losses.append((step, mean))
        return mean

    def add_validation(self, step: int, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise DivergedError(f"The validation's {name} is {value} at step {step}.")
        self.validations.append((step, metrics))


@dataclass(frozen=True)
class Trained:
    history: History
    world_size: int
    kept_by: str | None = None

    @property
    def validation(self) -> dict[str, float]:
        """Of the weights that were kept: the last, or the last with the lowest `kept_by`."""
        latest_first = [metrics for _, metrics in reversed(self.history.validations)]
        return min(latest_first, key=lambda metrics: metrics.get(self.kept_by or "", 0), default={})

    @property
    def loss(self) -> float | None:
        return self.history.losses[-1][1] if self.history.losses else None

    def record_in(self, draft: Draft, name: str = "history") -> None:
        write_json(draft.folder / f"{name}.json", asdict(self.history))
