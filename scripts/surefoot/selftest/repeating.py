"""Checks that a device gives the same bytes again, also after SIGTERM, and that ranks agree."""

import gc
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import torch

from surefoot.artifacts import Artifact, Machine
from surefoot.disk import read_json
from surefoot.errors import Paused
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.loop import Loop
from surefoot.selftest.check import Check, Verdict
from surefoot.selftest.speed import timed_xlnet
from surefoot.selftest.study import SCHEDULE, SCORERS, TRAINERS, Step, TinyStudy, pretraining

SIGNALLED_STEP = 2
RANKS_TOLERANCE = {"cpu": 1e-4, "gpu": 5e-3}  # TF32 rounds each rank's products differently.
PATIENCE_SECONDS = 240  # Ranks that cannot reach each other would wait for half an hour.


class _Sigterm(Callback):
    def on_step_start(self, loop: Loop) -> None:
        if loop.step == SIGNALLED_STEP - 1:
            signal.raise_signal(signal.SIGTERM)


def _in_new_process(step: Step, out: Path, machine: Machine) -> Artifact:
    gc.collect()
    torch.cuda.empty_cache()
    command = step.command(out, machine)
    subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE_SECONDS)
    return Artifact.open(out)


def _same_bytes(found: Artifact, wanted: Artifact) -> Verdict:
    sums = found.manifest.checksums
    differing = [name for name, each in wanted.manifest.checksums.items() if sums.get(name) != each]
    if found.facts != wanted.facts:
        differing.append("manifest.json")
    detail = f"{', '.join(differing)} differ" if differing else f"{len(sums)} file(s) are equal"
    return Verdict(not differing, detail)


class Repeating:
    def __init__(self, study: TinyStudy, machine: Machine, devices: int) -> None:
        self.study, self.machine, self.devices = study, machine, devices
        self._step, self._first = cache(self._make_step), cache(self._run)

    def _make_step(self, name: str) -> Step:
        if name == "XLNet" and self.machine.gpu:
            # A GPU splits only large sums among its cores, so a tiny model would always repeat.
            torch.compiler.reset()
            xlnet = timed_xlnet(gpu=True, model={"n_layer": 2}, train=SCHEDULE)
            return pretraining(xlnet, self.study.new_folder())
        return self.study.step(name)

    def _machine_for(self, name: str) -> Machine:
        return replace(self.machine, compile=self.machine.compile and name == "XLNet")

    def _run(self, name: str) -> Artifact:
        return self._step(name).run(self.study.new_folder(), self._machine_for(name))

    def twice(self, name: str) -> Verdict:
        return _same_bytes(self._first(name), self._run(name))

    def resumed(self, name: str) -> Verdict:
        step, out, machine = self._step(name), self.study.new_folder(), self._machine_for(name)
        try:
            with watched_by(_Sigterm()):
                step.run(out, machine)
        except Paused:
            # A new process chooses its kernels anew. Starting one for each trainer would be slow.
            resume = partial(_in_new_process, step) if name == "XLNet" else step.run
            return _same_bytes(resume(out, machine), self._first(name))
        return Verdict(False, "it went on after SIGTERM")

    def two_ranks(self, name: str) -> Verdict:
        step, gpu = self.study.step(name, dropout=0), self.machine.gpu
        machine = Machine(
            devices=2, gpus=(2 if gpu else 0), compile=self._machine_for(name).compile
        )
        runs = (
            step.run(self.study.new_folder(), Machine(gpus=int(gpu))),
            _in_new_process(step, self.study.new_folder(), machine),
        )
        one, two = (torch.tensor(read_json(run.file("history.json"))["losses"]) for run in runs)
        error = float((two / one - 1).abs().max())
        detail = f"the losses of {len(one)} steps differ by {error:.1g} at most"
        return Verdict(error <= RANKS_TOLERANCE["gpu" if gpu else "cpu"], detail, {"error": error})

    def checks(self) -> Iterator[tuple[str, Check]]:
        for name in TRAINERS | SCORERS:
            yield f"{name} gives the same bytes twice", partial(self.twice, name)
        for name in TRAINERS:
            yield f"{name} resumes after SIGTERM to the same bytes", partial(self.resumed, name)
        for name in ("XLNet", "stage") if self.devices > 1 else ():
            yield f"{name} on two ranks agrees with one", partial(self.two_ranks, name)
