"""The Lightning module that steps, validates and saves any `Task`."""

import copy
import logging
import time
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, distributed
from torch.utils.tensorboard import SummaryWriter

from surefoot.artifacts.job import Job
from surefoot.artifacts.progress import Progress
from surefoot.config.base import Training
from surefoot.runner.checkpoints import Checkpoints
from surefoot.runner.clock import GO_ON, REASONS, Clock
from surefoot.runner.history import DivergedError, History
from surefoot.runner.lightning import LightningModule, ParallelStrategy
from surefoot.runner.memory import rows_that_fit
from surefoot.runner.schedule import learning_rate
from surefoot.runner.task import Task, on_device, split, sum_over_devices

log = logging.getLogger(__name__)
CURVE_POINTS = 200
MOST_STEPS_UNWATCHED = 50
REHEARSED_SECONDS = 4.0
UNTIMED_STEPS = 2  # The first steps allocate, and choose kernels.


def reseed(*keys: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1, np.uint64)[0]))


class Loop(LightningModule):
    """Randomness is reseeded from the step, so a checkpoint needs no generator or data state."""

    def __init__(
        self,
        task: Task[Any],
        settings: Training,
        job: Job,
        name: str,
        checkpoints: Checkpoints,
        ranks: int,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.ranks, self.paused_because = ranks, ""
        self.task, self.settings, self.job, self.name = task, settings, job, name
        self.checkpoints, self.resumed = checkpoints, checkpoints.load()
        self.step: int = self.resumed["step"] if self.resumed else 0
        self.history = History(**self.resumed["history"]) if self.resumed else History()
        self.best: dict[str, Tensor] | None = self.resumed["best"] if self.resumed else None
        if self.resumed:
            task.load_state_dict(self.resumed["weights"])
            log.info("resuming after step %d of %d", self.step, settings.steps)
        self.unread_losses: list[Tensor] = []
        self.curves: SummaryWriter | None = None
        self.progress = Progress("step", settings.steps, self.step)
        self.step_ends: list[float] = []
        self.save_seconds = self.validation_seconds = 0.0

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimiser = self.task.optimiser(self.settings)
        if self.resumed:
            optimiser.load_state_dict(self.resumed["optimiser"])
        return optimiser

    def on_fit_start(self) -> None:
        task, machine = self.task, self.job.machine
        self._check_ranks()
        # A rehearsal has one process, which takes the largest share.
        shares = split(
            range(task.batch_size), machine.devices * machine.nodes if task.divisible else 1
        )
        task.start(shares[-1 if self.job.rehearsal else self.global_rank])
        task.rows_at_once = rows_that_fit(task, self._loss, machine, self.trainer.num_devices)
        if len(task.slices()) > 1:
            log.info(
                "%d rows do not fit at once: %d slices a step", len(task.rows), len(task.slices())
            )
        if self.resumed and task.carried is not None:
            task.carried.copy_(self.resumed["carried"][task.rows.start : task.rows.stop])
        if self.resumed:  # They are sums over all ranks.
            self.unread_losses = list(
                self.resumed.get("unread", torch.zeros(0)).to(self.device) * (self.global_rank == 0)
            )
        self.resumed = None
        if machine.curves and self.global_rank == 0 and not self.job.rehearsal:
            self.curves = SummaryWriter(machine.curves / self.name, purge_step=self.step + 1)
        self.progress = Progress("step", self.settings.steps, self.step)

    def _check_ranks(self) -> None:
        found = sum_over_devices(torch.tensor([1, self.step], device=self.device)).tolist()
        if found != [self.ranks, self.ranks * self.step]:
            raise RuntimeError(
                f"{self.ranks} ranks should go on after step {self.step}, and {found[0]} came, "
                f"after step {found[1] / found[0]:g} on average. Do all nodes see the same files?"
            )

    def on_train_start(self) -> None:
        self.clock = Clock(self.job, 3 * sum(weight.nbytes for weight in self.task.parameters()))

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return [on_device(part, device) for part in batch]

    def _loss(self, batch: Any) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, self.settings.precision == "bf16"):
            return self.task.loss(batch)

    def training_step(self, slices: list[Any]) -> None:
        reseed(self.job.seed, self.step, self.global_rank)
        strategy, world_size = self.trainer.strategy, self.trainer.world_size
        total = torch.zeros((), device=self.device)
        for batch in slices:
            more_to_come = world_size > 1 and batch is not slices[-1]
            pause = (
                cast("ParallelStrategy", strategy).block_backward_sync
                if more_to_come
                else nullcontext
            )
            with pause():
                loss = self._loss(batch)
                self.manual_backward(
                    loss * world_size
                )  # DDP averages gradients, and we want their sum.
            total += loss.detach()
        optimiser = self.trainer.optimizers[0]
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(self.settings, self.step) * group.get("rate_factor", 1)
        if self.settings.clip:
            for weights in self.task.clipped_together():
                torch.nn.utils.clip_grad_norm_(weights, self.settings.clip, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        self.unread_losses.append(total)
        self.step += 1

    def on_train_batch_end(self, *_: Any) -> None:
        steps = self.settings.steps
        last = self.step == steps or self._rehearsed_enough()
        saving = last or (self.step % self.settings.save_steps == 0 and not self.job.rehearsal)
        # Reading a loss waits for the GPU, so it happens only now and then.
        if saving or self.step % min(MOST_STEPS_UNWATCHED, max(1, steps // CURVE_POINTS)) == 0:
            self._read_losses()
        if saving:
            self.run_validation()
            self._save()
        if not (last or self.job.rehearsal):
            validates_next = (
                self.step + 1 == steps or (self.step + 1) % self.settings.save_steps == 0
            )
            advice = self.clock.advice(self.validation_seconds * validates_next)
            if advice != GO_ON and not saving:
                self._check_weights()
                self._save()
            self.paused_because = REASONS.get(advice, "")
        self.trainer.should_stop = last or bool(self.paused_because)

    def _rehearsed_enough(self) -> bool:
        if not self.job.rehearsal:
            return False
        if self.job.machine.gpu:
            torch.cuda.synchronize()
        self.step_ends.append(time.monotonic())
        timed = self.step_ends[UNTIMED_STEPS - 1 :]
        long_enough = len(timed) > 1 and timed[-1] - timed[0] > REHEARSED_SECONDS
        return long_enough or self.step >= UNTIMED_STEPS + 1 + self.settings.steps // 50

    def _read_losses(self) -> None:
        losses = sum_over_devices(torch.stack(self.unread_losses)).tolist()
        self.unread_losses.clear()
        mean = self.history.add(self.step, losses)
        self.progress.update(self.step, f", loss {mean:.4f}")
        if self.curves:
            self.curves.add_scalar("train/loss", mean, self.step)
            self.curves.add_scalar(
                "train/rate", learning_rate(self.settings, self.step - 1), self.step
            )

    def _check_weights(self) -> None:
        if not all(weight.isfinite().all() for weight in self.task.trained_parameters()):
            raise DivergedError(f"The weights are not finite after step {self.step}.")

    def run_validation(self) -> None:
        started = time.monotonic()
        self._check_weights()
        reseed(0)
        self.task.eval()
        with torch.no_grad():
            metrics = self.task.validate()
        self.task.train()
        self.history.add_validation(self.step, metrics)
        self.validation_seconds = time.monotonic() - started
        if metrics and not self.job.rehearsal:
            log.info(
                "step %d: %s", self.step, ", ".join(f"{k} {v:.4g}" for k, v in metrics.items())
            )
        if self.curves:
            for name, value in metrics.items():
                self.curves.add_scalar(f"validation/{name}", value, self.step)
        key = self.task.keep_lowest
        if key and metrics[key] == min(earlier[key] for _, earlier in self.history.validations):
            self.best = copy.deepcopy(self.task.state_dict())

    def _carried_by_all_rows(self) -> Tensor | None:
        if self.task.carried is None or self.trainer.world_size == 1:
            return self.task.carried
        parts: list[Any] = [None] * self.trainer.world_size
        distributed.gather_object(self.task.carried.cpu(), None if self.global_rank else parts)
        return None if self.global_rank else torch.cat(parts)

    def _save(self) -> None:
        started, carried = time.monotonic(), self._carried_by_all_rows()
        # Reading them now would put a point on the curve that an undisturbed run lacks.
        unread = (
            sum_over_devices(torch.stack(self.unread_losses))
            if self.unread_losses
            else torch.zeros(0)
        )
        if self.global_rank == 0:
            state = {
                "step": self.step,
                "weights": self.task.state_dict(),
                "optimiser": self.trainer.optimizers[0].state_dict(),
                "carried": carried,
                "history": asdict(self.history),
                "best": self.best,
                "unread": unread,
            }
            self.checkpoints.save(self.step, state)
        sum_over_devices(
            torch.zeros(1, device=self.device)
        ).item()  # No rank leaves before it is written.
        self.save_seconds = time.monotonic() - started
        self.clock.saved(self.save_seconds)
