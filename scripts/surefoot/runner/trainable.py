"""What a model must offer to be trained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import default_convert

from surefoot.artifacts import Artifact
from surefoot.config.sections.base import Training
from surefoot.runner.muon import MuonWithAdamW, hidden_matrices

BATCHES_SORTED_TOGETHER = 8


class Trainable[Batch](nn.Module, ABC):
    """A model with its data. A batch is a function of (seed, step, row), whoever asks for it."""

    divisible = True
    """Whether a batch may be split over devices and micro-batches. Not if the loss couples rows."""
    skips_parameters = False
    """Whether some batches leave some parameters without a gradient."""
    suits_bf16 = False
    """Whether it learns as well in bf16, so that `precision: auto` may take that."""
    keep_lowest: str | None = None
    """The validation metric whose best weights are handed on, in place of the last."""
    validation_share = 1.0
    """How much of the validation data a rehearsal sees."""
    rank, ranks = 0, 1
    """Which of how many processes this is, for a model that shares out its validation."""
    is_trained = False
    """Whether the last step has been taken, so that the next validation is the one to report."""

    def __init__(self, batch_size: int, samples_an_epoch: float) -> None:
        super().__init__()
        self.steps_an_epoch = samples_an_epoch / batch_size
        self.batch_size = self.micro_batch_size = batch_size
        self.rows = range(batch_size)
        self.recurrent_state: Tensor | None = None
        """XLNet's memory, [rows, ...], passed from one step to the next."""

    @abstractmethod
    def batch(self, step: int, rows: range) -> Batch:
        """Returns those rows of that step, as a named tuple of arrays or tensors on the CPU."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """Returns these rows' share of the loss. The shares add up to the whole batch's."""

    @abstractmethod
    def validate(self) -> Any:
        """Returns the metrics, or this rank's part for `combine_validations`.

        It runs on every rank, in eval mode and without gradients, and may be abandoned midway.
        """

    @abstractmethod
    def samples_of(self, step: int) -> list[str]:
        """Names what that step's batch is made of, in words by which a user can find it."""

    def combine_validations(self, of_each_rank: Sequence[Any]) -> dict[str, float]:
        """Returns the metrics to report. By default every rank has computed the same ones."""
        return dict(of_each_rank[0])

    def load_result(self, artifact: Artifact) -> bool:
        """Takes the weights that this training has handed on, or returns False if it cannot.

        Only a model needs this whose own job computes a score, or trains on from it.
        """
        return False

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(batch)

    def largest_batch(self, rows: range) -> Batch:
        """Returns a batch that needs as much memory as any of that many rows."""
        return self.batch(0, rows)

    def start(self, rows: range) -> None:
        """Gives this process its rows of the batch, with an empty recurrent state."""
        self.rows = rows

    def parameter_groups(self) -> list[dict[str, Any]]:
        """A group's `rate_factor` multiplies the schedule's rate."""
        return [{"params": self.trained_parameters()}]

    def optimiser(self, settings: Training) -> torch.optim.Optimizer:
        groups = self.parameter_groups()
        if settings.weight_decay:  # Biases and gains do not decay.
            groups = by_decay(groups, lambda w: w.dim() > 1, "weight_decay", settings.weight_decay)
        adamw: dict[str, Any] = {"betas": (0.9, 0.99), "weight_decay": 0, "fused": True}
        if settings.optimiser == "muon":
            kind = torch.bfloat16 if settings.precision == "bf16" else torch.float32
            return MuonWithAdamW(groups, hidden_matrices(self), kind, **adamw)
        return torch.optim.AdamW(groups, **adamw)

    def clipped_together(self) -> list[list[nn.Parameter]]:
        return [self.trained_parameters()]

    def trained_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def micro_batches(self) -> list[range]:
        return split(self.rows, -(-len(self.rows) // self.micro_batch_size))


def by_decay(
    groups: list[dict[str, Any]], decays: Callable[[Tensor], bool], name: str, decay: float
) -> list[dict[str, Any]]:
    """Splits each of an optimiser's groups into the weights that decay and those that do not."""
    return [
        group | {"params": [w for w in group["params"] if decays(w) == does], name: rate}
        for group in groups
        for does, rate in ((True, decay), (False, 0.0))
    ]


def split(rows: range, parts: int) -> list[range]:
    """Splits rows into consecutive parts whose sizes differ by one at most."""
    return [rows[len(rows) * i // parts : len(rows) * (i + 1) // parts] for i in range(parts)]


@lru_cache(4)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


def epoch_rows(count: int, batch_size: int, seed: int, step: int) -> np.ndarray:
    """Returns one step's samples. Each epoch visits all `count` in an order of its own."""
    epochs, places = np.divmod(np.arange(step * batch_size, (step + 1) * batch_size), count)
    both = zip(epochs.tolist(), places, strict=True)
    return np.array([_order(count, seed, epoch)[place] for epoch, place in both])


def similar_rows(lengths: Sequence[int], batch_size: int, seed: int, step: int) -> list[int]:
    """Draws like `epoch_rows`, but a step's samples have similar lengths, which saves padding."""
    group, place = divmod(step, BATCHES_SORTED_TOGETHER)
    drawn = epoch_rows(len(lengths), batch_size * BATCHES_SORTED_TOGETHER, seed, group)
    order = np.random.default_rng([seed, group, 1]).permutation(BATCHES_SORTED_TOGETHER)
    return sorted(drawn, key=lengths.__getitem__)[order[place] * batch_size :][:batch_size]


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters()).device


def on_device[Batch](batch: Batch, device: torch.device) -> Batch:
    """Moves a batch to the device. Arrays become tensors, also within named tuples."""
    if isinstance(batch, tuple):
        return cast("Batch", type(batch)(*(on_device(part, device) for part in batch)))
    if isinstance(batch, np.ndarray | Tensor):
        return cast("Batch", default_convert(batch).to(device, non_blocking=True))
    return batch
