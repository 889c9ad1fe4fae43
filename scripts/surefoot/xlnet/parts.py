"""What all layers share about a batch: who sees whom, and how far apart they are.

Axes: B rows, H heads, E head width, D model width, Q queries, K keys, P distances.
A record's two parts are attended to apart, since the first never sees the second. Within a part,
the content stream's queries and the query stream's share every product.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from surefoot.xlnet.permutation import Targets, Visibility


@dataclass(frozen=True)
class Part:
    """The queries of one part: its tokens, and then its targets."""

    tokens: int
    """The number of content queries. They are the last keys, so their distances form diagonals."""
    distances: slice
    """The part's rows of the position table, which falls from the largest distance to the least."""
    target_columns: Tensor
    """[B, targets, K]: where in `distances` each key lies from each target."""
    other_segment: Tensor
    """1 where a key is of another segment than the query, and else 0: [B, Q, K]."""
    blocked: Tensor
    """The attention mask, [B, Q, K], with minus infinity where a query may not see a key."""
    may_see_nothing: bool
    """Whether some query may have no key. It then gets zeros, never a look at its own token."""

    @property
    def queries(self) -> int:
        return self.blocked.shape[1]

    @property
    def keys(self) -> int:
        return self.blocked.shape[2]

    @property
    def window_starts(self) -> Tensor:
        """Returns [B, Q]: where in `distances` each query's first key lies.

        The other keys follow it.
        """
        of_targets = self.target_columns[:, :, 0]
        of_tokens = torch.arange(self.tokens - 1, -1, -1, device=of_targets.device)
        return torch.cat([of_tokens.expand(len(of_targets), -1), of_targets], dim=1)

    def targets_only(self) -> "Part":
        other, blocked = self.other_segment[:, self.tokens :], self.blocked[:, self.tokens :]
        return replace(self, tokens=0, other_segment=other, blocked=blocked)

    def diagonals(self, by_distance: Tensor) -> Tensor:
        """Maps [..., Q, K + tokens - 1] to the tokens' [..., tokens, K], as a view.

        Row i starts at column tokens - 1 - i.
        """
        own, columns = by_distance[..., : self.tokens, :], by_distance.shape[-1]
        if self.tokens <= 1:
            return own[..., : self.keys]
        flat = own.flatten(-2)[..., self.tokens - 1 : -1]
        return torch.unflatten(flat, -1, (self.tokens, columns - 1))[..., : self.keys]


def parts_of(
    seg_id: Tensor,
    sees: Visibility,
    targets: Targets,
    reuse_len: int,
    mem_len: int,
    kind: torch.dtype,
) -> list[Part]:
    seq_len, cut = seg_id.shape[1], targets.in_reuse
    key_rank = functional.pad(sees.key, (mem_len, 0), value=-1)
    key_segment = functional.pad(seg_id, (mem_len, 0))
    parts = []
    for start, end, own in ((0, reuse_len, slice(cut)), (reuse_len, seq_len, slice(cut, None))):
        positions, keys = targets.positions[:, own], mem_len + end
        rank = torch.cat([sees.content[:, start:end], sees.query[:, own]], dim=1)
        segment = torch.cat([seg_id[:, start:end], seg_id.gather(1, positions)], 1)
        visible = key_rank[:, None, :keys] < rank[:, :, None]
        parts.append(
            Part(
                tokens=end - start,
                distances=slice(seq_len - end, seq_len + mem_len + end - start - 1),
                target_columns=(end - 1 - positions)[:, :, None]
                + torch.arange(keys, device=rank.device),
                other_segment=(key_segment[:, None, :keys] != segment[:, :, None]).to(kind),
                blocked=torch.where(visible, 0.0, -torch.inf).to(kind),
                may_see_nothing=mem_len + start == 0,
            )
        )
    return parts


def part_with_one_target(seg_id: Tensor, places: Tensor, kind: torch.dtype) -> Part:
    """Returns the part in which all see all, but for the token at each row's place: its target."""
    length = seg_id.shape[1]
    keys, segment = torch.arange(length, device=seg_id.device), seg_id.gather(1, places[:, None])
    other = (seg_id[:, None] != torch.cat([seg_id, segment], 1)[:, :, None]).to(kind)
    blocked = torch.where(keys == places[:, None], -torch.inf, 0.0).to(kind)[:, None]
    columns = (length - 1 - places)[:, None, None] + keys
    return Part(length, slice(2 * length - 1), columns, other, blocked.expand_as(other), False)


def unmasked_parts(seg_id: Tensor, padding: Tensor, kind: torch.dtype) -> tuple[Part, Part]:
    """Returns the parts for fine-tuning: all tokens as queries, and the last one alone."""
    rows, length = seg_id.shape
    columns = torch.arange(length, device=seg_id.device).expand(rows, 1, -1)
    other = (seg_id[:, None] != seg_id[:, :, None]).to(kind)
    blocked = torch.where(padding, -torch.inf, 0.0).to(kind)[:, None].expand(-1, length, -1)
    whole = Part(length, slice(2 * length - 1), columns[:, :0], other, blocked, False)
    return whole, Part(0, whole.distances, columns, other[:, -1:], blocked[:, -1:], False)
