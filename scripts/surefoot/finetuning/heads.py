"""A model with a task's head, and its predictions."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.finetuning.labelled import Example
from surefoot.finetuning.tasks.base import IGNORED, FinetuneTask, Prediction
from surefoot.finetuning.windows import Window
from surefoot.runner.trainable import device_of, on_device

NEVER = -1e4
"""The logit of padding, which a softmax over the tokens must not choose."""


class WithHead(nn.Module, ABC):
    """What a model must offer to be fine-tuned."""

    logits: nn.Linear
    """The head's last layer."""
    embedding_growth = 1.0
    """How many times their starting size the embeddings have grown to in pretraining."""
    padding_id: int
    padding_segment: int

    def __init__(self, task: FinetuneTask, scale: tuple[float, float] = (0, 1)) -> None:
        """The last layer learns outputs without `scale`, so that their unit changes no training."""
        super().__init__()
        self.task, (self.mean, self.spread) = task, scale

    @abstractmethod
    def word_embeddings(self) -> Tensor: ...

    @abstractmethod
    def unscaled_logits(self, ids: Tensor, seg_id: Tensor) -> Tensor:
        """Returns [B, outputs], or [B, S, outputs] if the head reads every token."""

    @abstractmethod
    def public_views(self) -> dict[str, Tensor]:
        """Returns views into the model's tensors, by transformers' names."""

    def forward(self, ids: Tensor, seg_id: Tensor) -> Tensor:
        logits = self.unscaled_logits(ids, seg_id)
        if self.task.reads_every_token:
            logits = logits.masked_fill((seg_id == self.padding_segment)[..., None], NEVER)
        return logits.float() * self.spread + self.mean

    @torch.no_grad()
    def absorb_scale(self) -> None:
        """Moves the scale into the last layer, since transformers has no other place for it."""
        self.logits.weight.mul_(self.spread)
        self.logits.bias.mul_(self.spread).add_(self.mean)
        self.mean, self.spread = 0, 1

    @contextmanager
    def as_exported(self) -> Iterator[None]:
        """Absorbs the scale for a while, so that a validation rounds as the stored weights do."""
        before, scale = copy.deepcopy(self.logits.state_dict()), (self.mean, self.spread)
        self.absorb_scale()
        try:
            yield
        finally:
            self.logits.load_state_dict(before)
            self.mean, self.spread = scale


class Batch(NamedTuple):
    ids: np.ndarray
    seg_id: np.ndarray
    targets: np.ndarray


def _padded(rows: Sequence[np.ndarray], padding: int) -> np.ndarray:
    """Pads on the left, so that a place which is counted from the end holds in any batch."""
    padded = np.full((len(rows), max(map(len, rows))), padding, rows[0].dtype)
    for place, row in enumerate(rows):
        padded[place, -len(row) :] = row
    return padded


def batch_of(
    model: WithHead, windows: Sequence[Window], targets: Sequence[np.ndarray] = ()
) -> Batch:
    return Batch(
        _padded([window.ids for window in windows], model.padding_id),
        _padded([window.seg_id for window in windows], model.padding_segment),
        _padded(targets, IGNORED) if targets else np.zeros(0),
    )


@torch.no_grad()
def predict(
    model: WithHead,
    examples: Sequence[Example],
    windows: Sequence[Sequence[Window]],
    batch_size: int,
    most_tokens: float = math.inf,
) -> list[Prediction]:
    """`windows` holds those of each example. Windows of similar length share a batch."""
    flat = [window for own in windows for window in own]
    order, logits = sorted(range(len(flat)), key=lambda row: len(flat[row].ids)), {}
    batches: list[list[int]] = []
    for row in order:
        room = min(batch_size, most_tokens / len(flat[row].ids))
        if not batches or len(batches[-1]) + 1 > room:
            batches.append([])
        batches[-1].append(row)
    for rows in batches:
        batch = on_device(batch_of(model, [flat[row] for row in rows]), device_of(model))
        for row, each in zip(rows, model(batch.ids, batch.seg_id).cpu().numpy(), strict=True):
            logits[row] = each[-len(flat[row].ids) :] if model.task.reads_every_token else each
    in_order = (logits[row] for row in range(len(flat)))
    return [
        model.task.predict(example, own, [next(in_order) for _ in own])
        for example, own in zip(examples, windows, strict=True)
    ]
