"""Reads from a caption what its motion must show, and lays that out in time.

The diffusion loss teaches a count or an order slowly, as noise drowns it. The described clips have
labels, from which a classifier learns the same in a few hundred steps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.mocap.describing.attributes import MOST_REPEATS, SLOTS
from surefoot.mocap.describing.figure import SIDES
from surefoot.motion_lm.network.latent_layers import LatentAttention
from surefoot.runner.linear import Linear
from surefoot.runner.sequences import WAVES, PackedSequences

WIDTH, POOLS_A_SLOT = 128, 2
RARE_LOGIT = -3  # Nearly every attribute is absent from nearly every clip.
GAIN = 3  # So few attributes are present that a layer would hardly notice them.
SURE_SIDE = 0.8  # A side with this share of both sides' probability is always taken.
REACH = 8
"""How many latents before and after the middle of an action are told how far from it they lie."""


class Captions(NamedTuple):
    """A text encoder's token states, [tokens, its width], for each copy of each motion."""

    tokens: Tensor
    packing: PackedSequences


def _feed_forward(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, 2 * WIDTH), nn.SiLU(), Linear(2 * WIDTH, outputs))


class AttributeClassifier(nn.Module):
    def __init__(self, token_width: int, layers: int, values: Sequence[str]) -> None:
        """`values` are those that each slot may have, such as `kick` and `left`."""
        super().__init__()
        self.values = list(values)
        self.embed, self.progress = _feed_forward(token_width, WIDTH), Linear(2 * WAVES, WIDTH)
        self.attentions = nn.ModuleList(LatentAttention(WIDTH) for _ in range(layers))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(WIDTH), _feed_forward(WIDTH, WIDTH)) for _ in range(layers)
        )
        self.norm, self.pools = nn.LayerNorm(WIDTH), Linear(WIDTH, POOLS_A_SLOT * len(SLOTS))
        self.slots = nn.Parameter(torch.randn(len(SLOTS), POOLS_A_SLOT * WIDTH) / 2)
        self.output = _feed_forward(POOLS_A_SLOT * WIDTH, len(values))

    def targets(self, clips: Sequence[Sequence[str]]) -> Tensor:
        """Returns ones and zeros, [clips, slots, values], for each clip's attributes."""
        names = [[f"{slot} {value}" for value in self.values] for slot in SLOTS]
        rows = [[[name in own for name in slot] for slot in names] for own in map(set, clips)]
        return torch.from_numpy(np.array(rows, np.float32).reshape(-1, len(SLOTS), len(names[0])))

    def on_one_side(self, odds: Tensor, lots: Tensor) -> Tensor:
        """Gives both sides' probability to the one that each motion's lot draws.

        `odds` is [copies, motions, slots, values]. Where a caption names no side, a motion that is
        told of both turns one way and then the other, and closes no circle.
        """
        left, right = map(self.values.index, SIDES)
        odds, either = odds.clone(), odds[..., left] + odds[..., right]
        threshold = 1 - SURE_SIDE + (2 * SURE_SIDE - 1) * lots[:, None]
        is_left = odds[..., left] > threshold * either
        odds[..., left], odds[..., right] = (either.clamp(max=1) * s for s in (is_left, ~is_left))
        return odds

    def forward(self, captions: Captions) -> Tensor:
        """Returns logits, [captions, slots, values]."""
        tokens, packing = captions
        tokens = self.embed(tokens) + self.progress(packing.progress) / 3
        for attention, block in zip(self.attentions, self.blocks, strict=True):
            tokens = attention(tokens[None], packing)[0]
            tokens = tokens + block(tokens)
        tokens = packing.padded(self.norm(tokens))
        weights = self.pools(tokens).masked_fill(~packing.present[..., None], -torch.inf).softmax(1)
        pooled = (weights.mT @ tokens).view(len(tokens), *self.slots.shape)
        logits: Tensor = self.output(pooled + self.slots).float() + RARE_LOGIT
        return logits


class AttributeEmbedding(nn.Module):
    """Tells the head the attributes, and each latent whose turn it is.

    In a spliced clip, actions and their repeats lie in the middles of equal shares of its length.
    """

    splits: Tensor

    def __init__(self, values: Sequence[str], width: int) -> None:
        super().__init__()
        self.whole = Linear(len(SLOTS) * len(values), width)
        self.each = Linear(len(SLOTS) // 2 * len(values) + 2 * REACH + 1, width)
        counts = range(2, MOST_REPEATS + 1)
        splits = [[value in (f"{n} times", f"{n} in turn") for n in counts] for value in values]
        self.register_buffer("splits", torch.tensor(splits).float(), persistent=False)

    def forward(self, odds: Tensor, packing: PackedSequences) -> tuple[Tensor, Tensor]:
        """Returns [copies, motions, W] and [copies, N, W] for [copies, motions, slots, values]."""
        place, length = packing.place + 0.5, packing.present.sum(1)[packing.sequence]
        first, last = odds.flatten(2).index_select(1, packing.sequence).chunk(2, -1)
        own = torch.lerp(first, last, torch.sigmoid(2 * place - length)[:, None])
        several = (odds[..., None] * self.splits).amax((2, 3))
        shares = torch.cat([(1 - several.sum(-1, keepdim=True)).relu(), several], -1)
        spans = length[:, None] / torch.arange(1, MOST_REPEATS + 1, device=odds.device)
        offsets = place[:, None] % spans - spans / 2
        marks = torch.arange(-REACH, REACH + 1, device=odds.device)
        nearness = (1 - (offsets[..., None] - marks).abs()).relu()
        timing = (shares.index_select(1, packing.sequence)[..., None] * nearness).sum(2)
        return self.whole(GAIN * odds.flatten(2)), self.each(GAIN * torch.cat([own, timing], -1))
