"""Fine-tuning XLNet to classify texts, as a task for the runner."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from surefoot.config.base import Training
from surefoot.config.xlnet import FinetuneSettings
from surefoot.runner.dropout import Dropout
from surefoot.runner.task import Task, adam, device_of, on_device, similar_rows
from surefoot.text.labelled import Labelled
from surefoot.text.symbols import PAD
from surefoot.xlnet.model import INIT_STD, PADDING_SEGMENT, Layer, XLNet
from surefoot.xlnet.verdict import scores_of
from surefoot.xlnet.weights import public_views

REHEARSED_ROWS = 64


class Classifier(nn.Module):
    """transformers' `XLNetForSequenceClassification`, on our faster layers."""

    def __init__(self, xlnet: XLNet, classes: int, dropout: float) -> None:
        super().__init__()
        width = xlnet.settings.d_model
        self.xlnet, self.dropout = xlnet, Dropout(dropout)
        self.summary, self.logits = nn.Linear(width, width), nn.Linear(width, classes)
        for layer in (self.summary, self.logits):
            nn.init.normal_(layer.weight, std=INIT_STD)
            nn.init.zeros_(layer.bias)
        xlnet.mask_embedding.requires_grad = xlnet.output_bias.requires_grad = False

    @torch.no_grad()
    def even_out_top_layer(self) -> None:
        top, layer = len(self.xlnet.layers) - 1, self.xlnet.layers[-1]
        assert isinstance(layer, Layer)
        attention = layer.attention
        for weight in (attention.query.weight, attention.position.weight, attention.segments):
            weight.zero_()
        if self.xlnet.settings.untie_r:
            self.xlnet.biases_of(top).content.zero_()

    def forward(self, ids: Tensor, seg_id: Tensor) -> Tensor:
        summary = self.summary(self.xlnet.summarise(ids, seg_id)).tanh()
        logits: Tensor = self.logits(self.dropout(summary))
        return logits

    def public_weights(self) -> dict[str, Tensor]:
        body = public_views(self.xlnet.state_dict(), self.xlnet.settings)
        return (
            {name: weight for name, weight in body.items() if name.startswith("transformer.")}
            | self.summary.state_dict(prefix="sequence_summary.summary.")
            | self.logits.state_dict(prefix="logits_proj.")
        )


class Texts(NamedTuple):
    ids: np.ndarray
    seg_id: np.ndarray
    labels: np.ndarray


def _padded(rows: Sequence[tuple[Encoding, int]]) -> Texts:
    shape = len(rows), max(len(encoding) for encoding, _ in rows)
    ids, seg_id = np.full(shape, PAD), np.full(shape, PADDING_SEGMENT)
    for row, (encoding, _) in enumerate(rows):
        ids[row, -len(encoding) :], seg_id[row, -len(encoding) :] = encoding.ids, encoding.type_ids
    return Texts(ids, seg_id, np.array([label for _, label in rows]))


class Classifying(Task[Texts]):
    keep_lowest = "f1_shortfall"

    def __init__(
        self,
        model: Classifier,
        tokenizer: Tokenizer,
        labelled: Labelled,
        settings: FinetuneSettings,
        seed: int,
        *,
        few: bool = False,
    ) -> None:
        """With `few`, for a rehearsal, only some rows are scored."""
        tokenizer.enable_truncation(settings.max_len)
        splits = {
            name: [(tokenizer.encode(text, second or None), label) for text, second, label in rows]
            for name, all_rows in labelled.splits.items()
            for rows in [all_rows[:REHEARSED_ROWS] if few and name != "train" else all_rows]
        }
        lengths = [len(encoding) for encoding, _ in splits["train"]]
        super().__init__(settings.rows_for(fmean(lengths)))
        self.model, self.seed, self.splits, self.lengths = model, seed, splits, lengths
        self.examples = labelled.splits["train"]
        self.validation_share = len(splits["val"]) / len(labelled.splits["val"])
        # Adam's steps have one size, so embeddings that pretraining has grown would learn slower.
        growth = float(model.xlnet.embedding.weight.detach().std()) / INIT_STD
        self.embedding_rate_factor = settings.embedding_rate_factor * growth

    def batch(self, step: int, rows: range) -> Texts:
        chosen = similar_rows(self.lengths, self.batch_size, self.seed, step)
        return _padded([self.splits["train"][chosen[row]] for row in rows])

    def samples_of(self, step: int) -> list[str]:
        chosen = similar_rows(self.lengths, self.batch_size, self.seed, step)
        return [f"{self.examples[row].text!r:.40}" for row in chosen]

    def largest_batch(self, rows: range) -> Texts:
        return _padded([self.splits["train"][np.argmax(self.lengths)]] * len(rows))

    def loss(self, batch: Texts) -> Tensor:
        logits, labels = self.model(batch.ids, batch.seg_id), torch.as_tensor(batch.labels)
        return functional.cross_entropy(logits, labels, reduction="sum") / self.batch_size

    @torch.no_grad()
    def predict(self, split: str) -> list[int]:
        rows, predicted = self.splits[split], dict[int, int]()
        order = sorted(range(len(rows)), key=lambda row: len(rows[row][0]))
        for start in range(0, len(rows), self.micro_batch_size):
            some = order[start : start + self.micro_batch_size]
            batch = on_device(_padded([rows[row] for row in some]), device_of(self))
            predicted.update(zip(some, self.model(*batch[:2]).argmax(1).tolist(), strict=True))
        return [predicted[row] for row in range(len(rows))]

    def optimiser(self, settings: Training) -> torch.optim.Optimizer:
        table = self.model.xlnet.embedding.weight
        others = [weight for weight in self.trained_parameters() if weight is not table]
        return adam(
            [{"params": [table], "rate_factor": self.embedding_rate_factor}, {"params": others}]
        )

    def validate(self) -> dict[str, float]:
        scores = scores_of([label for _, label in self.splits["val"]], self.predict("val"))
        return scores | {"f1_shortfall": 1 - scores["macro_f1"]}
