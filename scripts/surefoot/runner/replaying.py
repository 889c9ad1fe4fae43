"""Checks a training that is in a pack: its first steps, and then its weights."""

import time
from dataclasses import replace

from surefoot.artifacts import Artifact
from surefoot.artifacts.replays import Replayed, note_replay
from surefoot.disk import read_json
from surefoot.runner.callbacks import Callback
from surefoot.runner.history import History, Trained
from surefoot.runner.loop import Loop
from surefoot.wording.scores import kept_validation

FEWEST_STEPS, MOST_SECONDS = 8, 120


class _Enough(Exception):
    pass


class FirstSteps(Callback):
    """Stops at the curve's first point after a few steps, or earlier if the steps are slow."""

    def on_train_start(self, loop: Loop) -> None:
        self.deadline = time.monotonic() + MOST_SECONDS

    def on_step_end(self, loop: Loop) -> None:
        self.is_late = any(loop.ranks.gather(time.monotonic() > self.deadline))
        if self.is_late:
            loop.read_losses()

    def on_losses_read(self, loop: Loop, mean: float) -> None:
        if self.is_late or loop.step >= min(FEWEST_STEPS, loop.last_step):
            raise _Enough


def replay(loop: Loop, name: str, packed: Artifact) -> Trained | None:
    """Notes the first losses beside the packed ones, and validates the packed weights.

    Returns None if the model cannot take those weights. Later steps then score it.
    """
    own = f"{name}_history.json"
    stored = History(
        **read_json(packed.file(own if own in packed.manifest.files else "history.json"))
    )
    try:
        if loop.last_step:
            loop.run()
    except _Enough:
        curve = dict(stored.losses)
        losses = [(step, curve[step], loss) for step, loss in loop.history.losses if step in curve]
        first = [(1, stored.first_loss, loop.history.first_loss)]
        if loop.ranks.own == 0:
            note_replay(loop.job, name, Replayed(losses=first + losses, hardware=loop.job.hardware))
    if not loop.trainable.load_result(packed):
        return None
    kept, _ = kept_validation(stored.validations, loop.trainable.keep_lowest)
    metrics = loop.validate_as_trained()
    validations = [(step, metrics if step == kept else each) for step, each in stored.validations]
    return Trained(
        replace(stored, validations=validations), loop.ranks.count, loop.trainable.keep_lowest
    )
