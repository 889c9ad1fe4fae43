"""Sequences of several lengths, laid end to end so that no layer but attention sees padding."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

WAVES = 4


class PackedSequences(NamedTuple):
    """Where each of N items, such as latents or tokens, belongs."""

    sequence: Tensor
    place: Tensor
    """Each item's position within its sequence."""
    present: Tensor
    """The mask of the positions that hold an item, [sequences, longest]."""
    progress: Tensor
    """A sinusoidal code of how far through its sequence each item lies, [N, 2 * WAVES]."""

    @classmethod
    def of(cls, lengths: Sequence[int]) -> Self:
        counts = np.array(lengths, int)
        present = np.arange(counts.max(initial=1)) < counts[:, None]
        sequence, place = np.nonzero(present)
        angle = np.pi * ((place + 0.5) / counts[sequence])[:, None] * np.arange(1, WAVES + 1)
        progress = np.concatenate([np.cos(angle), np.sin(angle)], 1, dtype=np.float32)
        return cls(*(torch.tensor(array) for array in (sequence, place, present, progress)))

    @property
    def cells(self) -> Tensor:
        return self.sequence * self.present.shape[1] + self.place

    def padded(self, states: Tensor) -> Tensor:
        """Unpacks [..., N, W] to [..., sequences, longest, W], with zeros as padding."""
        grid = states.new_zeros(*states.shape[:-2], self.present.numel(), states.shape[-1])
        return torch.unflatten(grid.index_copy_(-2, self.cells, states), -2, self.present.shape)

    def mean(self, states: Tensor) -> Tensor:
        """Averages [N, W] over each sequence, to [sequences, W]."""
        return self.padded(states).sum(1) / self.present.sum(1, keepdim=True)

    def with_neighbours(self, states: Tensor, distance: int = 1) -> Tensor:
        """Returns [N, 3 * W] for [N, W]: what a convolution over three items reads, padded with
        zeros.
        """
        left_after = self.present.sum(1)[self.sequence] - 1 - self.place
        padded = functional.pad(states, (0, 0, distance, distance))
        before = padded[: len(states)] * (self.place >= distance)[:, None]
        after = padded[2 * distance :] * (left_after >= distance)[:, None]
        return torch.cat([before, states, after], dim=-1)


def pack_sequences(
    sequences: Sequence[NDArray[np.floating]], width: int
) -> tuple[Tensor, PackedSequences]:
    items = np.concatenate([np.empty((0, width), np.float32), *sequences])
    return torch.from_numpy(items), PackedSequences.of(list(map(len, sequences)))
