"""Progress in plain lines, which read the same on a screen and in a log."""

import logging
import time

from surefoot.artifacts.state import State, report_progress
from surefoot.wording.quantities import duration

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_STATES = 20, 2


def progress_in_words(state: State) -> str:
    """Describes a job's progress, or returns "" if the job has not reported any."""
    if state.step is None or state.seconds_left is None:
        return ""
    done = f"{state.step} of {state.steps}"
    done = done if state.loss is None else f"training step {done}, loss {state.loss:.4f}"
    return f"{done}, {duration(state.seconds_left)} left"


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
