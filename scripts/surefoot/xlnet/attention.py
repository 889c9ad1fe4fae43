"""Two-stream attention with relative positions and segments.

Axes: B rows, H heads, E head width, D model width, Q queries, K keys, P distances.
A record's two parts are attended to apart, since the first never sees the second. Within a part,
the content stream's queries and the query stream's share every product.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.config.xlnet import ModelSettings


@dataclass(frozen=True)
class Part:
    """What all layers share about the queries of one part: its tokens, and then its targets."""

    tokens: int
    """Content queries. They are the last keys, so their distances form diagonals."""
    distances: slice
    """Of the table, which falls from the largest distance to the most negative."""
    target_columns: Tensor
    """[B, 1, targets, K]: where in `distances` each key lies from each target."""
    other_segment: Tensor
    """[B, 1, Q, K]: 1 or 0."""
    blocked: Tensor
    """[B, 1, Q, K]: minus infinity or 0."""

    @property
    def queries(self) -> int:
        return self.blocked.shape[2]

    @property
    def keys(self) -> int:
        return self.blocked.shape[3]

    def targets_only(self) -> "Part":
        return Part(
            0,
            self.distances,
            self.target_columns,
            self.other_segment[:, :, self.tokens :],
            self.blocked[:, :, self.tokens :],
        )


def frequencies(width: int, device: torch.device) -> Tensor:
    return 10000 ** (-torch.arange(0, width, 2.0, device=device) / width)


@dataclass(frozen=True)
class PositionCodes:
    table: Tensor
    """[P, D] of sines and then cosines; [B, P, D] where dropout has made the rows differ."""
    sign: Tensor
    """[B, 1, 1]: -1 for reversed rows, in which distances are negated."""

    def project(self, weight: Tensor) -> Tensor:
        """[B, P, H * E]. Only the sines change sign, so one product serves both directions."""
        if self.table.dim() == 3:
            return functional.linear(self.table, weight)
        sines, cosines = map(functional.linear, self.table.chunk(2, -1), weight.chunk(2, -1))
        return torch.addcmul(cosines, sines, self.sign.to(sines.dtype))


def _diagonals(by_distance: Tensor, keys: int) -> Tensor:
    """[B, H, Q, K + Q - 1] to [B, H, Q, K], as a view: row i starts at column Q - 1 - i."""
    queries, columns = by_distance.shape[2:]
    if queries == 1:
        return by_distance
    flat = by_distance.flatten(2)[:, :, queries - 1 : -1]
    return torch.unflatten(flat, 2, (queries, columns - 1))[..., :keys]


class AttentionBiases(nn.Module):
    """Added to the queries, for the content, position and segment terms."""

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
        self.query = nn.Linear(width, inner, bias=False)
        self.key_value = nn.Linear(width, 2 * inner, bias=False)
        self.position = nn.Linear(width, inner, bias=False)
        self.output = nn.Linear(inner, width, bias=False)
        self.segments = nn.Parameter(torch.empty(2, settings.n_head, settings.d_head))

    def _by_head(self, states: Tensor, groups: int = 1) -> Tensor:
        return torch.unflatten(states, -1, (groups * self.heads, -1)).transpose(1, 2)

    def _attend(
        self,
        part: Part,
        queries: Tensor,
        keys_values: Tensor,
        codes: Tensor,
        biases: AttentionBiases,
    ) -> Tensor:
        keys, values = keys_values[:, :, : part.keys].chunk(2, dim=1)
        position_queries = (queries + biases.position) * self.scale
        of_tokens, of_targets = position_queries.split([part.tokens, part.queries - part.tokens], 2)
        codes = codes[:, :, part.distances].mT
        columns = part.target_columns.expand(-1, self.heads, -1, -1)
        scores = (of_targets @ codes).gather(3, columns)
        if part.tokens:
            scores = torch.cat([_diagonals(of_tokens @ codes, part.keys), scores], dim=2)
        # A softmax ignores what all keys share, so only the two segments' difference counts.
        difference = (self.segments[1] - self.segments[0]).unsqueeze(-1) * self.scale
        scores = scores.addcmul((queries + biases.segment) @ difference, part.other_segment)
        # A query that may see nothing gets zeros here, never a look at its own token.
        return functional.scaled_dot_product_attention(
            (queries + biases.content).to(keys.dtype),
            keys,
            values,
            scores.add_(part.blocked).to(keys.dtype),
            self.dropatt if self.training else 0.0,
        )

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
        keys_values = self._by_head(keys_values, groups=2)
        projected = self._by_head(codes.project(self.position.weight))
        queries = self._by_head(self.query(states)).split([part.queries for part in parts], dim=2)
        attended = [
            self._attend(part, part_queries, keys_values, projected, biases).transpose(1, 2)
            for part, part_queries in zip(parts, queries, strict=True)
        ]
        output: Tensor = self.output(torch.cat(attended, dim=1).flatten(2))
        return output
