"""A job records what it does, and how it ended, as data."""

import subprocess
from contextlib import suppress

import pytest

from harness import step_command
from surefoot.artifacts import progress
from surefoot.artifacts.manifest import StepConfig
from surefoot.artifacts.state import read_state, recorded, state_file_of
from surefoot.errors import Paused, UserError


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (Paused("after training step 2"), "paused", "after training step 2"),
        (UserError("No room."), "failed", "No room."),
        (KeyError("bug"), "failed", "KeyError: 'bug'"),
        (KeyboardInterrupt(), "interrupted", ""),
    ],
)
def test_an_early_end_is_recorded_with_its_cause_and_still_raised(tmp_path, error, status, message):
    with pytest.raises(type(error)), recorded(tmp_path / "model", "pretrain"):
        raise error
    state = read_state(tmp_path / "model")
    assert (state.status, state.message.rpartition("\n")[2]) == (status, message)


def test_a_running_job_shows_its_step_and_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_STATES", 0)
    with recorded(tmp_path / "model", "pretrain"):
        progress.Progress("step", 10).update(4, loss=2.5)
        state = read_state(tmp_path / "model")
    assert (state.status, state.step, state.steps, state.loss) == ("running", 4, 10, 2.5)


def test_the_rank_that_fails_first_gives_the_cause(tmp_path):
    with suppress(OSError), recorded(tmp_path / "model", "pretrain"):
        with suppress(SystemExit), recorded(tmp_path / "model", "pretrain", is_first_rank=False):
            raise SystemExit(0)
        assert read_state(tmp_path / "model").status == "running"
        with suppress(UserError), recorded(tmp_path / "model", "pretrain", is_first_rank=False):
            raise UserError("No room.")
        raise OSError("Connection closed by peer")
    assert read_state(tmp_path / "model").message == "No room."


def test_a_steps_command_replaces_a_damaged_state_by_its_own(tmp_path):
    state_file_of(out := tmp_path / "text").write_text("{")
    assert read_state(out) is None
    subprocess.run(step_command("text.demo_text", out, StepConfig()), check=True)
    assert read_state(out).status == "done"
    assert read_state(out).peak_memory > 0
