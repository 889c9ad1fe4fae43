"""XLNet with a task's head, and its predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.runner.dropout import Dropout
from surefoot.runner.task import device_of, on_device
from surefoot.text.labelled import Example
from surefoot.text.symbols import PAD
from surefoot.xlnet.model import INIT_STD, PADDING_SEGMENT, Layer, XLNet
from surefoot.xlnet.tasks.base import IGNORED, FinetuneTask, Prediction, Window
from surefoot.xlnet.weights import public_views

NEVER = -1e4
"""The logit of padding, which a softmax over the tokens must not choose."""


class WithHead(nn.Module):
    """The model that transformers has for the task, on our faster layers."""

    def __init__(
        self, xlnet: XLNet, task: FinetuneTask, dropout: float, scale: tuple[float, float] = (0, 1)
    ) -> None:
        """The last layer learns outputs without `scale`, so that their unit changes no training."""
        super().__init__()
        width = xlnet.settings.d_model
        self.xlnet, self.task, self.dropout = xlnet, task, Dropout(dropout)
        self.mean, self.spread = scale
        self.summary = None if task.reads_every_token else nn.Linear(width, width)
        self.logits = nn.Linear(width, len(task.outputs))
        for layer in filter(None, (self.summary, self.logits)):
            nn.init.normal_(layer.weight, std=INIT_STD)
            nn.init.zeros_(layer.bias)
        xlnet.mask_embedding.requires_grad = xlnet.output_bias.requires_grad = False

    @torch.no_grad()
    def even_out_top_layer(self) -> None:
        top, layer = len(self.xlnet.layers) - 1, self.xlnet.layers[-1]
        assert isinstance(layer, Layer)
        attention = layer.attention
        for weight in (attention.query.weight, attention.position.weight, attention.segments):
            weight.zero_()
        if self.xlnet.settings.untie_r:
            self.xlnet.biases_of(top).content.zero_()

    def forward(self, ids: Tensor, seg_id: Tensor) -> Tensor:
        """Returns logits [B, outputs], or [B, S, outputs] if the head reads every token."""
        states = self.xlnet.encode(ids, seg_id, last_only=bool(self.summary))
        if self.summary:
            logits: Tensor = self.logits(self.dropout(self.summary(states[:, 0]).tanh()))
        else:
            logits = self.logits(states).masked_fill((seg_id == PADDING_SEGMENT)[..., None], NEVER)
        return logits.float() * self.spread + self.mean

    def public_views(self) -> dict[str, Tensor]:
        """Returns views into our tensors, by transformers' names."""
        body = public_views(self.xlnet.state_dict(), self.xlnet.settings)
        views = {name: weight for name, weight in body.items() if name.startswith("transformer.")}
        if self.summary:
            views |= self.summary.state_dict(prefix="sequence_summary.summary.")
        return views | self.logits.state_dict(prefix=f"{self.task.output_layer}.")

    @torch.no_grad()
    def absorb_scale(self) -> None:
        """Moves the scale into the last layer, since transformers has no other place for it."""
        self.logits.weight.mul_(self.spread)
        self.logits.bias.mul_(self.spread).add_(self.mean)
        self.mean, self.spread = 0, 1


class Batch(NamedTuple):
    ids: np.ndarray
    seg_id: np.ndarray
    targets: np.ndarray


def _padded(rows: Sequence[np.ndarray], padding: int) -> np.ndarray:
    padded = np.full((len(rows), max(map(len, rows))), padding, rows[0].dtype)
    for place, row in enumerate(rows):
        padded[place, -len(row) :] = row
    return padded


def batch_of(windows: Sequence[Window], targets: Sequence[np.ndarray] = ()) -> Batch:
    return Batch(
        _padded([window.ids for window in windows], PAD),
        _padded([window.seg_id for window in windows], PADDING_SEGMENT),
        _padded(targets, IGNORED) if targets else np.zeros(0),
    )


@torch.no_grad()
def predict(
    model: WithHead,
    examples: Sequence[Example],
    windows: Sequence[Sequence[Window]],
    batch_size: int,
) -> list[Prediction]:
    """Predicts each example.

    `windows` holds those of each example. Windows of similar length share a batch.
    """
    flat = [window for own in windows for window in own]
    order, logits = sorted(range(len(flat)), key=lambda row: len(flat[row].ids)), {}
    for start in range(0, len(flat), batch_size):
        rows = order[start : start + batch_size]
        batch = on_device(batch_of([flat[row] for row in rows]), device_of(model))
        for row, each in zip(rows, model(batch.ids, batch.seg_id).cpu().numpy(), strict=True):
            logits[row] = each if model.summary else each[-len(flat[row].ids) :]
    in_order = (logits[row] for row in range(len(flat)))
    return [
        model.task.predict(example, own, [next(in_order) for _ in own])
        for example, own in zip(examples, windows, strict=True)
    ]
