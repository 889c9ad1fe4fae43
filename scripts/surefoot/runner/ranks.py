"""The processes that train one model together, as Lightning Fabric starts and joins them."""

import logging
import os
from typing import Any

import psutil
import torch
from torch import distributed

from surefoot.artifacts import Job
from surefoot.errors import UserError
from surefoot.runner.device import device_for
from surefoot.runner.fabric import (
    DDPStrategy,
    Fabric,
    LightningEnvironment,
    SingleDeviceStrategy,
)
from surefoot.runner.trainable import Trainable

logging.getLogger("lightning_fabric").setLevel(logging.WARNING)


class Ranks:
    def __init__(self, trainable: Trainable[Any], job: Job, callbacks: list[Any]) -> None:
        """Starts this node's other ranks, each with this process's command line."""
        machine, alone = job.machine, job.rehearsal or not trainable.divisible
        self.on_this_node, nodes = (1, 1) if alone else (machine.devices, machine.nodes)
        self.count, self.device = self.on_this_node * nodes, device_for(machine)
        if self.device.type == "cuda" and torch.cuda.device_count() < self.on_this_node:
            raise UserError(
                f"{self.on_this_node} GPUs were asked for, and PyTorch finds "
                f"{torch.cuda.device_count()}. Lower resources.*.devices."
            )
        if threads := os.environ.get("OMP_NUM_THREADS"):
            torch.set_num_threads(max(1, int(threads) // self.on_this_node))
        # Unless it looks for unused weights, DDP regroups the gradients after its first step. With
        # more than two ranks that changes the order of their sum, so a resumed run would differ.
        unused = trainable.skips_parameters or self.count > 2
        self.fabric = Fabric(
            accelerator=self.device.type,
            devices=self.on_this_node,
            num_nodes=nodes,
            strategy=DDPStrategy(find_unused_parameters=unused, broadcast_buffers=False)
            if self.count > 1
            else SingleDeviceStrategy(self.device),
            # Under `srun -n1`, Lightning's SLURM environment would silently start one process.
            plugins=[LightningEnvironment()],
            callbacks=callbacks,
        )
        earlier = psutil.Process().children()
        self.fabric.launch()
        self.started = [child for child in psutil.Process().children() if child not in earlier]
        """The ranks that this process has started."""
        # Ranks confer through the CPU, so that doing so never waits for a GPU.
        self._group: Any = distributed.new_group(backend="gloo") if self.count > 1 else None

    @property
    def own(self) -> int:
        return self.fabric.global_rank

    def gather[T](self, value: T) -> list[T]:
        """Returns every rank's value, on every rank."""
        if self._group is None:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value, self._group)
        return values

    def gather_on_first[T](self, value: T) -> list[T]:
        """Returns every rank's value on the first rank, and nothing on the others."""
        if self._group is None:
            return [value]
        values: list[Any] = [] if self.own else [None] * self.count
        distributed.gather_object(value, values or None, group=self._group)
        return values

    def disband(self) -> None:
        if self._group is not None:
            distributed.destroy_process_group()
