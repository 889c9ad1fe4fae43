"""Who may see whom. Positions get ranks, and a query sees the keys that rank below it."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from surefoot.text.symbols import CLS, SEP


def draw_order(
    rng: np.random.Generator, rows: int, parts: tuple[int, int], perm_size: int | None
) -> NDArray[np.int64]:
    """Draws [rows, seq_len]: each position's rank within its part. Blocks share one permutation."""
    ranks = []
    for length in parts:
        size = perm_size or length
        block, place = np.divmod(np.arange(length), size)
        ranks.append(block * size + rng.random((rows, size)).argsort(axis=1)[:, place])
    return np.concatenate(ranks, axis=1)


def with_extra_targets(
    ids: Tensor, is_masked: Tensor, draws: Tensor, reuse_len: int, count: int
) -> Tensor:
    """Marks `count` more tokens in each part: those with the lowest `draws`. All is [B, S]."""
    draws, marked = draws.masked_fill((is_masked > 0) | _is_functional(ids), 2), is_masked.clone()
    for part in (slice(reuse_len), slice(reuse_len, None)):
        chosen = draws[:, part].argsort(dim=1, stable=True)[:, :count]
        marked[:, part].scatter_(1, chosen, 1)
    return marked


class Visibility(NamedTuple):
    key: Tensor
    """Each key's rank, [rows, seq_len]."""
    content: Tensor
    """The ranks of the content stream's queries, [rows, seq_len]. They also see themselves."""
    query: Tensor
    """The ranks of the query stream's queries, [rows, targets]. They do not see themselves."""


class Targets(NamedTuple):
    """The targets, [rows, targets], in position order for the reuse part and then the rest."""

    positions: Tensor
    real: Tensor
    in_reuse: int
    """How many columns belong to the reuse part."""


def _is_functional(ids: Tensor) -> Tensor:
    return (ids == SEP) | (ids == CLS)


def find_targets(ids: Tensor, is_masked: Tensor, num_predict: int) -> Targets:
    """Finds each row's targets.

    Each part has a fixed number of marks. The original's can fall on separators: no targets.
    """
    in_reuse = (num_predict + 1) // 2
    positions = is_masked.argsort(dim=1, descending=True, stable=True)[:, :num_predict]
    return Targets(positions, ~_is_functional(ids.gather(1, positions)), in_reuse)


def visibility(
    ids: Tensor, is_masked: Tensor, order: Tensor, positions: Tensor, reuse_len: int
) -> Visibility:
    """Returns the ranks.

    Memory ranks -1, like the reuse part's plain tokens; all of the second part ranks above.
    """
    plain = (is_masked == 0) & ~_is_functional(ids)
    in_second_part = torch.arange(ids.shape[1], device=ids.device) >= reuse_len
    key = torch.where(plain, -1, order) + in_second_part * (reuse_len + 1)
    return Visibility(key, key + 1, key.gather(1, positions))
