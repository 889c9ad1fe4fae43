"""Trains a `Task` to its last step, from wherever it stopped."""

import sys
from typing import Any

import torch
from torch._dynamo.exc import ShortenTraceback as CompilerError

from surefoot.artifacts.job import Job
from surefoot.config.base import Training
from surefoot.errors import Paused, UserError
from surefoot.runner.callbacks import Curves, Rehearsal, watching
from surefoot.runner.checkpoints import Checkpoints
from surefoot.runner.device import make_deterministic
from surefoot.runner.history import DivergedError, Trained
from surefoot.runner.loop import Loop
from surefoot.runner.ranks import Ranks
from surefoot.runner.task import Task


def train(task: Task[Any], settings: Training, job: Job, name: str | None = None) -> Trained:
    """Leaves the result in `task`, on the CPU. Only the first process returns, to publish it."""
    name, callbacks = name or job.name, list(watching.get())
    if job.rehearsal:
        callbacks.append(Rehearsal(job.rehearsal))
    elif job.machine.curves:
        callbacks.append(Curves(job.machine.curves / name / job.key[:16]))
    make_deterministic()
    stable_key = job.provenance.stable_keys.get(name) if job.provenance else None
    checkpoints = Checkpoints(job.resume_folder, name, job.key, stable_key, settings.decay_start)
    ranks = Ranks(task, job, callbacks)
    try:
        loop = Loop(task, settings, job, checkpoints, ranks)
        paused_because = loop.run()
    except DivergedError as error:
        kept = checkpoints.newest()
        raise UserError(
            f"{error} The likely cause is too high a learning_rate ({settings.learning_rate:g}): "
            f"lower it, or raise warmup_steps ({settings.warmup_steps}). "
            + (f"The last sound checkpoint is {kept}." if kept else "No checkpoint came before it.")
        ) from error
    except torch.OutOfMemoryError as error:
        raise UserError(
            f"The device ran out of memory with micro-batches of {task.micro_batch_size} rows. Set "
            "resources.*.memory_gb below what is free on it, and they become smaller."
        ) from error
    except CompilerError as error:
        raise UserError(
            f"torch.compile failed: {error!s:.500}\nIt needs a C compiler and "
            "Python's headers. Set resources.xlnet.compile to false to train without it."
        ) from error
    ranks.disband()
    if ranks.own:
        sys.exit(0)
    if paused_because:
        raise Paused(f"after step {loop.step} of {settings.steps}, as {paused_because}")
    task.cpu()
    if loop.best:
        task.load_state_dict(loop.best)
    return Trained(loop.history, ranks.count, task.keep_lowest)
