"""A model that trains on also trains on what it generated before."""

import pickle
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from harness import losses_of, run_step, step_command
from surefoot.artifacts import Artifact, Machine
from surefoot.disk import read_json
from surefoot.errors import Paused, UserError
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.training import stage_job
from surefoot.motion_lm.training.replay import Replay
from surefoot.motion_lm.training.stage import StageTraining
from surefoot.runner.trainable import device_of
from surefoot.selftest.pretend_gpu import DEVICE, PretendGpu

CLIPS = 24


@pytest.fixture
def train_on(motion_branch, stages, tmp_path, monkeypatch):
    monkeypatch.setattr(stage_job, "REPLAYED_CLIPS", CLIPS)

    def train(name, start="stage3", **settings):
        inputs = {"start": stages[start].folder}
        return motion_branch.stage(tmp_path / name, "stage3", inputs=inputs, **settings)

    return train


def test_the_stated_share_of_rows_has_a_generated_caption_with_its_own_motion(
    train_on, monkeypatch
):
    tasks, exchange = [], MotionModel.exchange

    def with_its_caption(model, prompt, answer, slots):
        return replace(exchange(model, prompt, answer, slots), caption=slots["caption"])

    monkeypatch.setattr(StageTraining, "start", lambda self, rows: tasks.append(self))
    train_on("out", steps=1, batch_size=200, tasks=["caption", "motion"], replay_share=0.4)
    monkeypatch.setattr(MotionModel, "exchange", with_its_caption)
    draw, replay = tasks[0]._draw_step(0), tasks[0].replay
    motions = dict(zip(replay.captions, replay.distributions, strict=True))
    assert len(motions) == CLIPS
    rows = zip(draw.exchanges, draw.latents, strict=True)
    replayed = [(motions[each.caption], own) for each, own in rows if each.caption in motions]
    assert 0.3 < len(replayed) / 200 < 0.5
    for distributions, latents in replayed:
        mean, std = tasks[0].model.usage.latent_scale * distributions.swapaxes(0, 1)
        assert (np.abs(latents["motion"] - mean) < 6 * std).all()


def test_replay_repeats_exactly_and_changes_what_is_learnt(train_on):
    first, again, without = (
        train_on(name, replay_share=share).file("model.safetensors").read_bytes()
        for name, share in (("first", 0.5), ("again", 0.5), ("without", 0))
    )
    assert first == again != without


def test_replay_goes_on_after_an_interruption_to_the_same_bytes(train_on):
    straight = train_on("straight", replay_share=0.5)
    with pytest.raises(Paused, match="after training step 1 of 3"):
        train_on("paused", machine=Machine(deadline=time.time()), replay_share=0.5)
    assert train_on("paused", replay_share=0.5).digest == straight.digest


@pytest.mark.slow
def test_two_processes_replay_what_one_does(motion_branch, stages, tmp_path):
    wanted, inputs = motion_branch.stage_job("stage3", replay_share=0.5)
    inputs["start"] = stages["stage3"].folder
    one = run_step("motion.stage", tmp_path / "one", wanted, **inputs)
    two = step_command("motion.stage", tmp_path / "two", wanted, "--machine.devices=2", **inputs)
    subprocess.run(two, check=True)
    expected = losses_of(Artifact.open(one))
    assert losses_of(Artifact.open(tmp_path / "two")) == pytest.approx(expected, rel=1e-4)


def test_a_model_that_cannot_caption_is_refused_for_replay(train_on):
    with pytest.raises(UserError, match="must start from a model that generates and captions"):
        train_on("out", start="stage1", replay_share=0.5)


def test_captions_are_greedy_unless_a_generator_is_given(stages):
    model = MotionModel.of(stages["stage3"])
    clips = list(model.generate(["walks"], [40], np.random.default_rng(0))) * 4
    assert len(set(model.caption(clips))) == 1
    assert len(set(model.caption(clips, np.random.default_rng(0)))) == 4


def test_replay_is_generated_on_the_gpu(train_on, monkeypatch):
    devices, generate = [], Replay.generate

    def watched(model, *rest):
        devices.append(device_of(model.network))
        return generate(model, *rest)

    monkeypatch.setattr(Replay, "generate", watched)
    with PretendGpu():
        train_on("out", machine=Machine(gpus=1), replay_share=0.5)
    assert devices == [DEVICE]


def test_ranks_share_out_a_validation_and_find_the_scores_of_one(train_on, monkeypatch):
    tasks = []
    monkeypatch.setattr(StageTraining, "start", lambda self, rows: tasks.append(self))
    monkeypatch.setattr("surefoot.motion_lm.model.PROMPTS_AT_ONCE", 1)
    alone = train_on("out", steps=1).file("history.json")
    task, parts = tasks[0].eval(), []
    for task.rank, task.ranks in ((0, 2), (1, 2)):
        with torch.no_grad():
            parts.append(pickle.loads(pickle.dumps(task.validate())))
    assert [len(part.motions) for part in parts] == [len(task.validation.captions) / 2] * 2
    assert task.combine_validations(parts) == pytest.approx(read_json(alone)["validations"][0][1])
