"""Fabric callbacks that watch a training: TensorBoard's curves, and a rehearsal's timing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from surefoot.artifacts.job import Forecast
from surefoot.artifacts.resuming import KEPT
from surefoot.runner.device import synchronise
from surefoot.runner.loop import Loop
from surefoot.runner.schedule import learning_rate

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

REHEARSED_SECONDS = 4.0
UNTIMED_STEPS = 2  # The first steps allocate, compile, and choose kernels.


class Callback:
    def on_train_start(self, loop: Loop) -> None:
        """Called once the model is on its device, and its micro-batches are sized."""

    def on_step_start(self, loop: Loop) -> None:
        """Called once the step's batch is loaded, and still on the host."""

    def on_backward_end(self, loop: Loop, loss: torch.Tensor) -> None:
        """Called before the summed gradients are clipped. `loss` is this rank's share."""

    def on_step_end(self, loop: Loop) -> None:
        """Called once the weights are updated, and `loop.step` counts this step."""

    def on_losses_read(self, loop: Loop, mean: float) -> None:
        """Called with the mean loss over the steps since the last call."""

    def on_validation_end(self, loop: Loop, metrics: dict[str, float]) -> None:
        """Called with the validation metrics of all ranks together."""

    def on_train_end(self, loop: Loop) -> None:
        """Called once the training has finished, paused or failed."""


watching: ContextVar[tuple[Callback, ...]] = ContextVar("watching", default=())


@contextmanager
def watched_by(*callbacks: Callback) -> Iterator[None]:
    """Adds callbacks to every training within, so that a check or a benchmark runs real steps."""
    token = watching.set((*watching.get(), *callbacks))
    try:
        yield
    finally:
        watching.reset(token)


class Curves(Callback):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writer: SummaryWriter | None = None

    def on_train_start(self, loop: Loop) -> None:
        if loop.ranks.own == 0:
            from torch.utils.tensorboard import SummaryWriter  # A self-test runs without it.

            self.writer = SummaryWriter(self.folder, purge_step=loop.step + 1)

    def _add(self, section: str, values: dict[str, float], step: int) -> None:
        for name, value in values.items():
            if self.writer:
                self.writer.add_scalar(f"{section}/{name}", value, step)

    def on_losses_read(self, loop: Loop, mean: float) -> None:
        rate = learning_rate(loop.settings, loop.step - 1)
        self._add("train", {"loss": mean, "rate": rate}, loop.step)

    def on_validation_end(self, loop: Loop, metrics: dict[str, float]) -> None:
        self._add("validation", metrics, loop.step)

    def on_train_end(self, loop: Loop) -> None:
        if self.writer:
            self.writer.close()


class Rehearsal(Callback):
    """Ends the training after a few steps, and forecasts what the rest would take."""

    def __init__(self, forecast: Forecast) -> None:
        self.forecast, self.step_ends = forecast, list[float]()

    def on_train_start(self, loop: Loop) -> None:
        loop.last_step = min(loop.last_step, UNTIMED_STEPS + 1 + loop.settings.steps // 50)
        if loop.device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()

    def on_step_end(self, loop: Loop) -> None:
        synchronise(loop.device)
        self.step_ends.append(time.monotonic())
        timed = self.step_ends[UNTIMED_STEPS - 1 :]
        if len(timed) > 1 and timed[-1] - timed[0] > REHEARSED_SECONDS:
            loop.last_step = loop.step

    def on_train_end(self, loop: Loop) -> None:
        settings, forecast, ends = loop.settings, self.forecast, self.step_ends[UNTIMED_STEPS - 1 :]
        step_seconds = float(np.diff(ends).mean()) if len(ends) > 1 else 0.0
        saves = max(1, -(-settings.steps // settings.save_steps))
        each_save = loop.validation_seconds / loop.trainable.validation_share + loop.save_seconds
        forecast.more_seconds += (settings.steps - loop.step) * step_seconds
        forecast.more_seconds += saves * each_save - loop.validation_seconds - loop.save_seconds
        if saved := loop.checkpoints.newest():
            forecast.resume_bytes += (KEPT + 1) * saved.stat().st_size
        if loop.device.type == "cuda":
            forecast.gpu_bytes = max(forecast.gpu_bytes, torch.cuda.max_memory_reserved())
