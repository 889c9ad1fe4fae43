"""Layers over the latents of whole motions."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from surefoot.runner.linear import Linear
from surefoot.runner.precision import attend
from surefoot.runner.sequences import WAVES, PackedSequences

ROTARY_BASE = 100  # A motion has a few dozen latents at most.


class LatentPooler(nn.Module):
    """Sums up a motion of any length in one vector."""

    def __init__(self, latent: int, width: int, outputs: int) -> None:
        super().__init__()
        self.each = nn.Sequential(
            Linear(latent + 2 * WAVES, width), nn.GELU(), Linear(width, width), nn.ReLU()
        )
        self.whole = Linear(2 * width, outputs)

    def forward(self, latents: Tensor, packing: PackedSequences) -> Tensor:
        states = self.each(torch.cat([latents, packing.progress], dim=-1))
        # The largest value keeps a short action that the mean would dilute.
        summary: Tensor = self.whole(
            torch.cat([packing.mean(states), packing.padded(states).amax(1)], -1)
        )
        return summary


class Words(NamedTuple):
    """The captions' tokens, as one layer attends to them."""

    key: Tensor
    value: Tensor
    """The tokens' values, [captions, heads, longest, head's width], as are the keys."""
    visible: Tensor


class LatentAttention(nn.Module):
    """Attention among one motion's latents. Rotary positions let a gait extend to any length."""

    def __init__(self, width: int, *, reads_words: bool = False, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.pairs = heads, math.ceil(width / heads / 2)
        self.norm, inner = nn.LayerNorm(width), 2 * self.pairs * heads
        self.qkv, self.attended = Linear(width, 3 * inner), Linear(inner, width)
        if reads_words:
            self.of_words = Linear(width, 2 * inner)

    def words(self, tokens: Tensor, packing: PackedSequences) -> Words:
        by_head = packing.padded(self.of_words(tokens)).unflatten(-1, (2, self.heads, -1))
        key, value = by_head.permute(2, 0, 3, 1, 4)
        return Words(key, value, packing.present[:, None, None])

    def _turned(self, vectors: Tensor, place: Tensor) -> Tensor:
        rates = ROTARY_BASE ** -(torch.arange(self.pairs, device=place.device) / self.pairs)
        angle = place[:, None, None] * rates
        # One complex product is several times as fast as the four real ones on strided halves.
        pairs = torch.view_as_complex(vectors.float().unflatten(-1, (-1, self.pairs, 2)))
        turned = pairs * torch.complex(angle.cos(), angle.sin())
        return torch.view_as_real(turned).flatten(-3).to(vectors.dtype)

    def forward(
        self, states: Tensor, packing: PackedSequences, words: Words | None = None
    ) -> Tensor:
        """Updates states [copies, N, W]. `words` has a caption for each copy of each motion."""
        qkv, inner = self.qkv(self.norm(states)), self.attended.in_features
        parts = [self._turned(qkv[..., :-inner], packing.place), qkv[..., -inner:]]
        if words:  # Words have no place in time, so their queries are not turned.
            parts.append(qkv[..., :inner])
        padded = packing.padded(torch.cat(parts, -1)).flatten(0, 1)
        by_head = padded.unflatten(-1, (-1, self.heads, 2 * self.pairs))
        query, key, value, *unturned = by_head.permute(2, 0, 3, 1, 4)
        visible = packing.present.repeat(len(states), 1)[:, None, None]
        mixed = attend(query, key, value, visible)
        if words:
            mixed = mixed + attend(unturned[0], *words)
        own = mixed.transpose(1, 2).reshape(len(states), -1, inner).index_select(1, packing.cells)
        output: Tensor = states + self.attended(own)
        return output
