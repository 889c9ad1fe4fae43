"""However a trainer is stopped, it ends with the bytes of an undisturbed one."""

import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from harness import PATIENCE, losses_of, run_step, step_command
from surefoot.artifacts import Artifact, Machine
from surefoot.errors import PAUSED, Paused
from surefoot.runner.callbacks import Callback, watched_by

ALWAYS = 1e-9


@pytest.fixture(scope="module")
def processes():
    """Each starts with the libraries loaded, so that kills fall in the work and not the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["surefoot.motion_lm.training.stage_job", "surefoot.finetuning.job", "torch._dynamo"]
    )
    return context


def checkpoints(out):
    return set(out.parent.glob(f".{out.name}.resume/*/step-*"))


def wait_for_a_new_checkpoint(out, is_alive):
    before, deadline = checkpoints(out), time.monotonic() + PATIENCE
    while is_alive() and checkpoints(out) <= before:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_sigkill_at_random_moments_changes_no_byte(trainer, tmp_path, processes):
    step, wanted, inputs = trainer(dropout=0.2, steps=12, save_steps=5)
    straight = Artifact.open(run_step(step, tmp_path / "straight", wanted, **inputs))
    out, rng, kills = tmp_path / "killed", random.Random(0), 0
    while not out.exists():
        arguments = step, out, wanted, Machine(save_minutes=ALWAYS)
        process = processes.Process(target=run_step, args=arguments, kwargs=inputs)
        process.start()
        if kills < 5:
            wait_for_a_new_checkpoint(out, process.is_alive)
            time.sleep(rng.uniform(0, 0.04))
            process.kill()
        process.join(PATIENCE)
        assert process.exitcode in (0, -signal.SIGKILL)
        kills += process.exitcode != 0
    assert kills
    assert Artifact.open(out).manifest.checksums == straight.manifest.checksums


@pytest.mark.lengthy
def test_a_deadline_stops_a_trainer_cleanly_and_changes_no_byte(text_branch, tmp_path):
    # With this many steps, losses are read at every second one.
    train = {"steps": 400, "save_steps": 400, "dropout": 0.1}
    straight = text_branch.pretrain(tmp_path / "straight", **train)
    for step in (1, 2, 3):
        with pytest.raises(
            Paused, match=f"after training step {step} of 400, as the job's time limit"
        ):
            text_branch.pretrain(tmp_path / "paused", Machine(deadline=time.time()), **train)
    assert len(checkpoints(tmp_path / "paused")) == 2
    assert text_branch.pretrain(tmp_path / "paused", **train).digest == straight.digest


@pytest.mark.lengthy
def test_three_ranks_resume_to_the_same_bytes_and_one_to_the_same_losses(
    text_branch, tmp_path, caplog
):
    train = {"steps": 6, "learning_rate": 0.02, "weight_decay": 0.01}
    inputs = {"records": text_branch.records, "index": text_branch.index}
    wanted = text_branch.pretrain_config(**train)

    def on_three_ranks(out, *options):
        command = step_command(
            "text.pretrain", out, wanted, "--machine.devices=3", *options, **inputs
        )
        return subprocess.run(command, check=False, capture_output=True, text=True).stderr

    on_three_ranks(tmp_path / "straight")
    straight = Artifact.open(tmp_path / "straight")
    losses = losses_of(straight)
    assert straight.facts["metrics"]["world_size"] == 3
    for step in (1, 2):  # A deadline that has passed leaves time for one step.
        assert f"paused after training step {step}" in on_three_ranks(
            tmp_path / "three", "--machine.deadline=1"
        )
    shutil.copytree(tmp_path / ".three.resume", tmp_path / ".one.resume")
    assert "resuming after training step 2" in on_three_ranks(tmp_path / "three")
    assert Artifact.open(tmp_path / "three").digest == straight.digest
    with caplog.at_level("INFO"):
        alone = text_branch.pretrain(tmp_path / "one", **train)
    assert "resuming after training step 2" in caplog.text
    assert losses_of(alone) == pytest.approx(losses, rel=1e-5)


@pytest.mark.lengthy
def test_an_orphan_makes_way_for_a_newer_job_which_saves_on_sigterm(text_branch, tmp_path):
    wanted = text_branch.pretrain_config(steps=10**6, save_steps=50)
    inputs = {"records": text_branch.records, "index": text_branch.index}
    command = step_command("text.pretrain", out := tmp_path / "model", wanted, **inputs)
    jobs = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True)]
    try:
        wait_for_a_new_checkpoint(out, lambda: jobs[0].poll() is None)
        jobs.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        assert "as a newer job takes over" in jobs[0].communicate(timeout=PATIENCE)[1]
        handed_over = int(max(checkpoints(out)).name.split("-")[1])
        wait_for_a_new_checkpoint(out, lambda: jobs[1].poll() is None)
        os.kill(jobs[1].pid, signal.SIGTERM)
        said = jobs[1].communicate(timeout=PATIENCE)[1]
    finally:
        for job in jobs:
            job.kill()
    assert f"resuming after training step {handed_over} " in said
    assert f"paused after training step {int(max(checkpoints(out)).name.split('-')[1])} " in said
    assert [job.returncode for job in jobs] == [PAUSED, PAUSED]


@pytest.mark.parametrize("at_step", [3, 6])
def test_sigterm_abandons_a_validation_which_the_next_job_makes_up(trainer, at_step, tmp_path):
    step, wanted, inputs = trainer(dropout=0.2, steps=6, save_steps=3)
    straight = Artifact.open(run_step(step, tmp_path / "straight", wanted, **inputs))
    validated = []

    class SignalInValidation(Callback):
        def on_step_end(self, loop):
            if loop.step == at_step:
                validate = loop.trainable.validate
                loop.trainable.validate = lambda: signal.raise_signal(signal.SIGTERM) or validate()

        def on_validation_end(self, loop, metrics):
            validated.append(loop.step)

    before = signal.getsignal(signal.SIGTERM)
    with (
        watched_by(SignalInValidation()),
        pytest.raises(Paused, match=f"after training step {at_step} "),
    ):
        run_step(step, tmp_path / "paused", wanted, **inputs)
    assert at_step not in validated
    assert signal.getsignal(signal.SIGTERM) == before
    resumed = Artifact.open(run_step(step, tmp_path / "paused", wanted, **inputs))
    assert resumed.manifest.checksums == straight.manifest.checksums


@pytest.mark.lengthy
def test_sigterm_to_the_first_rank_ends_the_validation_of_all(text_branch, tmp_path):
    (program := tmp_path / "endless.py").write_text("""
import runpy
from surefoot.xlnet.pretraining import Pretraining

def endlessly(self, validate=Pretraining.validate):
    print("validating", flush=True)
    while True:
        validate(self)

Pretraining.validate = endlessly
runpy.run_module("surefoot.steps", run_name="__main__")
""")
    inputs = {"records": text_branch.records, "index": text_branch.index}
    wanted, out = text_branch.pretrain_config(), tmp_path / "model"
    _, _, _, *arguments = step_command(
        "text.pretrain", out, wanted, "--machine.devices=2", **inputs
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["python", program, *arguments], **pipes) as job:
        try:
            assert "validating" in job.stdout.readline()
            job.terminate()
            said = job.communicate(timeout=PATIENCE)[1]
        finally:
            job.kill()
    assert job.returncode == PAUSED, said
    assert "paused after training step 3 of 6, as it was asked to end" in said
