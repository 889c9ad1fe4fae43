"""One bad sample does not end a training, and a loss that has run away does."""

import math
import subprocess

import numpy as np
import pytest
import torch

from surefoot.artifacts import Artifact, Machine
from surefoot.config.sections.motion import VaeShape
from surefoot.disk import read_json
from surefoot.errors import UserError
from surefoot.mocap.samples import Statistics
from surefoot.motion_lm.vae.codec import new_vae
from surefoot.motion_lm.vae.mld import MOST_LOG_VARIANCE, divergence
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.selftest.study import TRAINERS


class Spoiling(Callback):
    """Spoils the loss of some steps, counted from 1, and notes the steps that changed no weight."""

    def __init__(self, steps, spoil):
        self.steps, self.spoil, self.unchanged, self.samples = steps, spoil, set(), []

    def on_train_start(self, loop):
        loss = loop.trainable.loss
        loop.trainable.loss = lambda batch: (
            self.spoil(loss(batch), loop.trainable) if loop.step + 1 in self.steps else loss(batch)
        )

    def on_step_start(self, loop):
        self.before = [weight.clone() for weight in loop.trainable.parameters()]

    def on_step_end(self, loop):
        if all(map(torch.equal, self.before, loop.trainable.parameters())):
            self.unchanged.add(loop.step)
            self.samples += loop.trainable.samples_of(loop.step - 1)


def times(factor):
    return lambda loss, trainable: loss * factor


def infinite_gradient(loss, trainable):
    return loss + (loss - loss.detach()).sqrt()


def spoilt_memory(loss, trainable):
    trainable.recurrent_state.fill_(math.nan)
    return loss + math.inf


@pytest.mark.parametrize(
    ("name", "spoil"),
    [(name, times(math.nan)) for name in TRAINERS]
    + [("VAE", infinite_gradient), ("XLNet", spoilt_memory)],
)
def test_a_lone_step_that_is_not_finite_is_skipped_and_its_samples_are_named(
    name, spoil, study, tmp_path, caplog
):
    step = study.step(name, warmup_steps=0)
    with watched_by(spoiling := Spoiling({2}, spoil)):
        trained = step.run(tmp_path / "out")
    history = read_json(trained.file("history.json"))
    assert spoiling.unchanged == {2}
    assert (history["skipped"], [step for step, _ in history["losses"]]) == ([2], [1, 3, 4])
    notices = " ".join(trained.manifest.notices)
    assert "skipped 1 of 4 steps" in notices
    assert spoiling.samples
    assert all(sample in notices and sample in caplog.text for sample in spoiling.samples)


def test_a_sample_that_spoils_every_step_it_is_in_is_singled_out(study, tmp_path):
    class OneClip(Spoiling):
        def on_train_start(self, loop):
            super().on_train_start(loop)
            self.bad = loop.trainable.samples_of(0)[1]
            self.steps = {n + 1 for n in range(60) if self.bad in loop.trainable.samples_of(n)}

    step = study.step("text model", steps=60, save_steps=60)
    with watched_by(spoiling := OneClip(set(), times(math.nan))):
        (notice,) = step.run(tmp_path / "out").manifest.notices
    count = len(spoiling.steps)
    assert f"{count} of the {count} skipped step(s) hold {spoiling.bad}. " in notice


@pytest.mark.lengthy
def test_ranks_skip_a_step_together_though_one_alone_met_the_fault(study, tmp_path):
    (program := tmp_path / "spoilt.py").write_text("""
import math
import runpy
from surefoot.runner import callbacks

class OnTheSecondRank(callbacks.Callback):
    def on_train_start(self, loop):
        loss = loop.trainable.loss
        if loop.ranks.own == 1:
            loop.trainable.loss = lambda batch: loss(batch) + (math.inf if loop.step == 1 else 0)

with callbacks.watched_by(OnTheSecondRank()):
    runpy.run_module("surefoot.steps", run_name="__main__")
""")
    step = study.step("XLNet", dropout=0)
    python, _, _, *arguments = step.command(tmp_path / "two", Machine(devices=2))
    subprocess.run([python, program, *arguments], check=True)
    with watched_by(Spoiling({2}, times(math.nan))):
        one = read_json(step.run(tmp_path / "one").file("history.json"))
    two = read_json(Artifact.open(tmp_path / "two").file("history.json"))
    assert two["skipped"] == [2]
    assert dict(two["losses"]) == pytest.approx(dict(one["losses"]), rel=1e-5)


def test_a_lone_spike_ends_no_training(study, tmp_path):
    step = study.step("XLNet", steps=12)
    with watched_by(Spoiling({5}, times(1e6))):
        assert read_json(step.run(tmp_path / "out").file("history.json"))["losses"][-1][1] < 10


@pytest.mark.parametrize(
    ("factor", "message"),
    [(math.nan, "not finite at step 11.*hold batch"), (1000, "diverged: .* at step 11")],
)
def test_a_runaway_loss_stops_the_job_and_keeps_the_last_sound_checkpoint(
    study, tmp_path, factor, message
):
    step = study.step("XLNet", steps=20, save_steps=6)
    with (
        watched_by(Spoiling(range(7, 21), times(factor))),
        pytest.raises(
            UserError, match=f"{message}.*learning_rate.*sound checkpoint is .*step-0+6-"
        ),
    ):
        step.run(tmp_path / "model")
    (kept,) = tmp_path.glob(".model.resume/*/*")
    assert all(weight.isfinite().all() for weight in torch.load(kept)["weights"].values())
    assert not (tmp_path / "model").exists()


def test_a_training_with_no_finite_step_gives_no_model(study, tmp_path):
    step = study.step("XLNet")
    with (
        watched_by(Spoiling(range(5), times(math.nan))),
        pytest.raises(UserError, match="not finite in any step"),
    ):
        step.run(tmp_path / "model")


def test_a_jerky_clip_overflows_no_variance_which_its_gradient_still_lowers():
    torch.manual_seed(0)
    vae = new_vae(VaeShape(), Statistics(np.zeros(263), np.ones(263)))
    frames = torch.randn(2, 40, 263)
    frames[1, 20] = 3000
    mean, log_variance = vae.encode(frames, torch.tensor([40, 40]))
    assert log_variance[0].max() < 0
    assert log_variance[1].max() == MOST_LOG_VARIANCE
    place = log_variance == MOST_LOG_VARIANCE
    divergence(mean.detach(), log_variance)[place].sum().backward()
    assert vae.to_latent.bias.grad.isfinite().all()
    assert vae.to_latent.bias.grad.min() == 0 < vae.to_latent.bias.grad.max()


def test_the_training_loss_is_a_mean_over_many_batches(study, tmp_path):
    trained = study.step("XLNet", steps=12).run(tmp_path / "out")
    losses = [loss for _, loss in read_json(trained.file("history.json"))["losses"]]
    assert trained.facts["metrics"]["train_loss"] == pytest.approx(sum(losses[-10:]) / 10)
