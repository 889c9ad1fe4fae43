"""Dropout that is faster on a CPU, and PyTorch's own anywhere else."""

import torch
from torch import Tensor, nn


def is_eager_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.compiler.is_compiling()


def kept(like: Tensor, share_dropped: float) -> Tensor:
    """Draws the mask of kept values. The generator is the cost, so each draw decides four."""
    draws = torch.empty(-(-like.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    threshold = min(round(share_dropped * 2**16), 2**16 - 1) - 2**15
    return draws.view(torch.int16)[: like.numel()].view(like.shape) >= threshold


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:  # noqa: A002
        if not (self.training and self.p and is_eager_cpu(input)):
            return super().forward(input)
        return torch.where(kept(input, self.p), input, 0).div_(1 - self.p)
