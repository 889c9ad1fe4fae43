"""XLNet as fine-tuning needs it: with a task's head, and as an export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from surefoot.artifacts import Artifact, Job, folder_of
from surefoot.artifacts.manifest import StepConfig
from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings, XlnetFinetuneSettings
from surefoot.finetuning.heads import WithHead
from surefoot.finetuning.model_card import write_card
from surefoot.finetuning.tasks.base import FinetuneTask
from surefoot.runner.dropout import Dropout
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import PAD
from surefoot.xlnet import export, weights
from surefoot.xlnet.model import INIT_STD, PADDING_SEGMENT, Layer, XLNet
from surefoot.xlnet.pretrained import load_pretrained

HEADS = {
    "classification": ("XLNetForSequenceClassification", "logits_proj"),
    "regression": ("XLNetForSequenceClassification", "logits_proj"),
    "tagging": ("XLNetForTokenClassification", "classifier"),
    "answering": ("XLNetForQuestionAnsweringSimple", "qa_outputs"),
}
"""Each task's class in transformers, and the name of its last layer there."""


class XLNetWithHead(WithHead):
    """The model that transformers has for the task, on our faster layers."""

    padding_id, padding_segment = PAD, PADDING_SEGMENT

    def __init__(
        self,
        xlnet: XLNet,
        task: FinetuneTask,
        settings: XlnetFinetuneSettings,
        scale: tuple[float, float] = (0, 1),
    ) -> None:
        super().__init__(task, scale)
        width, (_, self.last_layer) = xlnet.settings.d_model, HEADS[settings.task]
        self.xlnet, self.dropout = xlnet, Dropout(settings.dropout)
        self.embedding_growth = float(xlnet.embedding.weight.detach().std()) / INIT_STD
        self.summary = None if task.reads_every_token else nn.Linear(width, width)
        self.logits = nn.Linear(width, len(task.outputs))
        for layer in filter(None, (self.summary, self.logits)):
            nn.init.normal_(layer.weight, std=INIT_STD)
            nn.init.zeros_(layer.bias)
        xlnet.mask_embedding.requires_grad = xlnet.output_bias.requires_grad = False
        if settings.even_top_layer and self.summary:
            self._even_out_top_layer()

    @torch.no_grad()
    def _even_out_top_layer(self) -> None:
        top, layer = len(self.xlnet.layers) - 1, self.xlnet.layers[-1]
        assert isinstance(layer, Layer)
        attention = layer.attention
        for weight in (attention.query.weight, attention.position.weight, attention.segments):
            weight.zero_()
        if self.xlnet.settings.untie_r:
            self.xlnet.biases_of(top).content.zero_()

    def word_embeddings(self) -> Tensor:
        return self.xlnet.embedding.weight

    def unscaled_logits(self, ids: Tensor, seg_id: Tensor) -> Tensor:
        states = self.xlnet.encode(ids, seg_id, last_only=bool(self.summary))
        if self.summary:
            states = self.dropout(self.summary(states[:, 0]).tanh())
        logits: Tensor = self.logits(states)
        return logits

    def public_views(self) -> dict[str, Tensor]:
        body = weights.public_views(self.xlnet.state_dict(), self.xlnet.settings)
        views = {name: weight for name, weight in body.items() if name.startswith("transformer.")}
        if self.summary:
            views |= self.summary.state_dict(prefix="sequence_summary.summary.")
        return views | self.logits.state_dict(prefix=f"{self.last_layer}.")


def starting_point(
    job: Job, trained: Artifact | None, start: Path | None, pieces: int, dropout: float = 0
) -> XLNet:
    """Returns the pretrained model's baseline: the weights in `start`, or random ones."""
    shape = weights.settings_of(trained)[0] if trained else job.setting("shape", ModelSettings)
    if not start:
        return XLNet(shape, pieces, dropout)
    return load_pretrained(job, folder_of(start), shape, PretrainSettings(dropout=dropout), pieces)


def describe_export(
    model: Artifact,
    pieces: Artifact,
    step: StepConfig,
    folder: Path,
    task: FinetuneTask,
    settings: XlnetFinetuneSettings,
    verdict: Mapping[str, Any],
) -> None:
    """Writes all that transformers needs beside the fine-tuned weights, and the model card."""
    head = task.config(architectures=[HEADS[settings.task][0]], use_mems_eval=False)
    shape, vocab_size = weights.settings_of(model)
    export.write_config(shape, vocab_size, settings.dropout, folder, **head)
    export.write_tokenizer(Encoder.of(pieces), folder, task.word, model_max_length=settings.max_len)
    write_card(folder, export.described(model), step, verdict)
