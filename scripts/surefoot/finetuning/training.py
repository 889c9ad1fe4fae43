"""Fine-tuning on labelled examples, as the runner trains it."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from surefoot.artifacts import Artifact
from surefoot.config.sections.text import USUAL_LENGTH, FinetuneSettings
from surefoot.finetuning.heads import Batch, WithHead, batch_of, predict
from surefoot.finetuning.labelled import Labelled
from surefoot.finetuning.tasks.base import FinetuneTask, Prediction
from surefoot.runner.trainable import Trainable, similar_rows
from surefoot.runner.weights import load_views

REHEARSED_ROWS = 64


class Encoded:
    """A table's examples with their windows, which all trainings of a job share."""

    def __init__(
        self,
        task: FinetuneTask,
        table: Labelled,
        tokenizer: Tokenizer,
        max_len: int | None,
        most_tokens: int,
        *,
        few: bool,
    ) -> None:
        """Without `max_len`, rows keep up to `most_tokens`. With `few`, only some are scored."""
        self.examples = {
            split: rows[:REHEARSED_ROWS] if few and split != "train" else rows
            for split, rows in table.splits.items()
        }
        self.windows = {
            split: [task.windows(row, tokenizer, max_len or most_tokens) for row in rows]
            for split, rows in self.examples.items()
        }
        lengths = (len(own[0].ids) for split in self.windows.values() for own in split)
        self.max_len = max_len or min(most_tokens, max(USUAL_LENGTH, *lengths))
        both = zip(self.examples["train"], self.windows["train"], strict=True)
        self.training = [(example, window) for example, own in both for window in own]
        self.lengths = [len(window.ids) for _, window in self.training]
        self.validation_share = len(self.examples["val"]) / len(table.splits["val"])

    @property
    def truncated_share(self) -> float:
        return fmean(own[0].is_truncated for split in self.windows.values() for own in split)


class Supervised(Trainable[Batch]):
    suits_bf16 = True

    def __init__(
        self, model: WithHead, data: Encoded, settings: FinetuneSettings, seed: int
    ) -> None:
        super().__init__(settings.rows_for(fmean(data.lengths)), len(data.lengths))
        self.model, self.data, self.seed = model, data, seed
        self.validation_share = data.validation_share
        self.keep_lowest = self.shortfall = f"{model.task.chosen_by.split('_')[-1]}_shortfall"
        # Adam's steps have one size, so embeddings that pretraining has grown would learn slower.
        self.embedding_rate_factor = settings.embedding_rate_factor * model.embedding_growth

    def _batch_of(self, numbers: Iterable[int]) -> Batch:
        rows = [self.data.training[number] for number in numbers]
        targets = [self.model.task.targets(example, window) for example, window in rows]
        return batch_of(self.model, [window for _, window in rows], targets)

    def batch(self, step: int, rows: range) -> Batch:
        chosen = similar_rows(self.data.lengths, self.batch_size, self.seed, step)
        return self._batch_of(chosen[row] for row in rows)

    def samples_of(self, step: int) -> list[str]:
        chosen = similar_rows(self.data.lengths, self.batch_size, self.seed, step)
        return [f"{self.data.training[row][0].text!r:.40}" for row in chosen]

    def largest_batch(self, rows: range) -> Batch:
        return self._batch_of([int(np.argmax(self.data.lengths))] * len(rows))

    def loss(self, batch: Batch) -> Tensor:
        logits, targets = self.model(batch.ids, batch.seg_id), torch.as_tensor(batch.targets)
        return self.model.task.loss(logits, targets) / (self.batch_size * self.model.spread**2)

    def predict(self, split: str) -> list[Prediction]:
        examples, windows = self.data.examples[split], self.data.windows[split]
        return predict(self.model, examples, windows, self.micro_batch_size)

    def parameter_groups(self) -> list[dict[str, Any]]:
        table = self.model.word_embeddings()
        others = [weight for weight in self.trained_parameters() if weight is not table]
        return [{"params": [table], "rate_factor": self.embedding_rate_factor}, {"params": others}]

    def load_result(self, artifact: Artifact) -> bool:
        self.model.absorb_scale()  # The stored weights hold it already.
        load_views(self.model.public_views(), artifact)
        return True

    def validate(self) -> dict[str, float]:
        with self.model.as_exported():
            task, labels = self.model.task, [each.label for each in self.predict("val")]
        scores = task.scores(task.tallies(self.data.examples["val"], labels))
        return scores | {self.shortfall: 1 - scores[task.chosen_by]}
