"""What a GPU needs, held on a pretend one."""

import os
import signal
import subprocess
import sys

import pytest
import torch
from torch._dynamo.utils import counters

from harness import PATIENCE
from surefoot.artifacts import Artifact, Machine
from surefoot.errors import PAUSED, UserError
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.model import MOST_CAPTION_TOKENS, MotionModel
from surefoot.runner import loading
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.selftest import synchronisations
from surefoot.selftest.pretend_gpu import DEVICE, PretendGpu
from surefoot.selftest.study import SCORERS, TRAINERS
from surefoot.xlnet.pretraining import Pretraining

GPU = Machine(gpus=1)


@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainer_mixes_no_devices_and_its_step_never_waits_for_the_gpu(name, study):
    check = synchronisations.count(study, name, gpu=False)
    assert check.ok, check


@pytest.mark.parametrize("name", SCORERS)
def test_a_scorer_computes_on_the_gpu_and_mixes_no_devices(name, study, tmp_path):
    step = study.step(name)
    with PretendGpu() as gpu:
        step.run(tmp_path / "out", GPU)
    assert any(line.startswith(("codec.py", "text_encoder.py")) for line in gpu.synchronisations)


def test_captions_are_the_cpus_and_wait_for_the_gpu_once_in_eight_tokens(stages, samples):
    model, data = MotionModel.of(stages["stage3"]), MotionData(Artifact.open(samples))
    clips = list(map(data.clip, data.splits["val"]))
    on_cpu = model.caption(clips)
    with PretendGpu() as gpu:
        for network in (model.network, model.codec.vae):
            network.to(DEVICE)
        assert model.caption(clips) == on_cpu
    waits = sum(n for line, n in gpu.synchronisations.items() if line.startswith("model.py"))
    assert 0 < waits <= MOST_CAPTION_TOKENS // 8


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda loss: loss + torch.zeros(1), "on the GPU and on the host"),
        (lambda loss: loss + loss.detach().numpy(), "cannot become a NumPy array"),
        (lambda loss: loss + torch.zeros(3)[loss.long()[None] * 0], "indexed by one on the GPU"),
    ],
)
def test_mixed_devices_fail_without_a_gpu(fault, message, study, tmp_path, monkeypatch):
    loss = Pretraining.loss
    monkeypatch.setattr(Pretraining, "loss", lambda *given: fault(loss(*given)))
    with pytest.raises((RuntimeError, TypeError), match=message), PretendGpu():
        study.step("XLNet").run(tmp_path / "out", GPU)


@pytest.mark.parametrize(
    "wait",
    [
        lambda loss: loss.item(),
        lambda loss: bool(loss > 0),
        lambda loss: loss.cpu(),
        lambda loss: loss[None][loss[None] > 0],
        lambda loss: loss[None][torch.zeros(1, dtype=torch.long)],
        lambda loss: torch.zeros(1).to(loss.device),
        lambda loss: torch.tensor([1], device=loss.device),
    ],
)
def test_a_new_synchronisation_is_found_with_its_line(wait, study, monkeypatch):
    loss = Pretraining.loss

    def waiting(*given):
        wait(result := loss(*given))
        return result

    monkeypatch.setattr(Pretraining, "loss", waiting)
    check = synchronisations.count(study, "XLNet", gpu=False)
    assert not check.ok
    assert f"1 in a step, at test_gpu.py:{wait.__code__.co_firstlineno}" in check.detail


def test_a_gpu_trains_in_tf32_and_validates_in_fp32(study, tmp_path):
    seen = set()

    class Flags(Callback):
        def on_backward_end(self, loop, loss):
            self.note("step")

        def on_validation_end(self, loop, metrics):
            self.note("validation")

        def note(self, when):
            seen.add((when, torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32))

    with watched_by(Flags()):
        with PretendGpu():
            study.step("XLNet").run(tmp_path / "gpu", GPU)
        assert seen == {("step", "high", True), ("validation", "highest", False)}
        seen.clear()
        study.step("XLNet").run(tmp_path / "cpu")
        assert seen == {("step", "highest", False), ("validation", "highest", False)}


def test_with_no_step_a_model_is_validated_on_the_gpu_in_micro_batches(
    study, tmp_path, monkeypatch
):
    advance, seen = Pretraining._advance, []

    def noting(self, batch, memory):
        if not self.training:
            seen.append((batch.inputs.ids.device, len(batch.inputs.ids)))
        return advance(self, batch, memory)

    monkeypatch.setattr(Pretraining, "_advance", noting)
    step = study.step("XLNet", steps=0, warmup_steps=0, batch_size=8)
    with PretendGpu():
        step.run(tmp_path / "out", Machine(gpus=1, memory_gb=0.705))
    assert {device for device, _ in seen} == {DEVICE}
    assert max(rows for _, rows in seen) < 8


@pytest.mark.parametrize("name", ["XLNet", "stage"])
def test_loader_workers_change_no_byte(name, study, tmp_path, monkeypatch):
    alone = study.step(name).run(tmp_path / "alone")
    monkeypatch.setattr(loading, "workers_for", lambda device: 3)
    assert study.step(name).run(tmp_path / "helped").digest == alone.digest


def test_a_gpu_gets_a_loader_worker_for_each_further_core(monkeypatch):
    for threads, workers in ((1, 1), (4, 3), (64, 8)):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        assert loading.workers_for(torch.device("cuda", 0)) == workers
    assert loading.workers_for(torch.device("cpu")) == 0


def test_a_fault_in_the_data_reads_the_same_from_a_worker(study, tmp_path, monkeypatch):
    step = study.step("XLNet")
    path = step.inputs["records"] / "tfrecords/train"
    sound = path.read_bytes()
    path.write_bytes(sound[: len(sound) // 4])
    monkeypatch.setattr(loading, "workers_for", lambda device: 2)
    with pytest.raises(UserError, match=r"^\S+train, batch \d, has changed since it was verified"):
        step.run(tmp_path / "out")


@pytest.mark.lengthy
def test_sigterm_to_all_of_a_jobs_processes_saves_though_it_has_workers(study, tmp_path):
    step = study.step("XLNet", steps=10**6, save_steps=10**6)
    program = """
import runpy
from surefoot.runner import callbacks, loading

class Told(callbacks.Callback):
    def on_step_end(self, loop):
        if loop.step == 3:
            print("training", flush=True)

loading.workers_for = lambda device: 2
with callbacks.watched_by(Told()):
    runpy.run_module("surefoot.steps", run_name="__main__")
"""
    command = [sys.executable, "-c", program, *step.command(tmp_path / "out", Machine())[3:]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as job:
        assert job.stdout.readline() == "training\n"
        os.killpg(job.pid, signal.SIGTERM)
        said = job.communicate(timeout=PATIENCE)[1]
    assert job.returncode == PAUSED, said
    (saved,) = tmp_path.rglob("step-*")
    assert f"paused after training step {int(saved.name.split('-')[1])} " in said


def test_a_gpu_that_cannot_compute_gives_advice_and_no_traceback(study, tmp_path, monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution\nSearch for...")

    steps = [study.step(name) for name in ("XLNet", "latents")]
    monkeypatch.setattr(torch, "ones", too_old)
    for step in steps:
        with pytest.raises(UserError, match=r"(?s)no kernel image.*doctor.*resources.\*.image"):
            step.run(tmp_path / "out", GPU)


@pytest.mark.lengthy
def test_a_compiled_training_makes_four_graphs_at_most_and_the_same_losses(study, tmp_path):
    class Uneven(Callback):
        def on_train_start(self, loop):
            loop.trainable.micro_batch_size = 3

    step = study.step("XLNet", dropout=0, batch_size=8)
    torch.compiler.reset()
    counters.clear()
    with watched_by(Uneven()):
        compiled, eager = (
            step.run(tmp_path / str(on), Machine(compile=on)) for on in (True, False)
        )
    # Two sizes of micro-batch, by two shapes of layer; PyTorch gives up after eight.
    assert counters["stats"]["unique_graphs"] == 4
    assert not counters["graph_break"]
    assert _losses(compiled) == pytest.approx(_losses(eager), rel=1e-5)


def _losses(model: Artifact):
    return [model.facts["metrics"][name] for name in ("train_loss", "val_loss")]
