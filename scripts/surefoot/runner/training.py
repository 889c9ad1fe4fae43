"""Trains a `Trainable` to its last step, from wherever it stopped."""

import sys
from collections import Counter
from typing import Any

import torch

from surefoot.artifacts import Job
from surefoot.artifacts.state import report_progress
from surefoot.config.sections.base import Training
from surefoot.errors import Paused, UserError
from surefoot.internals import compiler_error
from surefoot.runner.callbacks import Curves, Rehearsal, watching
from surefoot.runner.checkpoints import Checkpoints
from surefoot.runner.device import make_deterministic
from surefoot.runner.history import DivergedError, Trained
from surefoot.runner.loop import Loop
from surefoot.runner.ranks import Ranks
from surefoot.runner.replaying import FirstSteps, replay
from surefoot.runner.trainable import Trainable

MOST_NAMED = 32


def _suspects(trainable: Trainable[Any], steps: list[int]) -> str:
    """Names the samples that most of these steps hold."""
    counts = Counter(
        name for step in steps for name in dict.fromkeys(trainable.samples_of(step - 1))
    )
    (_, most), *_ = counts.most_common(1)
    names = [name for name, count in counts.items() if count == most]
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return f"{most} of the {len(steps)} skipped step(s) hold {', '.join(names[:MOST_NAMED])}{more}"


def train(
    trainable: Trainable[Any], settings: Training, job: Job, name: str | None = None
) -> Trained:
    """Trains a model, and leaves it on the CPU. Only the first process returns, to publish it."""
    name, callbacks = name or job.name, list(watching.get())
    epochs, settings = settings.epochs, settings.in_steps(trainable.steps_an_epoch)
    if epochs and (settings.warmup_steps or 0) >= settings.steps:
        raise UserError(
            f"{epochs:g} epoch(s) of {name} come to {settings.steps} step(s), so the rate would "
            f"never reach its peak after warmup_steps ({settings.warmup_steps}). Leave that out."
        )
    if job.rehearsal:
        job.rehearsal.epochs = settings.steps / trainable.steps_an_epoch
        callbacks.append(Rehearsal(job.rehearsal))
    elif job.replays:
        callbacks.append(FirstSteps())
    elif job.machine.curves:
        callbacks.append(Curves(job.machine.curves / name / job.key[:16]))
    make_deterministic()
    checkpoints = Checkpoints(job, name, settings.decay_start)
    ranks = Ranks(trainable, job, callbacks)
    if ranks.device.type == "cuda":
        report_progress(gpu=torch.cuda.get_device_name(ranks.device))
    try:
        loop = Loop(trainable, settings, job, checkpoints, ranks)
        replayed = replay(loop, name, job.replays) if job.replays else None
        paused_because = None if job.replays else loop.run()
    except DivergedError as error:
        kept, skipped = checkpoints.newest(), loop.history.skipped
        raise UserError(
            f"{error} "
            + (f"{_suspects(trainable, skipped)}: look for a fault there. " if skipped else "")
            + f"If the data is sound, the learning_rate ({settings.learning_rate:g}) is too high: "
            f"lower it, or raise warmup_steps ({settings.warmup_steps}). "
            + (f"The last sound checkpoint is {kept}." if kept else "No checkpoint came before it.")
        ) from error
    except torch.OutOfMemoryError as error:
        raise UserError(
            f"The device ran out of memory with micro-batches of {trainable.micro_batch_size} "
            "rows. Set resources.*.memory_gb below what is free on it, and they become smaller."
        ) from error
    except compiler_error() as error:
        raise UserError(
            f"torch.compile failed: {error!s:.500}\nIt needs a C compiler and "
            "Python's headers. Set resources.xlnet.compile to false to train without it."
        ) from error
    ranks.disband()
    if ranks.own or (job.replays and not replayed):
        sys.exit(0)
    if paused_because:
        raise Paused(f"after training step {loop.step} of {settings.steps}, as {paused_because}")
    if skipped := loop.history.skipped:
        job.notice(
            f"{name} skipped {len(skipped)} of {loop.step} steps, whose loss or gradient was not "
            f"finite, first step {skipped[0]}. {_suspects(trainable, skipped)}. Look for a "
            "fault there."
        )
    trainable.cpu()
    if replayed:
        return replayed
    if loop.best:
        trainable.load_state_dict(loop.best)
    return Trained(loop.history, ranks.count, trainable.keep_lowest)
