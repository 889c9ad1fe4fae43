"""Progress in plain lines, which read the same on a screen and in a log."""

import logging
import time
from pathlib import Path

from surefoot.artifacts.state import State, report_progress

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_STATES = 20, 2


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def progress_in_words(state: State) -> str:
    """Describes a job's progress, or returns "" if the job has not reported any."""
    if state.step is None or state.seconds_left is None:
        return ""
    done = f"{state.step} of {state.steps}"
    done = done if state.loss is None else f"step {done}, loss {state.loss:.4f}"
    return f"{done}, {duration(state.seconds_left)} left"


def peak_memory() -> int:
    """Returns this process's peak memory in bytes. `ru_maxrss` would count its parent's too."""
    status = Path("/proc/self/status").read_bytes()
    return int(status.partition(b"VmHWM:")[2].split()[0]) * 1024


def reset_peak_memory() -> None:
    """Lets `peak_memory` count from now on, where the kernel offers that."""
    if (switch := Path("/proc/self/clear_refs")).exists():
        switch.write_text("5", encoding="ascii")


class Progress:
    def __init__(self, unit: str, total: int, done: int = 0) -> None:
        self.unit, self.total, self.first = unit, total, done
        self.started = self.last_line = self.last_state = time.monotonic()

    def update(self, done: int, detail: str = "", loss: float | None = None) -> None:
        now = time.monotonic()
        if now - self.last_state < SECONDS_BETWEEN_STATES or done <= self.first:
            return
        self.last_state = now
        left = (now - self.started) / (done - self.first) * (self.total - done)
        report_progress(step=done, steps=self.total, loss=loss, seconds_left=left)
        if now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            log.info("%s %d of %d%s, %s left", self.unit, done, self.total, detail, duration(left))
