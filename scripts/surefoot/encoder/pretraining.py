"""Masked language modelling, as the runner trains it, and its loss on held-out text."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import TokenizedFacts
from surefoot.config.sections.encoder import MaskedTrainingSettings
from surefoot.encoder.layers import logits_at
from surefoot.encoder.loading import weights_of
from surefoot.encoder.rows import COUNTS, TRAINING, Masked, Rows, tokens_name
from surefoot.finetuning.tasks.base import IGNORED
from surefoot.runner.trainable import Trainable, device_of, epoch_rows, on_device
from surefoot.runner.weights import load_views

HELD_OUT_SHARE = 0.15
MOST_SCORED_TOKENS, MOST_VALIDATED_TOKENS, TOKENS_AT_ONCE = 2**17, 2**13, 2**11
"""The most of a held-out set that is read for its score, and for the curve during training."""


def _summed_loss(network: Any, batch: Masked) -> Tensor:
    ids, places, targets = map(torch.as_tensor, batch[:3])
    logits = logits_at(network, ids, places).flatten(0, 1).float()
    return functional.cross_entropy(logits, targets.flatten(), reduction="sum")


class HeldOut:
    """Rows from all through a held-out set, with the same masks for every seed and model."""

    def __init__(self, rows: Rows, most_tokens: int) -> None:
        numbers = range(0, len(rows), -(-len(rows) * rows.room // most_tokens))
        parts = batched(numbers, max(1, TOKENS_AT_ONCE // rows.room))
        self.batches = [rows.masked(part, HELD_OUT_SHARE, [part[0]]) for part in parts]
        self.targets = max(1, sum(batch.targets_in_whole_batch for batch in self.batches))

    @torch.no_grad()
    def loss(self, network: Any, part: slice = slice(None)) -> float:
        """Returns the mean loss of a target, or the share of it that a part of the batches has."""
        losses = [
            _summed_loss(network, on_device(each, device_of(network)))
            for each in self.batches[part]
        ]
        return float(sum(each.double() for each in losses)) / self.targets

    def unigram_loss(self, tokenized: Artifact) -> float:
        counts = np.load(tokenized.file(COUNTS)) + 1  # An unseen piece gets a finite cost.
        targets = np.concatenate([each.targets[each.targets != IGNORED] for each in self.batches])
        return float(np.log(counts.sum() / counts)[targets].sum()) / self.targets


def held_out_sets(tokenized: Artifact, tokenizer: Any, seq_len: int) -> dict[str, Rows]:
    """The first set is the corpus's own, if it has one. The verdict rests on it."""
    names = sorted(tokenized.facts_as(TokenizedFacts)["held_out_tokens"])
    return {name: Rows(tokenized.file(tokens_name(name)), tokenizer, seq_len) for name in names}


class MaskedPretraining(Trainable[Masked]):
    suits_bf16 = True

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        tokenized: Artifact,
        settings: MaskedTrainingSettings,
        seed: int,
    ) -> None:
        self.text = Rows(tokenized.file(TRAINING), tokenizer, settings.seq_len)
        super().__init__(settings.batch_size, len(self.text))
        self.network, self.share, self.seed = network.train(), settings.mask_share, seed
        first = next(iter(held_out_sets(tokenized, tokenizer, settings.seq_len).values()), None)
        self.held_out = HeldOut(first, MOST_VALIDATED_TOKENS) if first else None

    def _numbers(self, step: int) -> np.ndarray:
        return epoch_rows(len(self.text), self.batch_size, self.seed, step)

    def batch(self, step: int, rows: range) -> Masked:
        # Masks are drawn for the whole batch, so that a row's does not depend on who asks.
        *arrays, targets = self.text.masked(self._numbers(step), self.share, [self.seed, step])
        ids, places, hidden = (np.asarray(each)[rows.start : rows.stop] for each in arrays)
        return Masked(ids, places, hidden, targets)

    def samples_of(self, step: int) -> list[str]:
        return [f"the row from token {number * self.text.room}" for number in self._numbers(step)]

    def loss(self, batch: Masked) -> Tensor:
        return _summed_loss(self.network, batch) / max(1, batch.targets_in_whole_batch)

    def load_result(self, artifact: Artifact) -> bool:
        load_views(weights_of(self.network), artifact)
        return True

    def validate(self) -> float:
        own = slice(self.rank, None, self.ranks)
        return self.held_out.loss(self.network, own) if self.held_out else 0

    def combine_validations(self, of_each_rank: Sequence[float]) -> dict[str, float]:
        return {"val_loss": sum(of_each_rank)} if self.held_out else {}
