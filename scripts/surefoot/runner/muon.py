"""Muon for a model's hidden matrices, and AdamW for its other weights."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from surefoot.internals import copy_each
from surefoot.runner.linear import goes_to_onednn, linear

MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS, COEFFICIENTS = 5, (3.4445, -4.7750, 2.0315)
NARROWEST_MATRIX = 64
MOST_STACKED = 2**24  # numbers, beyond which one stack fills a GPU and only costs memory
MOST_STACKED_ON_CPU = {torch.bfloat16: 2**20, torch.float32: 1}
"""oneDNN multiplies stacks only in bf16. In fp32 they would go to MKL, which is slower on AMD."""
ADAMW_RMS = 0.2
"""The usual size of AdamW's update. Muon's is scaled to it, so that one rate serves both."""


def _iterated(tall: Tensor) -> Tensor:
    """Takes one Newton-Schulz step: aX + X(bG + cGG), where G is the Gram matrix of X."""
    a, b, c = COEFFICIENTS
    if tall.dim() == 3:
        gram = tall.mT.bmm(tall)
        return tall.baddbmm(tall, gram.baddbmm(gram, gram, beta=b, alpha=c), beta=a)
    if not goes_to_onednn(tall, tall.shape[1]):
        gram = tall.T @ tall
        return tall.addmm(tall, gram.addmm(gram, gram, beta=b, alpha=c), beta=a)
    # oneDNN takes no transposed operand, and adds no matrix to its product.
    wide = tall.T.contiguous()
    gram = linear(wide, wide)
    polynomial = linear(gram, gram).mul_(c).add_(gram, alpha=b)
    polynomial.diagonal().add_(a)
    return linear(tall, polynomial)


def orthogonalised(matrix: Tensor, kind: torch.dtype = torch.float32) -> Tensor:
    """Takes the singular values of a matrix, or of each in a stack, near 1, computing in `kind`."""
    is_tall = matrix.shape[-2] > matrix.shape[-1]
    tall = matrix if is_tall else matrix.mT
    norm = tall.norm(dim=(1, 2), keepdim=True) if tall.dim() == 3 else tall.norm()
    tall = (tall / (norm + 1e-7)).to(kind).contiguous()
    for _ in range(NEWTON_SCHULZ_STEPS):
        tall = _iterated(tall)
    return (tall if is_tall else tall.mT).to(matrix.dtype)


def _stacks(weights: Iterable[Tensor], kind: torch.dtype) -> Iterator[Sequence[Tensor]]:
    """Groups matrices of one shape, as a GPU or a CPU's threads wait at each of thirty kernels."""
    by_shape = defaultdict(list)
    for weight in weights:
        by_shape[weight.shape].append(weight)
    for shape, alike in by_shape.items():
        most = MOST_STACKED_ON_CPU[kind] if alike[0].is_cpu else MOST_STACKED
        yield from batched(alike, max(1, most // shape.numel()))


def _stacked(matrices: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(matrices)) if len(matrices) > 1 else matrices[0]


def hidden_matrices(model: nn.Module) -> set[Tensor]:
    """Returns the weights of the linear layers, less the narrow ones that read data or write it."""
    weights = (layer.weight for layer in model.modules() if isinstance(layer, nn.Linear))
    return {weight for weight in weights if min(weight.shape) >= NARROWEST_MATRIX}


class _Gate(NamedTuple):
    """Scalars on the device, by which a step is skipped without waiting for its gradients."""

    is_skipped: Tensor
    taken: Tensor
    gradient_share: Tensor
    """The new gradient's share of the momentum."""


class MuonWithAdamW(torch.optim.AdamW):
    """Muon and AdamW in one. PyTorch's Muon has no fp32, and cannot skip a step on the GPU."""

    found_inf: Tensor

    def __init__(
        self,
        groups: list[dict[str, Any]],
        matrices: Collection[Tensor],
        kind: torch.dtype = torch.float32,
        **adamw: Any,
    ) -> None:
        super().__init__(groups, **adamw)
        self.matrices, self.kind = matrices, kind

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        taken, alike = 1 - self.found_inf, defaultdict[tuple[float, float], list[Tensor]](list)
        gate = _Gate(self.found_inf > 0, taken, (1 - MOMENTUM) * taken)
        for group in self.param_groups:
            own = (w for w in group["params"] if w in self.matrices and w.grad is not None)
            alike[group["lr"], group["weight_decay"]] += own
        for (rate, decay), matrices in alike.items():
            for weights in _stacks(matrices, self.kind):
                self._update(weights, rate, decay, gate)
        super().step()

    def _update(self, weights: Sequence[Tensor], rate: float, decay: float, gate: _Gate) -> None:
        is_skipped, taken, gradient_share = gate
        gradients, momenta = [], []
        for weight in weights:
            if not (state := self.state[weight]):  # AdamW expects a step in each state it loads.
                state.update(step=torch.zeros_like(taken), momentum=torch.zeros_like(weight))
            gradients.append(cast("Tensor", weight.grad))
            momenta.append(state["momentum"])
            weight.grad = None  # AdamW passes over a weight that has no gradient.
        gradient, values = _stacked(gradients).masked_fill(is_skipped, 0), _stacked(weights)
        momentum = _stacked(momenta).lerp_(gradient, gradient_share)
        update = orthogonalised(gradient.lerp(momentum, MOMENTUM), self.kind)
        update = update.mul_(ADAMW_RMS * math.sqrt(max(weights[0].shape)))
        values.addcmul_(update.add_(values, alpha=decay), taken, value=-rate)
        if len(weights) > 1:
            copy_each([*weights, *momenta], [*values.unbind(), *momentum.unbind()])
