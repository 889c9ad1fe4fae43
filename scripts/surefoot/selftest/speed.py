"""Times XLNet's real training step, beside the device's rate in large matrix products."""

import gc
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
import torch

from surefoot.artifacts import Machine
from surefoot.config.dotted import merged
from surefoot.config.resolve import presets_for
from surefoot.config.sections.xlnet import XlnetSettings
from surefoot.hardware import peak_memory, reset_peak_memory
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.device import device_for, synchronise, tf32_on
from surefoot.runner.linear import linear
from surefoot.runner.loop import Loop
from surefoot.selftest.check import Check, Verdict
from surefoot.selftest.study import pretraining
from surefoot.wording.quantities import size

UNTIMED_STEPS, TIMED_STEPS = 3, 8
LEAST_SHARE = 0.05  # Below this, the step waits for something other than the device.
LEAST_TOKENS_A_SECOND = 100  # Below this, even the preset `small` would train for half a day.


def timed_xlnet(*, gpu: bool, **changes: Any) -> XlnetSettings:
    """Returns the preset `base` for a GPU, and `small` for a CPU, as a study trains them."""
    written = merged({"preset": "base" if gpu else "small"}, changes)
    return XlnetSettings(**merged(presets_for({"xlnet": written})["xlnet"], written))


def matrix_rate(device: torch.device, precision: str) -> float:
    """Measures the most operations a second in large matrix products."""
    width = 8192 if device.type == "cuda" else 2048
    kind = {"fp32": torch.float32, "bf16": torch.bfloat16}[precision]
    matrix, times = torch.randn(width, width, device=device, dtype=kind), list[float]()
    with tf32_on(device):
        while len(times) < 3 or sum(times) < 2:
            synchronise(device)
            started = time.perf_counter()
            linear(matrix, matrix)
            synchronise(device)
            times.append(time.perf_counter() - started)
    return 2 * width**3 / min(times)


def needed_operations(settings: XlnetSettings) -> float:
    """Counts the operations in the products that one step needs, forward and backward."""
    model, records, remembered = settings.model, settings.records, settings.train.mem_len
    width, length, targets = model.d_model, records.seq_len, settings.training_targets
    queries = (model.n_layer - 1) * length + model.n_layer * targets
    mean_keys = remembered + (records.reuse_len + length) / 2
    by_query = 2 * width**2 + 2 * width * model.d_inner + 3 * width * mean_keys
    row = 3 * queries * by_query + model.n_layer * (3 * length + 2 * remembered) * 2 * width**2
    row += 3 * targets * width * settings.tokenizer.vocab_size
    positions = 2 * model.n_layer * (remembered + 2 * length) * width**2
    return 2 * (records.batch_size * row + positions)


class Timed(Exception):
    """Ends a training once its steps are measured."""


class Stopwatch(Callback):
    """Times steps. It waits for the device only at its start and end, so steps overlap as usual."""

    def __init__(self, steps: int = TIMED_STEPS) -> None:
        self.steps, self.waited = steps, 0.0

    def on_step_start(self, loop: Loop) -> None:
        if loop.step >= UNTIMED_STEPS:
            self.waited += time.perf_counter() - self.step_ended

    def on_step_end(self, loop: Loop) -> None:
        if loop.step == UNTIMED_STEPS:
            synchronise(loop.device)
            self.started = time.perf_counter()
        elif loop.step == UNTIMED_STEPS + self.steps:
            synchronise(loop.device)
            seconds = time.perf_counter() - self.started
            self.step_seconds, self.share_waited = seconds / self.steps, self.waited / seconds
            self.planned_bytes = loop.memory.of(loop.trainable.micro_batch_size)
            self.precision = loop.settings.precision
            raise Timed
        self.step_ended = time.perf_counter()


class Speed:
    def __init__(self, folder: Path, machine: Machine) -> None:
        self.folder, self.machine = folder, machine
        # With this many steps, the losses are read back as seldom as in a real run.
        self.xlnet = timed_xlnet(gpu=machine.gpu, train={"steps": 500_000})

    @cached_property
    def measured(self) -> tuple[Stopwatch, int]:
        """Times a training, and returns its stopwatch with its peak memory in bytes."""
        step, stopwatch = pretraining(self.xlnet, self.folder / "records"), Stopwatch()
        gc.collect()
        reset_peak_memory()
        before = psutil.Process().memory_info().rss
        if self.machine.gpu:
            torch.compiler.reset()
            torch.cuda.reset_peak_memory_stats()
        with suppress(Timed), watched_by(stopwatch):
            step.run(self.folder / "model", self.machine)
        peak = torch.cuda.max_memory_allocated() if self.machine.gpu else peak_memory() - before
        return stopwatch, peak

    def tokens(self) -> Verdict:
        records, seconds = self.xlnet.records, self.measured[0].step_seconds
        rate = records.batch_size * records.seq_len / seconds
        detail = f"{rate:,.0f}, in steps of {records.batch_size} rows and {seconds:.3f} s"
        detail += f", in {self.measured[0].precision}"
        figures = {"tokens_a_second": rate, "step_seconds": seconds}
        return Verdict(rate >= LEAST_TOKENS_A_SECOND, detail, figures)

    def memory(self) -> Verdict:
        stopwatch, peak = self.measured
        planned = stopwatch.planned_bytes
        detail = f"{size(peak)}, where the micro-batches were sized for {size(planned)}"
        return Verdict(peak <= planned, detail, {"peak_bytes": peak, "planned_bytes": planned})

    def share(self) -> Verdict:
        achieved = needed_operations(self.xlnet) / self.measured[0].step_seconds
        rate = matrix_rate(device_for(self.machine), self.measured[0].precision)
        detail = f"{achieved / rate:.0%} of {rate / 1e9:,.0f} GFLOP/s"
        figures = {"share": achieved / rate, "matrix_flops": rate}
        return Verdict(achieved / rate >= LEAST_SHARE, detail, figures)

    def checks(self) -> Iterator[tuple[str, Check]]:
        name = f"XLNet {'base' if self.machine.gpu else 'small'}"
        yield f"{name}, tokens a second", self.tokens
        yield f"{name}, peak memory", self.memory
        yield f"{name}, share of the matrix rate", self.share
