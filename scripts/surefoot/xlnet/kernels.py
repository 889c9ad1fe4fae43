"""Two ways to compute the same attention. The axes are those of `parts`, with H before E.

score = content query . key + position query . code of the distance + segment score if they differ
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from surefoot.runner.dropout import kept
from surefoot.xlnet.parts import Part

ALIGNMENT = 8  # Tensor cores' fast kernels need rows of a multiple of 16 bytes.


class Operands(NamedTuple):
    """The inputs of attention. Queries and segment scores are scaled already."""

    content_queries: Tensor
    """The queries of the content term, [B, all parts' queries, H, E], as are the position
    term's."""
    position_queries: Tensor
    segment_scores: Tensor
    """What a key of another segment adds to a score, [B, all parts' queries, H, 1]."""
    keys: Tensor
    """The keys, [B, K, H, E], as are the values."""
    values: Tensor
    codes: Tensor
    """The projected position encodings, [B, P, H, E]."""

    def of(self, part: Part, own: slice) -> "Operands":
        ranges = own, own, own, slice(part.keys), slice(part.keys), part.distances
        return Operands(*(tensor[:, wanted] for tensor, wanted in zip(self, ranges, strict=True)))

    def head(self, number: int) -> "Operands":
        return Operands(*(tensor[:, :, number] for tensor in self))

    def packed(self) -> "Operands":
        return Operands(*map(_packed, self))


def _packed(tensor: Tensor) -> Tensor:
    """For each product in bf16, PyTorch would copy a strided operand again, and transpose it."""
    return tensor.contiguous() if tensor.dtype == torch.bfloat16 else tensor


def _with_queries(parts: list[Part]) -> Iterator[tuple[Part, slice]]:
    for part, end in zip(parts, accumulate(part.queries for part in parts), strict=True):
        yield part, slice(end - part.queries, end)


class _Windows(torch.autograd.Function):
    """Cuts a window of consecutive columns from each row: [B, H, Q, P] to [B, H, Q, K].

    `gather`'s own gradient scatters, which a GPU does repeatably only by sorting every index.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, starts: Tensor, width: int) -> Tensor:
        context.save_for_backward(starts)
        context.columns = rows.shape[3]
        wanted = starts[:, None, :, None] + torch.arange(width, device=rows.device)
        return rows.gather(3, wanted.expand(-1, rows.shape[1], -1, -1))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (starts,), (_, heads, _, width) = context.saved_tensors, gradient.shape
        place = torch.arange(context.columns, device=gradient.device) - starts[:, None, :, None]
        nearest = place.clamp(0, width - 1)
        spread = gradient.gather(3, nearest.expand(-1, heads, -1, -1))
        return spread.masked_fill(place != nearest, 0), None, None


def fused(operands: Operands, parts: list[Part], dropatt: float) -> Tensor:
    """Attends by PyTorch's fused kernel, with the other two terms as its bias. GPUs use this."""
    attended = []
    for part, own in _with_queries(parts):
        given = Operands(*(tensor.transpose(1, 2) for tensor in operands.of(part, own)))
        codes = functional.pad(given.codes, (0, 0, 0, -given.codes.shape[2] % ALIGNMENT))
        by_distance = given.position_queries @ codes.mT
        bias = _Windows.apply(by_distance, part.window_starts, part.keys)  # type: ignore[no-untyped-call]
        bias = bias.addcmul(given.segment_scores, part.other_segment[:, None])
        bias = bias.add_(part.blocked[:, None])
        result = functional.scaled_dot_product_attention(
            given.content_queries, given.keys, given.values, bias, dropatt, scale=1
        )
        attended.append(result.transpose(1, 2))
    return torch.cat(attended, dim=1)


def _probabilities(given: Operands, part: Part) -> Tensor:
    scores = torch.baddbmm(part.blocked, given.content_queries, given.keys.mT)
    by_distance = given.position_queries @ given.codes.mT
    scores[:, : part.tokens] += part.diagonals(by_distance)
    scores[:, part.tokens :] += by_distance[:, part.tokens :].gather(2, part.target_columns)
    probabilities = scores.addcmul_(given.segment_scores, part.other_segment).softmax(2)
    if part.may_see_nothing:
        probabilities.masked_fill_(part.blocked.amax(2, keepdim=True) < 0, 0)
    return probabilities


class _HeadByHead(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, parts: list[Part], dropatt: float, *tensors: Tensor) -> Tensor:
        operands, saved = Operands(*tensors), list[Tensor | None]()
        attended = torch.empty_like(operands.content_queries)
        for part, own in _with_queries(parts):
            of_part = operands.of(part, own)
            for head in range(attended.shape[2]):
                given = of_part.head(head).packed()
                weights = _probabilities(given, part)
                saved += [weights, keep := kept(weights, dropatt) if dropatt else None]
                attended[:, own, head] = (
                    weights if keep is None else weights * keep
                ) @ given.values
        context.parts, context.dropatt = parts, dropatt
        context.save_for_backward(attended.div_(1 - dropatt), *tensors, *saved)
        return attended

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        attended, *rest = context.saved_tensors
        count = len(Operands._fields)
        operands, saved = Operands(*rest[:count]), iter(rest[count:])
        # Each head's totals lie together in memory, which makes adding to them faster.
        totals = Operands(*(t.new_zeros(t.movedim(2, 0).shape).movedim(0, 2) for t in operands))
        # What a softmax takes off each score's gradient, found without a pass over the scores.
        mean = (gradient * attended).sum(3, keepdim=True)
        gradient = gradient / (1 - context.dropatt)
        for part, own in _with_queries(context.parts):
            of_part, totals_of_part = operands.of(part, own), totals.of(part, own)
            # Every head fills the same places, so the rest stays zero.
            by_distance = gradient.new_zeros(len(gradient), part.queries, of_part.codes.shape[1])
            for head in range(attended.shape[2]):
                given = of_part.head(head).packed()
                total = totals_of_part.head(head)
                above = _packed(gradient[:, own, head])
                weights, keep = next(saved), next(saved)
                total.values.add_((weights if keep is None else weights * keep).mT @ above)
                scores = above @ given.values.mT
                if keep is not None:
                    scores *= keep
                scores.sub_(mean[:, own, head]).mul_(weights)
                total.content_queries.copy_(scores @ given.keys)
                total.keys.add_(scores.mT @ given.content_queries)
                part.diagonals(by_distance).copy_(scores[:, : part.tokens])
                by_distance[:, part.tokens :].scatter_(
                    2, part.target_columns, scores[:, part.tokens :]
                )
                total.position_queries.copy_(by_distance @ given.codes)
                total.codes.add_(by_distance.mT @ given.position_queries)
                total.segment_scores.copy_(scores.mul_(part.other_segment).sum(2, keepdim=True))
        return None, None, *totals


def head_by_head(operands: Operands, parts: list[Part], dropatt: float) -> Tensor:
    """Attends head by head, so that scores stay in cache.

    A CPU's fused kernel cannot train a bias.
    """
    with torch.autocast("cpu", enabled=False):
        attended: Tensor = _HeadByHead.apply(parts, dropatt, *operands)  # type: ignore[no-untyped-call]
    return attended
