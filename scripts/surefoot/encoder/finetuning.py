"""An encoder as fine-tuning needs it: with transformers' own head for a task."""

from pathlib import Path
from typing import Any

import torch
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor, nn
from transformers import (
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from surefoot.encoder.loading import load, segments_for, tokenizer_in, weights_of
from surefoot.finetuning.heads import WithHead
from surefoot.finetuning.tasks.base import FinetuneTask

HEADS = {
    "classification": AutoModelForSequenceClassification,
    "regression": AutoModelForSequenceClassification,
    "tagging": AutoModelForTokenClassification,
    "answering": AutoModelForQuestionAnswering,
}


def tokenizer_for(folder: Path, task: FinetuneTask) -> Any:
    """A tagger encodes word by word, so a byte-level tokenizer must put the space before each."""
    is_by_word = {"add_prefix_space": True} if task.word else {}
    tokenizer = tokenizer_in(folder, split_special_tokens=True, **is_by_word)
    # A tokenizer without a class of its own, such as ModernBERT's, passes over that option.
    if task.word and isinstance(splitter := tokenizer.backend_tokenizer.pre_tokenizer, ByteLevel):
        splitter.add_prefix_space = True
    return tokenizer


def _rotated(values: Tensor, by: Tensor) -> Tensor:
    """Moves each row of [B, S, ...] to the left by its own number of places, around the end."""
    places = (torch.arange(values.shape[1], device=values.device) + by[:, None]) % values.shape[1]
    return values.gather(1, places.view(*places.shape, *[1] * (values.dim() - 2)).expand_as(values))


class EncoderWithHead(WithHead):
    padding_segment = -1

    def __init__(
        self,
        folder: Path,
        name: str,
        task: FinetuneTask,
        tokenizer: Any,
        scale: tuple[float, float] = (0, 1),
    ) -> None:
        """`name` is the task's. Its head starts at random, unless `folder` holds one."""
        super().__init__(task, scale)
        self.network = load(folder, HEADS[name], **task.config())[0].train()
        self.tokenizer, self.padding_id = tokenizer, tokenizer.pad_token_id
        layers = (each for each in self.network.modules() if isinstance(each, nn.Linear))
        *_, self.logits = (each for each in layers if each.out_features == len(task.outputs))

    def word_embeddings(self) -> Tensor:
        table: Tensor = self.network.get_input_embeddings().weight
        return table

    def unscaled_logits(self, ids: Tensor, seg_id: Tensor) -> Tensor:
        # Batches are padded on the left, and an encoder counts its positions from there.
        padding = (seg_id == self.padding_segment).sum(1)
        ids, seg_id = _rotated(ids, padding), _rotated(seg_id, padding)
        segments = segments_for(self.tokenizer, seg_id.clamp(min=0))
        found = self.network(input_ids=ids, attention_mask=(seg_id >= 0).long(), **segments)
        logits: Tensor = (
            found.logits
            if "logits" in found
            else torch.stack([found.start_logits, found.end_logits], -1)
        )
        return _rotated(logits, -padding) if self.task.reads_every_token else logits

    def public_views(self) -> dict[str, Tensor]:
        return weights_of(self.network)
