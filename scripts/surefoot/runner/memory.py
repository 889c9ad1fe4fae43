"""How many rows fit on a device at once.

The count comes from what one row saves for the backward pass, and from the device's capacity,
never from what happens to be free. So it is the same at every start, and so are the weights.
"""

import math
import os
import resource
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from surefoot.artifacts.job import Machine
from surefoot.artifacts.progress import size
from surefoot.errors import UserError
from surefoot.runner.task import Task, device_of, on_device

LIBRARY_BYTES = 700e6
MAPPED_BUT_UNUSED_BYTES = 1.5e9
# The backward pass adds temporaries to what was saved, and allocators fragment.
HEADROOM = 1.75


def _control_group_limits() -> Iterator[int]:
    """SLURM and containers state a job's memory there."""
    for line in Path("/proc/self/cgroup").read_text(encoding="utf-8").splitlines():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            for name in (f"{folder}/memory.max", f"memory/{folder}/memory.limit_in_bytes"):
                path = Path("/sys/fs/cgroup", name)
                if path.exists() and (limit := path.read_text(encoding="ascii").strip()).isdigit():
                    yield int(limit)


def capacity(machine: Machine, device: torch.device, processes: int) -> float:
    granted = (machine.memory_gb or math.inf) * 1e9
    if machine.gpu:
        return min(granted, float(torch.cuda.get_device_properties(device).total_memory))
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    shared = min(granted, min([physical, *_control_group_limits()]) / processes)
    addresses, _ = resource.getrlimit(resource.RLIMIT_AS)  # `ulimit -v`
    if addresses == resource.RLIM_INFINITY:
        return shared
    return min(shared, addresses - MAPPED_BUT_UNUSED_BYTES)


def _saved_by_one_row(task: Task[Any], loss: Callable[[Any], Tensor]) -> int:
    weights = {parameter.untyped_storage().data_ptr() for parameter in task.parameters()}
    saved: dict[int, int] = {}

    def count(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in weights:
            saved[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    rows = range(1 if task.divisible else task.batch_size)
    task.start(rows)
    hooks = torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor)
    with hooks, torch.compiler.set_stance("force_eager"):
        loss(on_device(task.largest_batch(rows), device_of(task)))
    return sum(saved.values()) // len(rows)


def rows_that_fit(
    task: Task[Any], loss: Callable[[Any], Tensor], machine: Machine, processes: int
) -> int:
    """`processes` share this node's memory."""
    rows, available = task.rows, capacity(machine, device_of(task), processes)
    # A trained weight has a gradient and two moments beside it.
    fixed = LIBRARY_BYTES + sum(p.nbytes * (4 if p.requires_grad else 1) for p in task.parameters())
    each = 0.0
    if fixed < available:
        each = HEADROOM * max(1, _saved_by_one_row(task, loss))
        task.start(rows)
        fixed += 0 if task.carried is None else task.carried.nbytes
    fewest = 1 if task.divisible else len(rows)
    if fixed + fewest * each >= available:
        raise UserError(
            f"Training on {fewest} row(s) at once takes {size(fixed + fewest * each)} or more, and "
            f"a device has {size(available)}. Give it more (resources.*.memory_gb, or a larger "
            "device), or choose a smaller model or shorter sequences."
        )
    return min(len(rows), int((available - fixed) // each))
