"""Two-stream attention with relative positions and segments. The axes are those of `parts`."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from surefoot.config.sections.xlnet import ModelSettings
from surefoot.runner.dropout import is_eager_cpu
from surefoot.runner.linear import Linear, linear
from surefoot.xlnet.kernels import Operands, fused, head_by_head
from surefoot.xlnet.parts import Part


def frequencies(width: int, device: torch.device) -> Tensor:
    return 10000 ** (-torch.arange(0, width, 2.0, device=device) / width)


@dataclass(frozen=True)
class PositionCodes:
    table: Tensor
    """The position encodings: [distances from 0 up, D] of sines and then cosines, or under dropout
    [B, P, D]."""
    sign: Tensor
    """The sign of each distance, [B, P, 1], which reversed rows negate."""
    below_zero: int

    def project(self, weight: Tensor) -> Tensor:
        """Projects to [B, P, H * E].

        Only sines change sign, so one product serves both directions.
        """
        if self.table.dim() == 3:
            return linear(self.table, weight)
        halves = map(linear, self.table.chunk(2, -1), weight.chunk(2, -1))
        sines, cosines = (
            torch.cat([half.flip(0), half[1 : self.below_zero + 1]]) for half in halves
        )
        return torch.addcmul(cosines, sines, self.sign.to(sines.dtype))


class AttentionBiases(nn.Module):
    """The biases that are added to the queries, for the content, position and segment terms."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.content, self.position, self.segment = (
            nn.Parameter(torch.empty(settings.n_head, 1, settings.d_head)) for _ in range(3)
        )


class RelativeAttention(nn.Module):
    def __init__(self, settings: ModelSettings, dropatt: float) -> None:
        super().__init__()
        self.heads, self.dropatt, self.scale = settings.n_head, dropatt, settings.d_head**-0.5
        width, inner = settings.d_model, settings.n_head * settings.d_head
        self.query = Linear(width, inner, bias=False)
        self.key_value = Linear(width, 2 * inner, bias=False)
        self.position = Linear(width, inner, bias=False)
        self.output = Linear(inner, width, bias=False)
        self.segments = nn.Parameter(torch.empty(2, settings.n_head, settings.d_head))

    def forward(
        self,
        states: Tensor,
        content: Tensor,
        memory: Tensor,
        parts: list[Part],
        codes: PositionCodes,
        biases: AttentionBiases,
    ) -> Tensor:
        """`states` [B, all parts' queries, D] attend to `memory` and then `content`."""
        # Projected apart, the memory needs no gradient of its own.
        keys_values = torch.cat([self.key_value(memory), self.key_value(content)], dim=1)
        keys, values = torch.unflatten(keys_values, -1, (2, self.heads, -1)).unbind(2)
        plain = torch.unflatten(self.query(states), -1, (self.heads, -1))
        for_content, for_position, for_segment = (
            (bias[:, 0] * self.scale).to(plain.dtype)
            for bias in (biases.content, biases.position, biases.segment)
        )
        # All three terms start from one tensor, so that the backward pass keeps no other.
        queries = torch.add(for_content, plain, alpha=self.scale)
        # A softmax ignores what all keys share, so only the two segments' difference counts.
        difference = (self.segments[1] - self.segments[0]).to(plain.dtype)
        by_segment = (queries * difference).sum(3) + ((for_segment - for_content) * difference).sum(
            1
        )
        operands = Operands(
            queries,
            queries + (for_position - for_content),
            by_segment[..., None].to(plain.dtype),
            keys,
            values,
            torch.unflatten(codes.project(self.position.weight), -1, (self.heads, -1)),
        )
        attend = head_by_head if is_eager_cpu(states) else fused
        attended = attend(operands, parts, self.dropatt if self.training else 0.0)
        output: Tensor = self.output(attended.flatten(2))
        return output
