"""A training's curves, and the watch for a loss that has run away."""

import math
from dataclasses import asdict, dataclass, field
from statistics import fmean

from surefoot.artifacts.job import Draft
from surefoot.disk import write_json
from surefoot.errors import UserError
from surefoot.wording.scores import kept_validation

STEPS_WATCHED, MOST_BAD_STEPS = 10, 4


class DivergedError(UserError):
    pass


@dataclass
class History:
    first_loss: float | None = None
    recent: list[float] = field(default_factory=list)
    losses: list[tuple[int, float]] = field(default_factory=list)
    """The training curve. Each loss is the mean over the steps since the one before."""
    validations: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    """The steps whose loss or gradient was not finite, and which changed no weight."""

    def add(self, step: int, losses: list[float]) -> float | None:
        """Returns the mean of the finite `losses`, which are of the steps that end with `step`."""
        for number, loss in enumerate(losses, step - len(losses) + 1):
            if math.isfinite(loss):
                self.first_loss = loss if self.first_loss is None else self.first_loss
                self.recent = [*self.recent, loss][-STEPS_WATCHED:]
            else:
                self.skipped.append(number)
            self._watch(number, loss)
        if not (finite := list(filter(math.isfinite, losses))):
            return None
        self.losses.append((step, fmean(finite)))
        return fmean(finite)

    def _watch(self, step: int, loss: float) -> None:
        """Stops a training that diverges.

        A lone bad step is a bad sample's. Many close together are the weights'.
        """
        skipped = sum(each > step - STEPS_WATCHED for each in self.skipped[-STEPS_WATCHED:])
        if skipped > MOST_BAD_STEPS:
            raise DivergedError(
                f"The loss or its gradient is not finite at step {step}, nor was it in "
                f"{skipped - 1} of the {STEPS_WATCHED - 1} steps before."
            )
        # No healthy run stays this far above the loss of its starting weights.
        first = self.first_loss or 0
        if sum(each > max(3 * first, first + 10) for each in self.recent) > MOST_BAD_STEPS:
            raise DivergedError(
                f"The loss has diverged: {loss:.3g} at step {step}, from {first:.3g}."
            )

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
    def _kept(self) -> tuple[int, dict[str, float]]:
        return kept_validation(self.history.validations, self.kept_by)

    @property
    def validation(self) -> dict[str, float]:
        """Returns the metrics of the weights that are handed on."""
        return self._kept[1]

    @property
    def steps(self) -> int:
        return self.history.validations[-1][0] if self.history.validations else 0

    @property
    def loss(self) -> float | None:
        """Returns the mean loss of the last tenth of the steps, and of at least the last ten."""
        start = self.steps - max(STEPS_WATCHED, self.steps // 10)
        late = [loss for step, loss in self.history.losses if step > start]
        return fmean(late) if late else None

    def record_in(self, draft: Draft, name: str = "history") -> None:
        write_json(draft.folder / f"{name}.json", asdict(self.history))
        draft.figures |= {"steps": self.steps, "chosen_step": self._kept[0]}
