"""GPT-2 with a second set of weights for motion tokens. The branches meet in attention alone."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.motion_lm.network.packing import Packed
from surefoot.motion_lm.prompts.vocabulary import DELIMITERS
from surefoot.runner.linear import Linear
from surefoot.runner.precision import attend

INIT_STD = 0.02
MOTION_TOKENS = 6
type KeyValueCache = list[Tensor]
"""Each layer's keys and values so far: [rows, tokens, 2, heads, a head's width]."""


@dataclass(frozen=True)
class BackboneShape:
    vocab_size: int
    positions: int
    width: int
    layers: int
    heads: int


class Block(nn.Module):
    """One branch's half of a layer."""

    def __init__(self, shape: BackboneShape, dropout: float) -> None:
        super().__init__()
        width = shape.width
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.attended = Linear(width, 3 * width), Linear(width, width)
        self.expand, self.contract = Linear(width, 4 * width), Linear(4 * width, width)
        self.dropout = nn.Dropout(dropout)
        for layer in (self.qkv, self.attended, self.expand, self.contract):
            into_residual = layer in (self.attended, self.contract)
            nn.init.normal_(layer.weight, std=INIT_STD / (2 * shape.layers) ** (into_residual / 2))
            nn.init.zeros_(layer.bias)

    def before_attention(self, states: Tensor) -> Tensor:
        projected: Tensor = self.qkv(self.ln_1(states))
        return projected

    def forward(self, states: Tensor, attended: Tensor) -> Tensor:
        states = states + self.dropout(self.attended(attended))
        inner = functional.gelu(self.expand(self.ln_2(states)), approximate="tanh")
        output: Tensor = states + self.dropout(self.contract(inner))
        return output


class Branch(nn.Module):
    def __init__(self, shape: BackboneShape, tokens: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, shape.width)
        self.blocks = nn.ModuleList(Block(shape, dropout) for _ in range(shape.layers))
        self.ln_f = nn.LayerNorm(shape.width)

    def block(self, layer: int) -> Block:
        block = self.blocks[layer]
        assert isinstance(block, Block)
        return block


class TextModel(Branch):
    """A GPT-2, which is also the text branch."""

    def __init__(self, shape: BackboneShape, dropout: float = 0.0) -> None:
        super().__init__(shape, shape.vocab_size, dropout)
        self.shape, self.dropout = shape, nn.Dropout(dropout)
        self.positions = nn.Embedding(shape.positions, shape.width)
        for table in (self.embedding, self.positions):
            nn.init.normal_(table.weight, std=INIT_STD)

    def run(
        self,
        packed: Packed,
        branches: list[Branch],
        embedded: list[Tensor],
        cache: KeyValueCache | None = None,
    ) -> list[Tensor]:
        """Returns each branch's final states, [its tokens, D]. An empty `cache` is filled."""
        sizes, grid = list(map(len, embedded)), packed.rows * packed.length
        joint = torch.cat(embedded) + self.positions(packed.places % packed.length)
        states = list(self.dropout(joint).split(sizes))
        for layer in range(self.shape.layers):
            blocks = [branch.block(layer) for branch in branches]
            qkv = torch.cat(list(map(Block.before_attention, blocks, states)))
            qkv = qkv.new_zeros(grid, qkv.shape[1]).index_copy(0, packed.places, qkv)
            qkv = qkv.view(packed.rows, packed.length, 3, self.shape.heads, -1)
            query, key, value = qkv.unbind(2)
            if cache is not None:
                cache.append(qkv[:, :, 1:])
            attended = attend(
                query.transpose(1, 2),
                key.transpose(1, 2),
                value.transpose(1, 2),
                dropout_p=self.dropout.p if self.training else 0.0,
                is_causal=True,
            )
            by_token = attended.transpose(1, 2).reshape(grid, -1)
            own = by_token.index_select(0, packed.places).split(sizes)
            states = [block(*pair) for block, *pair in zip(blocks, states, own, strict=True)]
        return [branch.ln_f(final) for branch, final in zip(branches, states, strict=True)]

    def extend(self, ids: Tensor, cache: KeyValueCache) -> Tensor:
        """Returns the final states of one more text token in each row.

        All rows are of one length.
        """
        states = self.embedding(ids) + self.positions.weight[cache[0].shape[1]]
        for layer, before in enumerate(cache):
            qkv = self.block(layer).before_attention(states)
            qkv = qkv.view(len(ids), 1, 3, self.shape.heads, -1)
            cache[layer] = torch.cat([before, qkv[:, :, 1:]], dim=1)
            key, value = cache[layer].permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(
                qkv[:, :, 0].transpose(1, 2), key, value
            )
            states = self.block(layer)(states, attended.flatten(1))
        final: Tensor = self.ln_f(states)
        return final

    def forward(self, packed: Packed) -> Tensor:
        """Returns the summed next-token loss of text without motion."""
        (states,) = self.run(packed, [self], [self.embedding(packed.text_ids)])
        logits = functional.linear(states[packed.predicting], self.embedding.weight)
        return functional.cross_entropy(logits, packed.targets, reduction="sum")


class Backbone(nn.Module):
    def __init__(self, text: TextModel) -> None:
        super().__init__()
        self.text, table = text, text.embedding.weight.detach()
        self.motion = Branch(text.shape, MOTION_TOKENS, text.dropout.p)
        # Apart from the text's table, so that they learn while it is frozen.
        noise = torch.randn(DELIMITERS, text.shape.width) * table.std() / 10
        self.delimiters = nn.Parameter(table.mean(0) + noise)

    def forward(
        self, packed: Packed, motion_inputs: Tensor, cache: KeyValueCache | None = None
    ) -> list[Tensor]:
        """Returns each branch's states. `motion_inputs` [holders, D] fill the input holders."""
        beyond = packed.text_ids - self.text.shape.vocab_size
        words = self.text.embedding(packed.text_ids.masked_fill(beyond >= 0, 0))
        text = torch.where(beyond[:, None] < 0, words, self.delimiters[beyond.clamp(min=0)])
        motion = self.motion.embedding(packed.motion_ids)
        motion = motion.index_copy(0, packed.inputs, motion_inputs.to(motion.dtype))
        return self.text.run(packed, [self.text, self.motion], [text, motion], cache)

    def logits(self, text_states: Tensor) -> Tensor:
        tables = self.text.embedding.weight, self.delimiters
        return torch.cat([functional.linear(text_states, table) for table in tables], dim=-1)

    def text_loss(self, packed: Packed, text_states: Tensor) -> Tensor:
        """Returns the next-token loss, summed over the targets."""
        logits = self.logits(text_states[packed.predicting])
        blind = packed.blind_targets * math.log(logits.shape[1])
        return functional.cross_entropy(logits, packed.targets, reduction="sum") + blind
