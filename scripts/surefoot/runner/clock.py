"""When to save between `save_steps`, and when to stop and leave the rest to another job."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum

import psutil
from torch.nn.modules.module import register_module_forward_pre_hook

from surefoot.artifacts import Job
from surefoot.runner.ranks import Ranks


class Advice(IntEnum):
    """What the trainer should do next. Where ranks differ, the highest value holds."""

    GO_ON = 0
    SAVE = 1
    TIME_IS_UP = 2
    TERMINATED = 3
    REPLACED = 4


REASONS = {
    Advice.TIME_IS_UP: "the job's time limit is near",
    Advice.TERMINATED: "it was asked to end",
    Advice.REPLACED: "a newer job takes over",
}
SAVES_IN_A_JOB = 4  # at least, so that a job that is cut short has still made progress
SLOW_DISK_BYTES_A_SECOND = 50e6
POLL_SECONDS = 0.5  # A GPU's step can be shorter than a look at a file server or at other nodes.


class Interrupted(Exception):
    """Abandons a validation, so that the trainer can save and stop."""

    def __init__(self, advice: Advice) -> None:
        self.advice = advice


class Clock:
    """Decides when checkpoints are written, and so never changes a result."""

    def __init__(self, job: Job, ranks: Ranks, state_bytes: int) -> None:
        self.job, self.ranks, self.deadline = job, ranks, job.machine.deadline or math.inf
        self.last_save = self.last_poll = time.time()
        self.interval = min(
            60 * job.machine.save_minutes, (self.deadline - self.last_save) / SAVES_IN_A_JOB
        )
        self.save_seconds = state_bytes / SLOW_DISK_BYTES_A_SECOND
        self.steps_since_poll, self.steps_between_polls = 0, 1
        self.terminated = False
        self.started_late = self._reason_to_stop(0) is Advice.TIME_IS_UP
        """Whether the job began with no time left. It still takes one step, with its validation, or
        no job would ever finish."""

    @contextmanager
    def catching_sigterm(self) -> Iterator[None]:
        def note(*_: object) -> None:
            self.terminated = True
            for rank in self.ranks.started:  # `kill` reaches only the first.
                with suppress(psutil.NoSuchProcess):
                    rank.terminate()

        before = signal.signal(signal.SIGTERM, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, before)

    def saved(self, seconds: float) -> None:
        self.save_seconds = seconds
        # Were the count kept, it could exceed the steps between saves, and no poll would come.
        self.steps_since_poll, self.steps_between_polls = 0, 1
        self.last_save = self.last_poll = time.time()

    def _reason_to_stop(self, work_seconds: float) -> Advice:
        """Returns any reason to stop, given that `work_seconds` pass before the next chance."""
        if self.terminated:
            return Advice.TERMINATED
        if self.job.successor_mark.exists():
            return Advice.REPLACED
        margin = self.job.machine.stop_early_seconds + 2 * (work_seconds + self.save_seconds)
        return Advice.TIME_IS_UP if time.time() + margin > self.deadline else Advice.GO_ON

    def after_step(self) -> Advice:
        """Returns what to do after this step, which is the same on all ranks."""
        self.steps_since_poll += 1
        if self.steps_since_poll < self.steps_between_polls:
            return Advice.GO_ON
        now = time.time()
        elapsed, self.last_poll = now - self.last_poll, now
        due = Advice.SAVE if now - self.last_save > self.interval else Advice.GO_ON
        steps = int(min(POLL_SECONDS, self.interval) * self.steps_since_poll / max(elapsed, 1e-6))
        # The host runs ahead of a GPU at first, so the count of steps may only double.
        own = self._reason_to_stop(elapsed) or due, min(steps, 2 * self.steps_between_polls)
        advices, counts = zip(*self.ranks.gather(own), strict=True)
        self.steps_since_poll, self.steps_between_polls = 0, max(1, min(counts))
        return Advice(max(advices))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Once there is a reason to stop, the next layer of any model raises `Interrupted`."""
        polled = time.time()

        def poll(*_: object) -> None:
            nonlocal polled
            if (elapsed := time.time() - polled) > POLL_SECONDS or self.terminated:
                polled += elapsed
                advice = self._reason_to_stop(elapsed)
                if advice and not (advice is Advice.TIME_IS_UP and self.started_late):
                    raise Interrupted(advice)

        with register_module_forward_pre_hook(poll):
            yield
