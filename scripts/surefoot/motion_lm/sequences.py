"""Motions as runs of latents, laid end to end so that no layer but attention sees padding."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.mocap.skeleton import Floats

WAVES = 4
ROTARY_BASE = 100  # A motion has a few dozen latents at most.


class Runs(NamedTuple):
    """Where each of N latents belongs."""

    motion: Tensor
    place: Tensor
    """Within its motion."""
    present: Tensor
    """[motions, longest]"""
    progress: Tensor
    """[N, 2 * WAVES]: how far through its motion it lies."""

    @classmethod
    def of(cls, lengths: Sequence[int]) -> Self:
        counts = np.array(lengths, int)
        present = np.arange(counts.max(initial=1)) < counts[:, None]
        motion, place = np.nonzero(present)
        angle = np.pi * ((place + 0.5) / counts[motion])[:, None] * np.arange(1, WAVES + 1)
        progress = np.concatenate([np.cos(angle), np.sin(angle)], 1, dtype=np.float32)
        return cls(*(torch.tensor(array) for array in (motion, place, present, progress)))

    @property
    def cells(self) -> Tensor:
        return self.motion * self.present.shape[1] + self.place

    def on_grid(self, states: Tensor) -> Tensor:
        """[..., N, W] to [..., motions, longest, W], with zeros as padding."""
        grid = states.new_zeros(*states.shape[:-2], self.present.numel(), states.shape[-1])
        return torch.unflatten(grid.index_copy(-2, self.cells, states), -2, self.present.shape)

    def mean(self, states: Tensor) -> Tensor:
        """[N, W] to [motions, W]."""
        return self.on_grid(states).sum(1) / self.present.sum(1, keepdim=True)


def end_to_end(motions: Sequence[Floats], width: int) -> tuple[Tensor, Runs]:
    latents = np.concatenate([np.empty((0, width), np.float32), *motions])
    return torch.from_numpy(latents), Runs.of(list(map(len, motions)))


class RunReader(nn.Module):
    """Sums up a motion of any length in one vector."""

    def __init__(self, latent: int, width: int, outputs: int) -> None:
        super().__init__()
        self.each = nn.Sequential(
            nn.Linear(latent + 2 * WAVES, width), nn.GELU(), nn.Linear(width, width), nn.ReLU()
        )
        self.whole = nn.Linear(2 * width, outputs)

    def forward(self, latents: Tensor, runs: Runs) -> Tensor:
        states = self.each(torch.cat([latents, runs.progress], dim=-1))
        # The largest value keeps a short action that the mean would dilute.
        summary: Tensor = self.whole(
            torch.cat([runs.mean(states), runs.on_grid(states).amax(1)], -1)
        )
        return summary


class RunAttention(nn.Module):
    """Among one motion's latents. Rotary positions let a gait carry over to any length."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.pairs = heads, math.ceil(width / heads / 2)
        self.norm, inner = nn.LayerNorm(width), 2 * self.pairs * heads
        self.qkv, self.attended = nn.Linear(width, 3 * inner), nn.Linear(inner, width)

    def _turned(self, vectors: Tensor, place: Tensor) -> Tensor:
        rates = ROTARY_BASE ** -(torch.arange(self.pairs, device=place.device) / self.pairs)
        angle = (place[:, None] * rates).repeat(1, 2 * self.heads)
        first, second = vectors.unflatten(-1, (-1, 2)).unbind(-1)
        cos, sin = angle.cos().to(vectors.dtype), angle.sin().to(vectors.dtype)
        return torch.stack([first * cos - second * sin, first * sin + second * cos], -1).flatten(-2)

    def forward(self, states: Tensor, runs: Runs) -> Tensor:
        """[copies, N, W]"""
        qkv, inner = self.qkv(self.norm(states)), self.attended.in_features
        qkv = torch.cat([self._turned(qkv[..., :-inner], runs.place), qkv[..., -inner:]], -1)
        by_head = runs.on_grid(qkv).flatten(0, 1).unflatten(-1, (3, self.heads, -1))
        query, key, value = by_head.permute(2, 0, 3, 1, 4)
        visible = runs.present.repeat(len(states), 1)[:, None, None]
        mixed = functional.scaled_dot_product_attention(query, key, value, visible)
        own = mixed.transpose(1, 2).reshape(len(states), -1, inner).index_select(1, runs.cells)
        output: Tensor = states + self.attended(own)
        return output
