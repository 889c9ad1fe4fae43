"""Trains a `Task` to its last step, from wherever it stopped."""

import os
import signal
import sys
from typing import Any

import numpy as np
import torch
import torch.utils.deterministic
from torch.utils.data import DataLoader, Dataset

from surefoot.artifacts.job import Forecast, Job
from surefoot.config.base import Training
from surefoot.errors import Paused, UserError
from surefoot.runner.checkpoints import KEPT, Checkpoints
from surefoot.runner.history import DivergedError, Trained
from surefoot.runner.lightning import DDPStrategy, LightningEnvironment, SIGTERMException, Trainer
from surefoot.runner.loop import UNTIMED_STEPS, Loop
from surefoot.runner.task import Task


class _Steps(Dataset[list[Any]]):
    def __init__(self, task: Task[Any]) -> None:
        self.task = task

    def __getitem__(self, step: int) -> list[Any]:
        return [self.task.batch(step, rows) for rows in self.task.slices()]


def _trainer(task: Task[Any], job: Job) -> tuple[Trainer, int]:
    machine, alone = job.machine, job.rehearsal or not task.divisible
    devices, nodes = (1, 1) if alone else (machine.devices, machine.nodes)
    if machine.gpu and (found := torch.cuda.device_count()) < devices:
        raise UserError(
            f"{devices} GPU(s) were asked for, and PyTorch finds {found}. `surefoot doctor` checks "
            "the driver. Or change `devices` or `accelerator` under `resources`."
        )
    if threads := os.environ.get("OMP_NUM_THREADS"):
        torch.set_num_threads(max(1, int(threads) // devices))
    ranks = devices * nodes
    # Unless it looks for unused weights, DDP regroups the gradients after its first step. With more
    # than two ranks that changes the order of their sum, so a resumed run would round differently.
    strategy = DDPStrategy(
        find_unused_parameters=task.skips_parameters or ranks > 2, broadcast_buffers=False
    )
    trainer = Trainer(
        accelerator="cuda" if machine.gpu else "cpu",
        devices=devices,
        num_nodes=nodes,
        strategy=strategy if ranks > 1 else "auto",
        # Under `srun -n1`, Lightning's SLURM environment would silently start one process.
        plugins=[LightningEnvironment()],
        max_epochs=1,
        deterministic=True,
        barebones=True,
        use_distributed_sampler=False,
    )
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    # It would wait for the GPU at every step, to share what our clock shares on the CPU.
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
    return trainer, ranks


def _forecast(loop: Loop, forecast: Forecast) -> None:
    settings, ends = loop.settings, loop.step_ends[UNTIMED_STEPS - 1 :]
    step_seconds = float(np.diff(ends).mean()) if len(ends) > 1 else 0.0
    saves = max(1, -(-settings.steps // settings.save_steps))
    each_save = loop.validation_seconds / loop.task.validation_share + loop.save_seconds
    forecast.more_seconds += (settings.steps - loop.step) * step_seconds
    forecast.more_seconds += saves * each_save - loop.validation_seconds - loop.save_seconds
    if saved := loop.checkpoints.newest():
        forecast.resume_bytes += (KEPT + 1) * saved.stat().st_size
    if loop.job.machine.gpu:
        forecast.gpu_bytes = torch.cuda.max_memory_reserved()


def train(task: Task[Any], settings: Training, job: Job, name: str | None = None) -> Trained:
    """Leaves the result in `task`, on the CPU. Only the first process returns, to publish it."""
    name = name or job.name
    checkpoints = Checkpoints(job.resume_folder, name, job.key)
    trainer, ranks = _trainer(task, job)
    if trainer.is_global_zero:
        checkpoints.forget_other_settings()
    loop = Loop(task, settings, job, name, checkpoints, ranks)
    try:
        if loop.step < settings.steps:
            steps = DataLoader(
                _Steps(task),
                sampler=range(loop.step, settings.steps),
                batch_size=None,
                num_workers=int(job.machine.gpu),  # On a CPU, a worker would take the model's core.
                pin_memory=job.machine.gpu,
            )
            trainer.fit(loop, steps)
        elif not loop.history.validations:
            loop.run_validation()
    except DivergedError as error:
        kept = checkpoints.newest()
        raise UserError(
            f"{error} The likely cause is too high a learning_rate ({settings.learning_rate:g}): "
            f"lower it, or raise warmup_steps ({settings.warmup_steps}). "
            + (f"The last sound checkpoint is {kept}." if kept else "No checkpoint came before it.")
        ) from error
    except torch.OutOfMemoryError as error:
        raise UserError(
            f"The device ran out of memory with {task.rows_at_once} rows at once. Set "
            "resources.*.memory_gb below what is free on it, and the batch is sliced further."
        ) from error
    except SIGTERMException:  # Left alone, it would end the process with status 0.
        sys.exit(128 + signal.SIGTERM)
    finally:
        if loop.curves:
            loop.curves.close()
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    if not trainer.is_global_zero:
        sys.exit(0)
    if loop.paused_because:
        raise Paused(f"after step {loop.step} of {settings.steps}, as {loop.paused_because}")
    if loop.best:
        task.load_state_dict(loop.best)
    if job.rehearsal:
        _forecast(loop, job.rehearsal)
    return Trained(loop.history, ranks, task.keep_lowest)
