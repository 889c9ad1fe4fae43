"""Counts how often a training step makes the host wait for the GPU, which then runs dry."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch

from surefoot.artifacts import Machine
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.loop import Loop
from surefoot.selftest.check import Check, Verdict
from surefoot.selftest.pretend_gpu import PretendGpu
from surefoot.selftest.study import TRAINERS, TinyStudy


class _Counting(Callback):
    """Leaves out each training's first step, which sets the optimiser and the libraries up."""

    def __init__(self, pretend: PretendGpu | None) -> None:
        self.pretend, self.by_line, self.steps = pretend, Counter[str](), 0
        self.during_step = ExitStack()

    def on_step_start(self, loop: Loop) -> None:
        if self.pretend:
            self.pretend.synchronisations.clear()
        else:
            self.said = self.during_step.enter_context(warnings.catch_warnings(record=True))
            warnings.filterwarnings("always", "called a synchronizing")
            torch.cuda.set_sync_debug_mode("warn")
            self.during_step.callback(torch.cuda.set_sync_debug_mode, "default")

    def on_step_end(self, loop: Loop) -> None:
        self.during_step.close()
        if loop.step == 1:
            return
        self.steps += 1
        if self.pretend:
            self.by_line.update(self.pretend.synchronisations)
        else:
            waits = (w for w in self.said if str(w.message).startswith("called a synchronizing"))
            self.by_line.update(f"{Path(each.filename).name}:{each.lineno}" for each in waits)

    def on_train_end(self, loop: Loop) -> None:
        self.during_step.close()


def count(study: TinyStudy, name: str, *, gpu: bool) -> Verdict:
    """Counts a trainer's waits. Without a GPU, it runs on a pretend one."""
    step = study.step(name)
    with ExitStack() as stack:
        counting = _Counting(None if gpu else stack.enter_context(PretendGpu()))
        with watched_by(counting):
            step.run(study.new_folder(), Machine(gpus=1))
    each = counting.by_line.total() / counting.steps
    where = f", at {', '.join(counting.by_line)}" if each else ""
    return Verdict(not each, f"{each:g} in a step{where}", {"synchronisations": each})


def checks(study: TinyStudy, machine: Machine) -> Iterator[tuple[str, Check]]:
    for name in TRAINERS:
        title = f"{name}, host synchronisations" + ("" if machine.gpu else " (pretend GPU)")
        yield title, partial(count, study, name, gpu=machine.gpu)
