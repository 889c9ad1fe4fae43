"""Compares a device's losses, gradients and scores with those of the CPU's plain fp32 code."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from surefoot.artifacts import Machine
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.loop import Loop
from surefoot.selftest.check import Check, Verdict
from surefoot.selftest.pretend_gpu import PretendGpu
from surefoot.selftest.study import CPU, ROWS, TRAINERS, TinyStudy

TOLERANCES = {"fp32": (1e-4, 2e-3), "tf32": (2e-3, 0.1), "bf16": (1e-2, 0.25)}
"""The largest relative error of the loss, and of any one weight tensor's gradient."""
SCORE_TOLERANCE = 1e-3
NEGLIGIBLE = 0.01  # of the whole gradient. Some tensors' true gradient is zero.
JITTER = 0.05  # Fresh weights attend evenly and have zero biases, which would hide faults.


@dataclass(frozen=True)
class Variant:
    precision: Literal["fp32", "tf32", "bf16"] = "fp32"
    accumulated: bool = False
    compiled: bool = False
    pretend: bool = False

    def __str__(self) -> str:
        words = {
            "compiled": self.compiled,
            "micro-batches": self.accumulated,
            "pretend GPU": self.pretend,
        }
        return ", ".join([self.precision, *(word for word, holds in words.items() if holds)])


class Gradients(NamedTuple):
    loss: float
    by_weight: dict[str, Tensor]


class _Probe(Callback):
    """Takes the second step's gradients, as XLNet's memory is empty in the first."""

    def __init__(self, variant: Variant) -> None:
        self.variant, self.taken = variant, list[Gradients]()

    @torch.no_grad()
    def on_train_start(self, loop: Loop) -> None:
        noise = torch.Generator().manual_seed(0)
        for weight in loop.trainable.parameters():
            weight.add_(torch.randn(weight.shape, generator=noise).to(loop.device), alpha=JITTER)
        for module in loop.trainable.modules():
            if isinstance(module, nn.Dropout):  # Each device has a generator of its own.
                module.p = 0
        if self.variant.accumulated:
            loop.trainable.micro_batch_size = ROWS

    def on_step_start(self, loop: Loop) -> None:
        if self.variant.precision == "fp32":
            torch.set_float32_matmul_precision("highest")
            torch.backends.cudnn.allow_tf32 = False

    def on_backward_end(self, loop: Loop, loss: Tensor) -> None:
        if loop.step == 1:
            weights = loop.trainable.named_parameters()
            gradients = {n: w.grad.cpu().double() for n, w in weights if w.grad is not None}
            self.taken.append(Gradients(float(loss), gradients))


def _errors(found: Gradients, wanted: Gradients) -> tuple[float, float, str]:
    """Returns the relative error of the loss, that of the worst gradient, and its tensor's name."""
    floor = NEGLIGIBLE * torch.stack([g.norm() for g in wanted.by_weight.values()]).norm()
    errors = {
        name: (found.by_weight.get(name, 0) - gradient).norm() / gradient.norm().maximum(floor)
        for name, gradient in wanted.by_weight.items()
    }
    worst = max(errors, key=lambda name: float(errors[name].nan_to_num(torch.inf)))
    return abs(found.loss / wanted.loss - 1), float(errors[worst]), worst


class Agreement:
    def __init__(self, study: TinyStudy, machine: Machine) -> None:
        self.study, self.machine = study, machine
        self._reference = cache(partial(self._gradients, variant=Variant(), machine=CPU))

    def _gradients(
        self, name: str, rows: int, variant: Variant, machine: Machine
    ) -> list[Gradients]:
        """Returns the gradients of each training of the step, at a rate that changes no weight."""
        precision = "bf16" if variant.precision == "bf16" else "fp32"
        train = {"steps": 2, "learning_rate": 1e-12, "batch_size": rows, "precision": precision}
        step, probe = self.study.step(name, dropout=0, **train), _Probe(variant)
        with PretendGpu() if variant.pretend else nullcontext(), watched_by(probe):
            step.run(self.study.new_folder(), machine)
        return probe.taken

    def of_gradients(self, name: str, variant: Variant) -> Verdict:
        # An accumulated batch is twice the size, so that its micro-batches reuse the graphs.
        rows = ROWS * (1 + variant.accumulated)
        machine = Machine(gpus=int(self.machine.gpu or variant.pretend), compile=variant.compiled)
        pairs = zip(
            self._gradients(name, rows, variant, machine), self._reference(name, rows), strict=True
        )
        errors = [_errors(*pair) for pair in pairs]
        for_loss, for_gradient = TOLERANCES[variant.precision]
        faulty = [each for each in errors if not (each[0] <= for_loss and each[1] <= for_gradient)]
        loss, gradient, where = max(faulty or errors, key=lambda each: each[1])
        detail = f"the loss differs by {loss:.1g}, and a gradient by {gradient:.1g} at most"
        if faulty:
            detail += f", that of {where}; {for_loss:g} and {for_gradient:g} are allowed"
        return Verdict(not faulty, detail, {"loss_error": loss, "gradient_error": gradient})

    def of_scores(self) -> Verdict:
        """Compares MM-Dist, which follows every embedding smoothly where ranks could jump."""
        step = self.study.step("scoring")
        wanted = step.run(self.study.new_folder()).facts["rows"]
        with nullcontext() if self.machine.gpu else PretendGpu():
            found = step.run(self.study.new_folder(), Machine(gpus=1)).facts["rows"]
        error = max(
            abs(found[row]["mm_dist"]["mean"] / scores["mm_dist"]["mean"] - 1)
            for row, scores in wanted.items()
        )
        detail = f"MM-Dist differs by {error:.1g} at most, over {len(wanted)} rows"
        return Verdict(error <= SCORE_TOLERANCE, detail, {"error": error})

    def checks(self) -> Iterator[tuple[str, Check]]:
        """Without a GPU, plain fp32 is the reference itself, so the GPU's code takes its place."""
        gpu, compiles = self.machine.gpu, self.machine.compile or not self.machine.gpu
        whole = [Variant(pretend=not gpu), Variant("bf16")]
        whole.append(Variant("tf32") if gpu else Variant("bf16", pretend=True))
        accumulated = [Variant("fp32", accumulated=True), Variant("bf16", accumulated=True)]
        compiled = [
            Variant(each.precision, accumulates, compiled=True)
            for each in accumulated
            for accumulates in (False, True)
        ]
        for name in TRAINERS:
            # The evaluator's loss couples rows, and only pretraining has shapes that never change.
            variants = whole if "evaluator" in name else whole + accumulated
            if compiles and name == "XLNet":
                variants = variants + compiled
            for variant in variants:
                yield (
                    f"{name} agrees with the CPU ({variant})",
                    partial(self.of_gradients, name, variant),
                )
        yield "scoring agrees with the CPU" + ("" if gpu else " (pretend GPU)"), self.of_scores
