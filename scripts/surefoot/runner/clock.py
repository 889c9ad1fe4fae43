"""When to save between `save_steps`, and when to stop and leave the rest to another job."""

import signal
import time
from typing import Any

import torch
from torch import distributed

from surefoot.artifacts.job import Job

GO_ON, SAVE, TIME_IS_UP, TERMINATED, REPLACED = range(5)
REASONS = {
    TIME_IS_UP: "the job's time limit is near",
    TERMINATED: "it was asked to end",
    REPLACED: "a newer job takes over",
}
SAVES_IN_A_JOB = 4  # at least, so that a job that is cut short has still made progress
SLOW_DISK_BYTES_A_SECOND = 50e6


class Clock:
    """It decides only when state is written, so it never changes a result."""

    def __init__(self, job: Job, state_bytes: int) -> None:
        self.job, self.deadline = job, job.machine.deadline or float("inf")
        self.last_save = self.last_step = time.time()
        self.interval = min(
            60 * job.machine.save_minutes, (self.deadline - self.last_save) / SAVES_IN_A_JOB
        )
        self.save_seconds = state_bytes / SLOW_DISK_BYTES_A_SECOND
        self.terminated = False
        # On the CPU, so that asking never waits for a GPU.
        self.ranks: Any = (
            distributed.new_group(backend="gloo") if distributed.is_initialized() else None
        )
        # Lightning's own handler starts a collective in the middle of another, and saves nothing.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))

    def saved(self, seconds: float) -> None:
        self.save_seconds = seconds
        self.last_save = self.last_step = time.time()

    def _own_advice(self, validation_seconds: float) -> int:
        now = time.time()
        next_step, self.last_step = now - self.last_step + validation_seconds, now
        if self.terminated:
            return TERMINATED
        if self.job.successor_mark.exists():
            return REPLACED
        margin = self.job.machine.stop_early_seconds + 2 * (next_step + self.save_seconds)
        if now + margin > self.deadline:
            return TIME_IS_UP
        return SAVE if now - self.last_save > self.interval else GO_ON

    def advice(self, validation_seconds: float) -> int:
        """After each step; the same on all ranks. The next step may bring a validation with it."""
        advice = torch.tensor(self._own_advice(validation_seconds))
        if self.ranks is not None:
            distributed.all_reduce(advice, distributed.ReduceOp.MAX, self.ranks)
        return int(advice)
