"""Chooses between fp32 and bf16, and keeps in fp32 what a CPU computes faster that way."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

FEWEST_WEIGHTS = 2_000_000
"""In a smaller model, converting the numbers takes about as long as bf16's products save."""


def has_fast_bf16(device: torch.device) -> bool:
    """Returns whether the device has instructions for bf16. Others only emulate it, slowly."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    found = torch.cpu.get_capabilities()
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def fastest_precision(model: nn.Module, device: torch.device) -> str:
    is_large = sum(weight.numel() for weight in model.parameters()) >= FEWEST_WEIGHTS
    return "bf16" if is_large and has_fast_bf16(device) else "fp32"


def attend(query: Tensor, key: Tensor, value: Tensor, *mask: Any, **options: Any) -> Tensor:
    """PyTorch's fused attention. On a CPU, its backward pass is several times as slow in bf16."""
    if not (query.is_cpu and torch.is_autocast_enabled("cpu")):
        return functional.scaled_dot_product_attention(query, key, value, *mask, **options)
    with torch.autocast("cpu", enabled=False):
        return attend(query.float(), key.float(), value.float(), *mask, **options)
