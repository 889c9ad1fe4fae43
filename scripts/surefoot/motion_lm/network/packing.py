"""A batch of id sequences, sorted into each branch's tokens, so that no layer works on padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surefoot.motion_lm.prompts.vocabulary import DELIMITERS, END, INPUT, OUTPUT


class Packed(NamedTuple):
    rows: int
    length: int
    places: Tensor
    """The places of all text tokens and then all motion tokens, in the flat [rows, length] grid."""
    text_ids: Tensor
    motion_ids: Tensor
    """Each motion token's row in the motion embedding table."""
    inputs: Tensor
    outputs: Tensor
    """The holders, among the motion tokens."""
    predicting: Tensor
    """The text tokens that are followed by a target."""
    targets: Tensor
    blind_targets: int
    """The number of targets that follow a motion token. The original gives them logits of zero."""


def _is_target(ids: np.ndarray, text_size: int) -> np.ndarray:
    return (ids >= 0) & (ids < text_size + END)


def count_targets(sequences: Sequence[Sequence[int]], text_size: int) -> int:
    return sum(int(_is_target(np.array(ids[1:]), text_size).sum()) for ids in sequences)


def pack(sequences: Sequence[Sequence[int]], text_size: int) -> Packed:
    """Padding goes on the right, where causal attention never looks, and is never a target."""
    grid = np.full((len(sequences), max(map(len, sequences))), -1)
    for row, sequence in zip(grid, sequences, strict=True):
        row[: len(sequence)] = sequence
    ids, following = grid.ravel(), np.pad(grid[:, 1:], ((0, 0), (0, 1)), constant_values=-1).ravel()
    first_motion = text_size + DELIMITERS
    text = np.flatnonzero((ids >= 0) & (ids < first_motion))
    motion = np.flatnonzero(ids >= first_motion)
    predicts = _is_target(following, text_size)
    return Packed(
        rows=grid.shape[0],
        length=grid.shape[1],
        places=torch.from_numpy(np.concatenate([text, motion])),
        text_ids=torch.from_numpy(ids[text]),
        motion_ids=torch.from_numpy(ids[motion] - first_motion),
        inputs=torch.from_numpy(np.flatnonzero(ids[motion] == text_size + INPUT)),
        outputs=torch.from_numpy(np.flatnonzero(ids[motion] == text_size + OUTPUT)),
        predicting=torch.from_numpy(np.flatnonzero(predicts[text])),
        targets=torch.from_numpy(following[text][predicts[text]]),
        blind_targets=int(predicts[motion].sum()),
    )
