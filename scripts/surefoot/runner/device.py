"""The device that a job computes on, and the arithmetic that it may use there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.utils.deterministic

from surefoot.artifacts import Machine
from surefoot.errors import UserError


def make_deterministic() -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # cuBLAS reads it at its first product.
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def _allow_tf32(allowed: bool) -> None:
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    torch.backends.cudnn.allow_tf32 = allowed


@contextmanager
def tf32_on(device: torch.device) -> Iterator[None]:
    """Lets a GPU multiply fp32 on its tensor cores, which is several times as fast."""
    _allow_tf32(device != torch.device("cpu"))
    try:
        yield
    finally:
        _allow_tf32(False)


def device_for(machine: Machine) -> torch.device:
    """Returns this process's device. A GPU has run a kernel, and computes repeatably in fp32."""
    if not machine.gpu:
        return torch.device("cpu")
    make_deterministic()
    _allow_tf32(False)  # By default cuDNN uses it, which would move the evaluator's scores.
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    try:
        # Counting GPUs succeeds even where the driver or the card is too old to compute.
        ones = torch.ones(8, 8, device=device)
        (ones @ ones).sum().item()
    except (AssertionError, RuntimeError) as error:  # A build without CUDA asserts.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"PyTorch {torch.__version__} cannot compute on this GPU: {cause}\n`surefoot doctor` "
            "checks the driver and the card. For older ones, set resources.*.image or "
            "resources.*.python to a PyTorch that serves them. Or set resources.*.accelerator "
            "to cpu."
        ) from error
    return device


def synchronise(device: torch.device) -> None:
    """Waits until the device has done all the work that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
