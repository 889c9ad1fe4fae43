"""Linear layers that are faster on AMD's processors, and PyTorch's own anywhere else.

PyTorch gives fp32 products to MKL, which is tuned for Intel's. It also holds oneDNN, whose kernels
depend on the instruction set alone.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.internals import onednn_linear
from surefoot.runner.dropout import is_eager_cpu

PREFERS_ONEDNN = torch.cpu.get_capabilities()["cpu_name"].startswith("AMD")
# oneDNN first copies an operand into its own layout, which only large products repay.
FEWEST_ROWS = 128
# It also compiles a kernel for each new shape, and packed sequences have a new one in each step.
FEWEST_MULTIPLICATIONS = 2**24
NARROWEST_FOR_WEIGHT_GRADIENT = 128 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 512


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weight)
        return onednn_linear(rows, weight, bias)

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        for_rows, for_weight, for_bias = context.needs_input_grad
        if not for_weight:
            of_weight = None
        elif min(weight.shape) < NARROWEST_FOR_WEIGHT_GRADIENT:
            of_weight = above.T @ rows
        else:
            of_weight, _ = torch.mkldnn_linear_backward_weights(
                above.to_mkldnn(), rows.to_mkldnn(), weight, bias_defined=False
            )
        of_rows = onednn_linear(above, weight.T) if for_rows else None
        return of_rows, of_weight, above.sum(0) if for_bias else None


def goes_to_onednn(states: Tensor, outputs: int) -> bool:
    """Returns whether oneDNN is the faster for a layer with this many outputs."""
    return (
        PREFERS_ONEDNN
        and is_eager_cpu(states)
        and states.numel() * outputs >= FEWEST_MULTIPLICATIONS
        and states.shape[:-1].numel() >= FEWEST_ROWS
        and states.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
    )


def linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not goes_to_onednn(states, len(weight)):
        return functional.linear(states, weight, bias)
    # An autograd function takes time to call, and Muon makes hundreds of products a step.
    multiply = _OneDnnLinear.apply if torch.is_grad_enabled() else onednn_linear
    product: Tensor = multiply(states.flatten(0, -2), weight.contiguous(), bias)
    return product.view(*states.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:  # noqa: A002
        return linear(input, self.weight, self.bias)


def with_our_linear_layers(network: nn.Module) -> nn.Module:
    """Replaces the plain linear layers of another library's network, and keeps their weights."""
    for name, plain in list(network.named_modules()):
        if type(plain) is nn.Linear:
            ours = Linear(plain.in_features, plain.out_features, device="meta")
            ours.weight, ours.bias = plain.weight, plain.bias
            network.set_submodule(name, ours)
    return network
