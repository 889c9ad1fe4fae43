"""The runner's promises, kept with the real models."""

import errno
import math
import random
import subprocess

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from harness import MotionBranch, TextBranch, losses_of, run_step, step_command
from surefoot.artifacts import Artifact, Job, Machine
from surefoot.artifacts.manifest import StepConfig
from surefoot.config.resolve import ConfigError
from surefoot.errors import UserError
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.checkpoints import Checkpoints
from surefoot.runner.trainable import epoch_rows


class Interruption(Exception):
    pass


@pytest.fixture
def stop_after_each_save(monkeypatch):
    save = Checkpoints.save

    def save_and_stop(self, step, state):
        save(self, step, state)
        raise Interruption

    return lambda: monkeypatch.setattr(Checkpoints, "save", save_and_stop)


class InThrees(Callback):
    def on_train_start(self, loop):
        if loop.trainable.divisible:
            loop.trainable.micro_batch_size = 3


def test_micro_batches_give_the_result_of_the_whole_batch(trainer, tmp_path):
    step, wanted, inputs = trainer(dropout=0)
    whole = Artifact.open(run_step(step, tmp_path / "whole", wanted, **inputs))
    with watched_by(InThrees()):
        accumulated = Artifact.open(run_step(step, tmp_path / "accumulated", wanted, **inputs))
    assert losses_of(accumulated) == pytest.approx(losses_of(whole), rel=1e-4)


def test_a_batch_is_split_to_fit_the_memory_and_one_row_too_many_is_refused(
    text_branch, tmp_path, caplog
):
    whole = text_branch.pretrain(tmp_path / "whole")
    with caplog.at_level("INFO"):
        accumulated = text_branch.pretrain(tmp_path / "accumulated", Machine(memory_gb=0.70045))
    assert "4 rows do not fit at once" in caplog.text
    assert losses_of(accumulated) == pytest.approx(losses_of(whole), rel=1e-5)
    assert accumulated.facts["metrics"]["val_loss"] == pytest.approx(
        whole.facts["metrics"]["val_loss"]
    )
    with pytest.raises(UserError, match=r"Training on 1 row.* takes .*memory_gb"):
        text_branch.pretrain(tmp_path / "none", Machine(memory_gb=0.7002))


@pytest.mark.lengthy
def test_a_stage_on_two_processes_gives_the_losses_of_one(motion_branch, tmp_path):
    one = motion_branch.stage(tmp_path / "one", "stage3", batch_size=3, steps=8)
    wanted, inputs = motion_branch.stage_job("stage3", batch_size=3, steps=8)
    subprocess.run(
        step_command("motion.stage", tmp_path / "two", wanted, "--machine.devices=2", **inputs),
        check=True,
    )
    assert losses_of(Artifact.open(tmp_path / "two")) == pytest.approx(losses_of(one), rel=1e-4)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(
    text_branch, tmp_path, stop_after_each_save, monkeypatch, caplog
):
    straight = text_branch.pretrain(tmp_path / "straight")
    stop_after_each_save()
    for _ in range(2):
        with pytest.raises(Interruption):
            text_branch.pretrain(tmp_path / "resumed")
    monkeypatch.undo()
    max(tmp_path.glob(".resumed.resume/*/step-*")).write_bytes(b"cut")
    assert text_branch.pretrain(tmp_path / "resumed").digest == straight.digest
    assert "is damaged" in caplog.text


def test_other_settings_never_resume_from_a_checkpoint(
    text_branch, tmp_path, stop_after_each_save, monkeypatch
):
    straight = text_branch.pretrain(tmp_path / "straight", seed=1)
    stop_after_each_save()
    with pytest.raises(Interruption):
        text_branch.pretrain(tmp_path / "model", seed=0)
    monkeypatch.undo()
    assert text_branch.pretrain(tmp_path / "model", seed=1).digest == straight.digest


def test_a_model_that_has_learned_nothing_is_flagged(text_branch, tmp_path):
    untrained = text_branch.pretrain(tmp_path / "untrained", steps=0, init="original")
    assert untrained.facts["metrics"]["val_loss"] == pytest.approx(math.log(120), abs=0.1)
    assert "no better than its baseline" in untrained.manifest.notices[0]


def test_the_first_logged_loss_is_that_of_the_first_step(text_branch, tmp_path):
    text_branch.pretrain(
        tmp_path / "model", Machine(curves=tmp_path), steps=7, save_steps=100, init="original"
    )
    curves = EventAccumulator(str(next(tmp_path.glob("text.pretrain/*")))).Reload()
    assert [point.step for point in curves.Scalars("train/loss")] == list(range(1, 8))
    assert curves.Scalars("train/loss")[0].value == pytest.approx(math.log(120), abs=0.1)
    assert [point.step for point in curves.Scalars("validation/val_loss")] == [7]


@pytest.mark.lengthy
def test_bf16_trains_to_about_the_loss_of_fp32(trainer, tmp_path):
    step, wanted, inputs = trainer(dropout=0)
    full = Artifact.open(run_step(step, tmp_path / "full", wanted, **inputs))
    halved = wanted.model_validate_json(
        wanted.model_dump_json().replace('"precision":"auto"', '"precision":"bf16"')
    )
    if step == "motion.evaluator":
        halved.settings["evaluator"]["matching"]["precision"] = "bf16"
    half = Artifact.open(run_step(step, tmp_path / "half", halved, **inputs))
    assert losses_of(half) != losses_of(full)
    assert losses_of(half) == pytest.approx(losses_of(full), rel=0.05)


def test_a_full_disk_while_saving_is_an_os_error_and_loses_no_checkpoint(tmp_path, monkeypatch):
    checkpoints = Checkpoints(Job("model", StepConfig(), tmp_path / "out"), "model")
    checkpoints.save(1, {"step": 1})
    opened = type(tmp_path).open
    monkeypatch.setattr(type(tmp_path), "open", lambda path, mode: opened(path / "/dev/full", mode))
    with pytest.raises(OSError, match="No space left") as failure:
        checkpoints.save(2, {"weights": torch.zeros(100_000)})
    monkeypatch.undo()
    assert failure.value.errno == errno.ENOSPC
    assert checkpoints.load()["step"] == 1


def test_each_epoch_visits_every_sample_in_an_order_of_its_own():
    first, second = np.concatenate([epoch_rows(21, 6, 0, step) for step in range(7)]).reshape(2, 21)
    assert sorted(first) == sorted(second) == list(range(21))
    assert list(first) != list(second)


@pytest.mark.lengthy
def test_every_xlnet_config_that_the_plan_accepts_trains_to_a_finite_loss(stories, tmp_path):
    rng, accepted, refused = random.Random(0), 0, 0

    def some(**choices):
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.6}

    while accepted < 25:
        changes = {
            "records": some(
                batch_size=[1, 2, 3, 4, 6], seq_len=[9, 10, 17, 24, 33],
                reuse_len=[0, 1, 4, 8, 12, 19, 30], num_predict=[0, 1, 2, 3, 8],
                mask_alpha=[1, 6, 50], mask_beta=[1, 2], bi_data=[True, False],
                num_core_per_host=[1, 2, 3], use_eod=[True, False], num_passes=[1, 2],
            ),
            "model": some(
                n_layer=[1, 3], d_model=[2, 7, 12], n_head=[1, 3], d_head=[1, 5], d_inner=[1, 8],
                ff_activation=["gelu", "relu"], untie_r=[True, False], clamp_len=[-1, 0, 1, 5],
            ),
            "train": some(
                steps=[1, 3], warmup_steps=[0, 1, 3], mem_len=[0, 1, 7, 64], perm_size=[1, 2, 4, 5],
                weight_decay=[0, 0.1], clip=[0, 0.1], dropout=[0, 0.5], dropatt=[0, 0.5],
                precision=["fp32", "bf16"], decay_method=["poly", "cos"],
            ),
        }  # fmt: skip
        try:
            branch = TextBranch(
                tmp_path, stories, corpus={"files": [str(stories)], "held_out": 0.025}, **changes
            )
        except ConfigError:
            refused += 1
            continue
        accepted += 1
        model = branch.make_records().pretrain(tmp_path / "model", save_steps=100)
        assert all(map(math.isfinite, losses_of(model))), changes
        assert all(
            weight.isfinite().all()
            for weight in load_file(model.file("model.safetensors")).values()
        )
    assert refused > 5


@pytest.mark.lengthy
def test_every_motion_config_that_the_plan_accepts_trains_to_a_finite_loss(samples, tmp_path):
    rng, accepted, refused = random.Random(0), 0, 0

    def some(**choices):
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.6}

    while accepted < 8:
        batch = {"batch_size": [1, 2, 50], "steps": [0, 2], "precision": ["fp32", "bf16"]}
        tasks = [
            ["motion"],
            ["bare_motion", "frames"],
            ["caption"],
            ["motion", "inbetween", "caption"],
        ]
        changes = {
            "evaluator": some(movement_width=[1, 5], text_width=[1], embedding_width=[1, 3])
            | {
                "matching": some(**batch),
                "movement": some(**batch),
                "word_vectors": some(width=[1, 9]),
            },
            "vae": some(
                width=[3, 4, 6], heads=[1, 3], layers=[1, 2, 5], frames_per_token=[1, 3, 8], **batch
            ),
            "text_model": some(
                width=[4, 6, 12], heads=[1, 3], layers=[1, 2], vocab_size=[80, 9000], **batch
            ),
            "model": some(
                head_width=[1, 7], head_blocks=[1, 2], prediction=["x0", "epsilon"], dropout=[0.5]
            ),
            "stages": {
                "stage1": some(
                    tasks=tasks, text_weight=[0, 1], train_text=[True], guidance=[1, 9], **batch
                )
            },
        }
        try:
            branch = MotionBranch(tmp_path, samples, **changes)
        except ConfigError:
            refused += 1
            continue
        accepted += 1
        assert all(map(math.isfinite, losses_of(branch.stage(tmp_path / "stage", "stage1")))), (
            changes
        )
    assert refused > 2


@pytest.mark.lengthy
def test_a_trainer_starts_without_the_libraries_that_only_lightnings_metrics_need():
    program = (
        "import sys, surefoot.runner.training, surefoot.xlnet.pretraining; print(*sys.modules)"
    )
    loaded = subprocess.check_output(["python", "-c", program], text=True).split()
    assert {"lightning_fabric", "torchmetrics", "transformers", "matplotlib"} & set(loaded) == {
        "lightning_fabric"
    }
