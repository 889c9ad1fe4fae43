"""Permutation language modelling, as the runner trains it."""

import itertools
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.config.sections.base import Training
from surefoot.config.sections.xlnet import PretrainSettings
from surefoot.records.layout import reversed_rows
from surefoot.records.reading import RecordFile, RecordSet
from surefoot.runner.trainable import Trainable, device_of, on_device
from surefoot.runner.weights import load_views
from surefoot.xlnet.model import Inputs, Outputs, XLNet
from surefoot.xlnet.optimiser import OriginalAdam
from surefoot.xlnet.permutation import draw_order, with_extra_targets
from surefoot.xlnet.weights import public_views

TRAINING, VALIDATION, EXTRA_TARGETS = 0, 1, 2


class Batch(NamedTuple):
    inputs: Inputs
    memory_rows: slice
    targets_in_a_row: int
    targets_in_whole_batch: int


class Pretraining(Trainable[Batch]):
    suits_bf16 = True

    def __init__(
        self,
        model: XLNet,
        records: RecordSet,
        settings: PretrainSettings,
        seed: int,
        most_validation_batches: int | None = None,
    ) -> None:
        super().__init__(records.layout.batch_size, records.rows_a_pass)
        self.model, self.layout, self.settings, self.seed = model, records.layout, settings, seed
        self.files = records.training_order(seed)
        self.first_steps = [0, *itertools.accumulate(map(len, self.files))]
        # Adding one to each count gives unseen pieces a finite cost.
        counts = records.unigram_counts + 1
        self.unigram_cost = torch.from_numpy(np.log(counts.sum() / counts))
        held_out = [(file, number) for file in records.splits["dev"] for number in range(len(file))]
        self.held_out = held_out[:most_validation_batches]
        self.validation_share = len(self.held_out) / len(held_out) if held_out else 1.0

    def start(self, rows: range) -> None:
        super().start(rows)
        self.recurrent_state = self.model.empty_memory(len(rows), self.settings.mem_len)

    def _batch(self, file: RecordFile, number: int, rows: range, keys: list[int]) -> Batch:
        layout, wanted = self.layout, slice(rows.start, rows.stop)
        parts = layout.reuse_len, layout.seq_len - layout.reuse_len
        # Drawn for the whole batch, so that a row's order does not depend on who asks.
        order = draw_order(
            np.random.default_rng(keys), self.batch_size, parts, self.settings.perm_size
        )
        arrays = *file.read(number, rows), order[wanted], reversed_rows(layout)[wanted]
        memory_rows = slice(rows.start - self.rows.start, rows.stop - self.rows.start)
        inputs = Inputs(*map(torch.from_numpy, arrays))
        return Batch(inputs, memory_rows, layout.num_predict, int(file.targets[number]))

    def _place_of(self, step: int) -> tuple[RecordFile, int]:
        place = step % self.first_steps[-1]
        file = bisect_right(self.first_steps, place) - 1
        return self.files[file], place - self.first_steps[file]

    def batch(self, step: int, rows: range) -> Batch:
        batch = self._batch(*self._place_of(step), rows, [TRAINING, self.seed, step])
        layout, inputs = self.layout, batch.inputs
        targets = self.settings.targets(layout.seq_len, layout.reuse_len, layout.num_predict)
        if not (extra := targets - layout.num_predict):
            return batch
        rng = np.random.default_rng([EXTRA_TARGETS, self.seed, step])
        draws = torch.from_numpy(rng.random((self.batch_size, layout.seq_len)))[
            rows.start : rows.stop
        ]
        marked = with_extra_targets(
            inputs.ids, inputs.is_masked, draws, layout.reuse_len, extra // 2
        )
        in_all = batch.targets_in_whole_batch + extra * self.batch_size
        return Batch(inputs._replace(is_masked=marked), batch.memory_rows, targets, in_all)

    def samples_of(self, step: int) -> list[str]:
        file, number = self._place_of(step)
        return [f"batch {number} of {file.path.name}"]

    def _advance(self, batch: Batch, memory: Tensor) -> Outputs:
        # The backward pass needs the old memory, so the model gets a copy.
        old = memory[batch.memory_rows].clone()
        outputs: Outputs = self.model(
            batch.inputs, old, self.layout.reuse_len, batch.targets_in_a_row
        )
        memory[batch.memory_rows] = outputs.memory
        return outputs

    def loss(self, batch: Batch) -> Tensor:
        assert self.recurrent_state is not None
        return self._advance(batch, self.recurrent_state).losses.sum() / max(
            1, batch.targets_in_whole_batch
        )

    def load_result(self, artifact: Artifact) -> bool:
        load_views(public_views(self.model.state_dict(), self.model.settings), artifact)
        return True

    def validate(self) -> dict[str, float]:
        """Sums over this rank's rows, with the same targets and orders for every seed."""
        if not self.held_out:
            return {}
        device = device_of(self)
        memory = self.model.empty_memory(len(self.rows), self.settings.mem_len)
        unigram_cost = self.unigram_cost.to(device)
        sums = torch.zeros(3, dtype=torch.float64, device=device)
        held_out = self.held_out[: None if self.is_trained else self.settings.validation_batches]
        parts = list(itertools.product(enumerate(held_out), self.micro_batches()))
        progress = Progress("validation batch", len(parts))
        for done, ((step, (file, number)), rows) in enumerate(parts, 1):
            batch = on_device(self._batch(file, number, rows, [VALIDATION, 0, step]), device)
            targets, _, losses, _ = self._advance(batch, memory)
            baseline = unigram_cost[batch.inputs.ids.gather(1, targets.positions)] * targets.real
            sums += torch.stack([losses.double().sum(), baseline.sum(), targets.real.sum()])
            progress.update(done)
        return dict(zip(("val_loss", "unigram_entropy", "targets"), sums.tolist(), strict=True))

    def combine_validations(self, of_each_rank: Sequence[dict[str, float]]) -> dict[str, float]:
        sums = {name: sum(part[name] for part in of_each_rank) for name in of_each_rank[0]}
        return {name: total / sums["targets"] for name, total in sums.items() if name != "targets"}

    @torch.no_grad()
    def filled_in(self, rows: int) -> list[list[tuple[int, int | None]]]:
        """Returns the start of some held-out rows: each id, with the model's guess if it was
        hidden.
        """
        forwards = range(min(rows, int(np.argmax([*reversed_rows(self.layout), True]))))
        file, number = self.held_out[len(self.held_out) // 2]
        batch = self._batch(file, number, forwards, [VALIDATION, 0, 0])
        targets, states, _, _ = self._advance(batch, self.model.empty_memory(len(forwards), 0))
        guesses = (states @ self.model.embedding.weight.T + self.model.output_bias).argmax(2)
        shown = batch.inputs.ids[:, : self.layout.reuse_len].tolist()
        hidden = (
            dict(zip(places[real].tolist(), guess[real].tolist(), strict=True))
            for places, guess, real in zip(
                targets.positions, guesses, targets.real.bool(), strict=True
            )
        )
        return [
            [(piece, guessed.get(place)) for place, piece in enumerate(ids)]
            for ids, guessed in zip(shown, hidden, strict=True)
        ]

    def parameter_groups(self) -> list[dict[str, Any]]:
        if (factor := self.settings.embedding_rate_factor) == 1:
            return super().parameter_groups()
        embedding = self.model.embedding.weight
        others = [weight for weight in self.parameters() if weight is not embedding]
        return [{"params": others}, {"params": [embedding], "rate_factor": factor}]

    def optimiser(self, settings: Training) -> torch.optim.Optimizer:
        if settings.optimiser == "muon":
            return super().optimiser(settings)
        return OriginalAdam(self.model, self.settings, self.parameter_groups())
