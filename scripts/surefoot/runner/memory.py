"""How many rows fit on a device at once.

The count comes from what the largest row saves for the backward pass, and from the device's
capacity, never from what happens to be free. So it is the same at every start, as are the weights.
"""

import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

import torch
from torch import Tensor

from surefoot.artifacts import Machine
from surefoot.errors import UserError
from surefoot.runner.trainable import Trainable, device_of, on_device
from surefoot.wording.quantities import size

LIBRARY_BYTES = 700e6
MAPPED_BUT_UNUSED_BYTES = 1.5e9
# The backward pass adds temporaries to what was saved, and allocators fragment.
HEADROOM = 1.75


def _control_group_limits() -> Iterator[int]:
    """Yields the memory limits of control groups, which SLURM and containers set."""
    for line in Path("/proc/self/cgroup").read_text(encoding="utf-8").splitlines():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            for name in (f"{folder}/memory.max", f"memory/{folder}/memory.limit_in_bytes"):
                path = Path("/sys/fs/cgroup", name)
                if path.exists() and (limit := path.read_text(encoding="ascii").strip()).isdigit():
                    yield int(limit)


def capacity(machine: Machine, device: torch.device, processes: int) -> float:
    granted = (machine.memory_gb or math.inf) * 1e9
    if device.type == "cuda":
        return min(granted, float(torch.cuda.get_device_properties(device).total_memory))
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    shared = min(granted, min([physical, *_control_group_limits()]) / processes)
    addresses, _ = resource.getrlimit(resource.RLIMIT_AS)  # `ulimit -v`
    if addresses == resource.RLIM_INFINITY:
        return shared
    return min(shared, addresses - MAPPED_BUT_UNUSED_BYTES)


def saved_for_backward(trainable: Trainable[Any], batch: Any) -> int:
    """Counts the bytes that a batch's loss keeps for its backward pass, without keeping them."""
    counted = WeakSet(parameter.untyped_storage() for parameter in trainable.parameters())
    total = 0

    def count(tensor: Tensor) -> None:
        nonlocal total
        if (storage := tensor.untyped_storage()) not in counted:
            counted.add(storage)
            total += storage.nbytes()

    torch.clear_autocast_cache()  # Each micro-batch makes its own bf16 copies of the weights.
    hooks = torch.autograd.graph.saved_tensors_hooks(count, lambda _: torch.empty(0))
    with hooks, torch.compiler.set_stance("force_eager"):
        trainable.loss(on_device(batch, device_of(trainable)))
    return total


class Footprint(NamedTuple):
    """The bytes that a device needs to train."""

    fixed: float
    each_row: float

    def of(self, rows: int) -> float:
        return self.fixed + rows * self.each_row


def _activations(trainable: Trainable[Any]) -> Footprint:
    """Copies of the weights are saved once, so a row costs the difference between two sizes."""

    def saved_by(count: int) -> int:
        trainable.start(range(count))
        return saved_for_backward(trainable, trainable.largest_batch(range(count)))

    rows = trainable.rows
    if trainable.divisible and len(rows) > 1:
        one, two = saved_by(1), saved_by(2)
        footprint = Footprint(max(0, 2 * one - two), HEADROOM * max(1, two - one))
    else:
        footprint = Footprint(0, HEADROOM * max(1, saved_by(len(rows)) / len(rows)))
    trainable.start(rows)
    return footprint


def fit_micro_batch(
    trainable: Trainable[Any], machine: Machine, processes: int, *, updates: bool
) -> Footprint:
    """Sets the model's micro-batch size. `processes` share this node's memory."""
    available = capacity(machine, device_of(trainable), processes)
    # A weight that is updated has a gradient and two moments beside it.
    state = sum(
        w.nbytes * (4 if updates and w.requires_grad else 1) for w in trainable.parameters()
    )
    state += 0 if trainable.recurrent_state is None else trainable.recurrent_state.nbytes
    activations = _activations(trainable) if LIBRARY_BYTES + state < available else Footprint(0, 0)
    needs = Footprint(LIBRARY_BYTES + state + activations.fixed, activations.each_row)
    fewest = 1 if trainable.divisible else len(trainable.rows)
    if needs.of(fewest) >= available:
        raise UserError(
            f"Training on {fewest} row(s) at once takes {size(needs.of(fewest))} or more, and "
            f"a device has {size(available)}. Give it more (resources.*.memory_gb, or a larger "
            "device), or choose a smaller model or shorter sequences."
        )
    trainable.micro_batch_size = min(
        len(trainable.rows),
        int((available - needs.fixed) // needs.each_row),
        machine.micro_batch_size or len(trainable.rows),
    )
    return needs
