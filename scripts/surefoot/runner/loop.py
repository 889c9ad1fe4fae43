"""The loop that steps, validates and saves any `Trainable`."""

import logging
import time
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from surefoot.artifacts import Job
from surefoot.artifacts.progress import Progress
from surefoot.config.sections.base import Training
from surefoot.runner.checkpoints import Checkpoints
from surefoot.runner.clock import REASONS, Advice, Clock, Interrupted
from surefoot.runner.device import tf32_on
from surefoot.runner.history import DivergedError, History
from surefoot.runner.loading import batches
from surefoot.runner.memory import fit_micro_batch
from surefoot.runner.precision import fastest_precision
from surefoot.runner.ranks import Ranks
from surefoot.runner.schedule import learning_rate
from surefoot.runner.trainable import Trainable, on_device, split

log = logging.getLogger(__name__)
CURVE_POINTS = 200
MOST_STEPS_UNWATCHED = 50


def reseed(*keys: int) -> None:
    """Seeds the CPU and the GPUs in use.

    For each unused kind of device, `torch.manual_seed` would format a stack trace in every step.
    """
    seed = int(np.random.SeedSequence(keys).generate_state(1, np.uint64)[0])
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


class Loop:
    """The training loop. It reseeds from the step, so a checkpoint needs no generator's state."""

    def __init__(
        self,
        trainable: Trainable[Any],
        settings: Training,
        job: Job,
        checkpoints: Checkpoints,
        ranks: Ranks,
    ) -> None:
        """Puts the model on its device, in the state of the newest checkpoint."""
        self.trainable = trainable
        self.settings = settings
        self.job = job
        self.checkpoints = checkpoints
        self.ranks, self.fabric, self.device = ranks, ranks.fabric, ranks.device
        self.step, self.last_step, self.history = 0, settings.steps, History()
        self.best: dict[str, Tensor] | None = None
        self.unread_losses: list[Tensor] = []
        self.save_seconds = self.validation_seconds = 0.0

        machine = job.machine
        # A rehearsal has one process, which takes the largest share.
        shares = split(
            range(trainable.batch_size),
            machine.devices * machine.nodes if trainable.divisible else 1,
        )
        trainable.to(self.device).start(shares[-1 if job.rehearsal else ranks.own])
        trainable.rank, trainable.ranks = ranks.own, ranks.count
        state = checkpoints.load()
        job.precision = self._precision(state)
        self.settings = settings = settings.model_copy(update={"precision": job.precision})
        with self._autocast():
            self.memory = fit_micro_batch(
                trainable, machine, ranks.on_this_node, updates=settings.steps > 0
            )
        if (count := len(trainable.micro_batches())) > 1:
            log.info(
                "%d rows do not fit at once: %d micro-batches a step", len(trainable.rows), count
            )
        self.optimiser = trainable.optimiser(settings)
        if trainable.divisible:
            job.micro_batch_size = trainable.micro_batch_size
        if state:
            self._restore(state)
            job.has_resumed = True
        if (steps := ranks.gather(self.step)) != [self.step] * ranks.count:
            raise RuntimeError(
                f"The ranks would go on after steps {steps}. Do all nodes see the same files?"
            )
        self.clock = Clock(job, ranks, 3 * sum(weight.nbytes for weight in trainable.parameters()))

    def _precision(self, saved: dict[str, Any] | None) -> str:
        """Under `auto`, a training keeps the precision that it began with, on any device."""
        if self.settings.precision != "auto":
            return self.settings.precision
        may_halve = self.trainable.suits_bf16 and self.settings.steps
        chosen = fastest_precision(self.trainable, self.device) if may_halve else "fp32"
        chosen = saved.get("precision", "fp32") if saved else self.job.machine.precision or chosen
        return str(self.ranks.gather(chosen)[0])

    def _restore(self, state: dict[str, Any]) -> None:
        trainable = self.trainable
        self.step = state["step"]
        self.best = state["best"]
        self.history = History(**state["history"])
        trainable.load_state_dict(state["weights"])
        self.optimiser.load_state_dict(state["optimiser"])
        if trainable.recurrent_state is not None:
            trainable.recurrent_state.copy_(
                state["carried"][trainable.rows.start : trainable.rows.stop]
            )
        # They are sums over all ranks, so only the first takes them back.
        self.unread_losses = list(state["unread"].to(self.device) * (self.ranks.own == 0))
        log.info("resuming after training step %d of %d", self.step, self.settings.steps)

    def run(self) -> str | None:
        """Trains to the last step, or else saves and returns the reason for stopping early."""
        try:
            self.fabric.call("on_train_start", self)
            with nullcontext() if self.job.rehearsal else self.clock.catching_sigterm():
                advice = self._train()
        finally:
            self.fabric.call("on_train_end", self)
        return REASONS.get(advice)

    def _train(self) -> Advice:
        validated = [step for step, _ in self.history.validations[-1:]] == [self.step]
        if self._is_validation_step() and not validated:  # It was interrupted, or nothing trains.
            if advice := self._validate():
                return advice
            if self.step:
                self._save()
        if self.step < self.last_step:
            model = self.fabric.setup_module(self.trainable, move_to_device=False)
            self.progress = Progress("step", self.settings.steps, self.step)
            for batch in batches(self.trainable, range(self.step, self.last_step), self.device):
                with tf32_on(self.device):
                    self._update(model, batch)
                if (advice := self._after_update()) in REASONS:
                    return advice
                if self.step == self.last_step:
                    break
        return Advice.TERMINATED if any(self.ranks.gather(self.clock.terminated)) else Advice.GO_ON

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.settings.precision == "bf16")

    def _update(self, model: Any, micro_batches: list[Any]) -> None:
        self.fabric.call("on_step_start", self)
        reseed(self.job.seed, self.step, self.ranks.own)
        total = torch.zeros((), device=self.device)
        for batch in micro_batches:
            with self.fabric.no_backward_sync(model, enabled=batch is not micro_batches[-1]):
                with self._autocast():
                    loss = model(on_device(batch, self.device))
                # DDP averages the ranks' gradients, and we want their sum. A loss that is not
                # finite makes the factor NaN, so that all ranks learn of it through the gradients.
                self.fabric.backward(loss * (self.ranks.count + 0 * loss.detach()))
            total += loss.detach()
        self.fabric.call("on_backward_end", self, total)
        is_finite = self._apply_gradients()
        self.unread_losses.append(total.where(is_finite, torch.nan))
        self.step += 1
        self.fabric.call("on_step_end", self)

    def _apply_gradients(self) -> Tensor:
        """Updates the weights if the gradients are finite. Returns that flag, still on the GPU."""
        norms = []
        for weights in self.trainable.clipped_together():
            gradients = [weight.grad for weight in weights if weight.grad is not None]
            norms.append(get_total_norm(gradients, foreach=True))
            if self.settings.clip:
                clip_grads_with_norm_(weights, self.settings.clip, norms[-1], foreach=True)
        is_finite = torch.stack(norms).isfinite().all()
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(self.settings, self.step) * group.get("rate_factor", 1)
        # Through this attribute, PyTorch's gradient scaler has a fused optimiser skip its step.
        self.optimiser.found_inf = (~is_finite).float()  # type: ignore[attr-defined]
        self.optimiser.step()
        self.optimiser.zero_grad()
        if self.trainable.recurrent_state is not None:  # It would spoil the steps that follow.
            self.trainable.recurrent_state.nan_to_num_(0, 0, 0)
        return is_finite

    def _is_validation_step(self) -> bool:
        regular = self.step > 0 and self.step % self.settings.save_steps == 0
        return self.step == self.last_step or (regular and not self.job.rehearsal)

    def _after_update(self) -> Advice:
        validates = self._is_validation_step()
        # Reading a loss waits for the GPU, so it happens only now and then.
        # A curve that can be continued must not depend on the number of steps.
        length = self.step if self.settings.decay_method == "wsd" else self.settings.steps
        every = min(MOST_STEPS_UNWATCHED, max(1, length // CURVE_POINTS))
        if validates or self.step % every == 0:
            self.read_losses()
        advice = Advice.GO_ON
        if self.step < self.last_step and not self.job.rehearsal:
            advice = self.clock.after_step()
        if validates or advice or self.step == self.checkpoints.decay_start:
            self._check_weights()
            if validates and advice not in REASONS:
                advice = self._validate()
            self._save()
        return advice

    def _unread_by_all_ranks(self) -> Tensor:
        own = torch.stack(self.unread_losses).cpu() if self.unread_losses else torch.zeros(0)
        # One sum for each step, whose order must not depend on how many steps there are.
        return sum(self.ranks.gather(own), torch.zeros(len(own)))

    def read_losses(self) -> None:
        known = len(self.history.skipped)
        mean = self.history.add(self.step, self._unread_by_all_ranks().tolist())
        self.unread_losses.clear()
        for step in self.history.skipped[known:]:
            samples = ", ".join(self.trainable.samples_of(step - 1))
            log.warning("step %d is skipped, as it is not finite. It holds %s", step, samples)
        if mean is not None:
            self.progress.update(self.step, f", loss {mean:.4f}", mean)
            self.fabric.call("on_losses_read", self, mean)
        elif self.step == self.last_step and not self.history.losses:
            raise DivergedError("The loss or its gradient is not finite in any step.")

    def _check_weights(self) -> None:
        if not torch.stack([w.isfinite().all() for w in self.trainable.trained_parameters()]).all():
            raise DivergedError(f"The weights are not finite after training step {self.step}.")

    def _validate(self) -> Advice:
        """Validates, or returns why it was abandoned. The next job then begins with it."""
        started, trainable, own = time.monotonic(), self.trainable, dict[str, float]()
        advice = Advice.GO_ON
        reseed(0)
        trainable.eval().is_trained = self.step == self.last_step
        # Compiled, validation would double the graphs, and so reach the compiler's limit.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            try:
                with nullcontext() if self.job.rehearsal else self.clock.interruptible():
                    own = trainable.validate()
            except Interrupted as interruption:
                advice = interruption.advice
        trainable.train()
        advices, parts = zip(*self.ranks.gather((advice, own)), strict=True)
        if any(advices):
            return Advice(max(advices))
        self._record_validation(trainable.combine_validations(parts))
        self.validation_seconds = time.monotonic() - started
        return Advice.GO_ON

    def validate_as_trained(self) -> dict[str, float]:
        """Returns the metrics of the model's present weights, as after the last step."""
        self.step, self.history = self.last_step, History()
        self._validate()
        return self.history.validations[-1][1]

    def _record_validation(self, metrics: dict[str, float]) -> None:
        self.history.add_validation(self.step, metrics)
        if metrics and not self.job.rehearsal:
            shown = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
            log.info("step %d: %s", self.step, shown)
        self.fabric.call("on_validation_end", self, metrics)
        key = self.trainable.keep_lowest
        if key and metrics[key] == min(earlier[key] for _, earlier in self.history.validations):
            weights = self.trainable.state_dict()
            self.best = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}

    def _save(self) -> None:
        started, recurrent = time.monotonic(), self.trainable.recurrent_state
        parts = [] if recurrent is None else self.ranks.gather_on_first(recurrent.cpu())
        # Reading them now would put a point on the curve that an undisturbed run lacks.
        unread = self._unread_by_all_ranks()
        if self.ranks.own == 0:
            state = {
                "step": self.step,
                "weights": self.trainable.state_dict(),
                "optimiser": self.optimiser.state_dict(),
                "carried": torch.cat(parts) if parts else None,
                "history": asdict(self.history),
                "best": self.best,
                "unread": unread,
                "precision": self.settings.precision,
            }
            self.checkpoints.save(self.step, state)
        self.ranks.gather(None)  # No rank leaves before it is written.
        self.save_seconds = time.monotonic() - started
        self.clock.saved(self.save_seconds)
