"""XLNet.

In pretraining, both streams travel in one tensor, [B, S + N, D]: the reuse part's tokens and
targets, then the second part's. The last layer computes the targets alone, as nothing reads its
content stream.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from surefoot.config.sections.xlnet import ModelSettings
from surefoot.runner.dropout import Dropout, is_eager_cpu
from surefoot.runner.linear import Linear, linear
from surefoot.xlnet.attention import (
    AttentionBiases,
    PositionCodes,
    RelativeAttention,
    frequencies,
)
from surefoot.xlnet.parts import Part, part_with_one_target, parts_of, unmasked_parts
from surefoot.xlnet.permutation import Targets, find_targets, visibility

PADDING_SEGMENT = 3
INIT_STD = 0.02
NORM_EPSILON = 1e-12


def _tanh_gelu(states: Tensor) -> Tensor:
    """On a CPU the erf form is four times as fast in bf16, whose rounding hides the difference."""
    is_coarse = states.dtype == torch.bfloat16 and is_eager_cpu(states)
    return functional.gelu(states, approximate="none" if is_coarse else "tanh")


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": _tanh_gelu,
    "gelu_erf": functional.gelu,
    "relu": functional.relu,
}


class Inputs(NamedTuple):
    """A batch. All is [B, S] but `backwards`, which is [B]: a row's direction is never inferred."""

    ids: Tensor
    seg_id: Tensor
    is_masked: Tensor
    order: Tensor
    backwards: Tensor


class Outputs(NamedTuple):
    targets: Targets
    states: Tensor
    """[B, N, D]: the query stream."""
    losses: Tensor
    """[B, N]: 0 where there is no target."""
    memory: Tensor
    """The memory for the next batch, [B, layers, M, D]."""


def _working_type(tensor: Tensor) -> torch.dtype:
    device = tensor.device.type
    halved = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if halved else tensor.dtype


class Layer(nn.Module):
    def __init__(self, settings: ModelSettings, dropout: float, dropatt: float) -> None:
        super().__init__()
        self.attention = RelativeAttention(settings, dropatt)
        self.attention_norm = nn.LayerNorm(settings.d_model, NORM_EPSILON)
        self.expand = Linear(settings.d_model, settings.d_inner)
        self.activation = ACTIVATIONS[settings.ff_activation]
        self.contract = Linear(settings.d_inner, settings.d_model)
        self.output_norm = nn.LayerNorm(settings.d_model, NORM_EPSILON)
        self.dropout = Dropout(dropout)

    def forward(
        self,
        states: Tensor,
        content: Tensor,
        memory: Tensor,
        parts: list[Part],
        codes: PositionCodes,
        biases: AttentionBiases,
    ) -> Tensor:
        attended = self.attention(states, content, memory, parts, codes, biases)
        states = self.attention_norm(states + self.dropout(attended))
        inner = self.dropout(self.activation(self.expand(states)))
        output: Tensor = self.output_norm(states + self.dropout(self.contract(inner)))
        return output


class XLNet(nn.Module):
    def __init__(
        self, settings: ModelSettings, vocab_size: int, dropout: float = 0.0, dropatt: float = 0.0
    ) -> None:
        super().__init__()
        self.settings, width = settings, settings.d_model
        self.recomputes = False
        """Whether to keep only each layer's inputs, and compute the rest again in the backward
        pass."""
        self.embedding = nn.Embedding(vocab_size, width)
        self.mask_embedding = nn.Parameter(torch.empty(width))
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))
        self.layers = nn.ModuleList(
            Layer(settings, dropout, dropatt) for _ in range(settings.n_layer)
        )
        copies = settings.n_layer if settings.untie_r else 1
        self.biases = nn.ModuleList(AttentionBiases(settings) for _ in range(copies))
        self.dropout = Dropout(dropout)
        for name, parameter in self.named_parameters():
            if parameter.dim() > 1:
                nn.init.normal_(parameter, std=INIT_STD)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)
        glorot = math.sqrt(6 / (1 + width))
        nn.init.uniform_(self.mask_embedding, -glorot, glorot)

    def compile_layers(self, backend: str) -> None:
        """Compiles the layers one by one, so that they share their programs, which is quick."""
        for layer in self.layers:
            layer.compile(dynamic=False, backend=backend)

    def biases_of(self, layer: int) -> AttentionBiases:
        biases = self.biases[layer % len(self.biases)]
        assert isinstance(biases, AttentionBiases)
        return biases

    def empty_memory(self, rows: int, mem_len: int) -> Tensor:
        """Returns zeros, which are attended to as in the original. A length of 0 gives no keys."""
        return self.output_bias.new_zeros(rows, len(self.layers), mem_len, self.settings.d_model)

    def _position_codes(self, backwards: Tensor, seq_len: int, mem_len: int) -> PositionCodes:
        device, width = backwards.device, self.settings.d_model
        kind = self.output_bias.dtype
        distance = torch.arange(mem_len + seq_len - 1, -seq_len, -1, dtype=kind, device=device)
        if self.settings.clamp_len > 0:
            distance = distance.clamp(-self.settings.clamp_len, self.settings.clamp_len)
        sign = distance.sign()[:, None] * (1 - 2 * backwards[:, None, None])
        if drops := self.training and self.dropout.p:
            angle = distance.abs()[:, None] * sign * frequencies(width, device)
        else:
            angle = distance[: mem_len + seq_len].flip(0)[:, None] * frequencies(width, device)
        table = torch.cat([angle.sin(), angle.cos()], -1)
        return PositionCodes(self.dropout(table) if drops else table, sign, seq_len - 1)

    def encode(self, ids: Tensor, seg_id: Tensor, *, last_only: bool = False) -> Tensor:
        """Encodes ids [B, S], padded on the left, as states [B, S, D] or the last token's [B, 1,
        D].

        All tokens see all.
        """
        (rows, length), states = ids.shape, self.dropout(self.embedding(ids))
        whole, last = unmasked_parts(seg_id, seg_id == PADDING_SEGMENT, _working_type(states))
        codes = self._position_codes(ids.new_zeros(rows), length, 0)
        for number, layer in enumerate(self.layers):
            is_cut = last_only and layer is self.layers[-1]
            queries, part = (states[:, -1:], last) if is_cut else (states, whole)
            states = layer(queries, states, states[:, :0], [part], codes, self.biases_of(number))
        encoded: Tensor = self.dropout(states)
        return encoded

    def hidden_logits(self, ids: Tensor, seg_id: Tensor, places: Tensor) -> Tensor:
        """Predicts the token at each row's place [B] from all the others, as logits [B, V]."""
        (rows, length), tokens = ids.shape, self.embedding(ids)
        states = torch.cat([tokens, self.mask_embedding.expand(rows, 1, -1)], dim=1)
        part = part_with_one_target(seg_id, places, _working_type(states))
        codes = self._position_codes(ids.new_zeros(rows), length, 0)
        for number, layer in enumerate(self.layers):
            content = states[:, :-1]
            if layer is self.layers[-1]:
                states, part = states[:, -1:], part.targets_only()
            states = layer(states, content, content[:, :0], [part], codes, self.biases_of(number))
        return linear(states[:, 0], self.embedding.weight, self.output_bias)

    def forward(self, inputs: Inputs, memory: Tensor, reuse_len: int, num_predict: int) -> Outputs:
        (rows, seq_len), mem_len = inputs.ids.shape, memory.shape[2]
        targets = find_targets(inputs.ids, inputs.is_masked, num_predict)
        sees = visibility(inputs.ids, inputs.is_masked, inputs.order, targets.positions, reuse_len)
        parts = parts_of(inputs.seg_id, sees, targets, reuse_len, mem_len, _working_type(memory))
        codes = self._position_codes(inputs.backwards, seq_len, mem_len)

        sizes = [reuse_len, targets.in_reuse, seq_len - reuse_len, num_predict - targets.in_reuse]
        first, second = self.embedding(inputs.ids).split(sizes[::2], dim=1)
        masks = [self.mask_embedding.expand(rows, count, -1) for count in sizes[1::2]]
        states = self.dropout(torch.cat([first, masks[0], second, masks[1]], dim=1))
        reused = []
        for number, layer in enumerate(self.layers):
            assert isinstance(layer, Layer)
            pieces = states.split(sizes, dim=1)
            reused.append(pieces[0].detach())
            if number == len(self.layers) - 1:
                states, parts = torch.cat(pieces[1::2], 1), [part.targets_only() for part in parts]
            content = torch.cat(pieces[::2], dim=1)
            given = states, content, memory[:, number], parts, codes, self.biases_of(number)
            # The backward pass needs the last two at once, so recomputing them would save nothing.
            if self.recomputes and number < len(self.layers) - 2:
                states = checkpoint(layer, *given, use_reentrant=False)
            else:
                states = layer(*given)

        states = self.dropout(states)
        logits = linear(states, self.embedding.weight, self.output_bias)
        labels = inputs.ids.gather(1, targets.positions)
        losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        remembered = torch.cat([memory, torch.stack(reused, dim=1)], dim=2)[:, :, reuse_len:]
        return Outputs(targets, states, losses.view_as(labels) * targets.real, remembered)
