"""Muon for a model's hidden matrices, and AdamW for its other weights."""

import math
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from surefoot.runner.linear import goes_to_onednn, linear

MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS, COEFFICIENTS = 5, (3.4445, -4.7750, 2.0315)
NARROWEST_MATRIX = 64
ADAMW_RMS = 0.2
"""The usual size of AdamW's update. Muon's is scaled to it, so that one rate serves both."""


def _iterated(tall: Tensor) -> Tensor:
    """Takes one Newton-Schulz step: aX + X(bG + cGG), where G is the Gram matrix of X."""
    a, b, c = COEFFICIENTS
    if not goes_to_onednn(tall, tall.shape[1]):
        gram = tall.T @ tall
        return tall.addmm(tall, gram.addmm(gram, gram, beta=b, alpha=c), beta=a)
    # oneDNN takes no transposed operand, and adds no matrix to its product.
    wide = tall.T.contiguous()
    gram = linear(wide, wide)
    polynomial = linear(gram, gram).mul_(c).add_(gram, alpha=b)
    polynomial.diagonal().add_(a)
    return linear(tall, polynomial)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Takes the singular values near 1. It stays in fp32, as many CPUs only emulate bf16."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    tall = matrix if is_tall else matrix.T
    tall = (tall / (tall.norm() + 1e-7)).contiguous()
    for _ in range(NEWTON_SCHULZ_STEPS):
        tall = _iterated(tall)
    return tall if is_tall else tall.T


def hidden_matrices(model: nn.Module) -> set[Tensor]:
    """Returns the weights of the linear layers, less the narrow ones that read data or write it."""
    weights = (layer.weight for layer in model.modules() if isinstance(layer, nn.Linear))
    return {weight for weight in weights if min(weight.shape) >= NARROWEST_MATRIX}


class MuonWithAdamW(torch.optim.AdamW):
    """Muon and AdamW in one. PyTorch's Muon iterates in bf16, and cannot skip a step on the GPU."""

    found_inf: Tensor

    def __init__(
        self, groups: list[dict[str, Any]], matrices: Collection[Tensor], **adamw: Any
    ) -> None:
        super().__init__(groups, **adamw)
        self.matrices = matrices

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        taken = 1 - self.found_inf
        for group in self.param_groups:
            for weight in group["params"]:
                if weight in self.matrices and weight.grad is not None:
                    self._update(weight, weight.grad.where(taken > 0, 0), group, taken)
                    weight.grad = None  # AdamW passes over a weight that has no gradient.
        super().step()

    def _update(
        self, weight: nn.Parameter, gradient: Tensor, group: dict[str, Any], taken: Tensor
    ) -> None:
        state = self.state[weight]
        if not state:  # AdamW expects a step in each state that it loads.
            state.update(step=torch.zeros_like(taken), momentum=torch.zeros_like(weight))
        momentum = state["momentum"].lerp_(gradient, (1 - MOMENTUM) * taken)
        update = orthogonalised(gradient.lerp(momentum, MOMENTUM))
        update = update.mul_(ADAMW_RMS * math.sqrt(max(weight.shape)))
        weight.addcmul_(update.add_(weight, alpha=group["weight_decay"]), taken, value=-group["lr"])
