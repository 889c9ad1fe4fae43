"""The checks of an encoder's settings."""

from pathlib import Path

from surefoot.config.checks.common import Mistakes, Written, conflict
from surefoot.config.checks.text import text_mistakes
from surefoot.config.dotted import lookup
from surefoot.config.inputs.encoder_model import EncoderShape
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.encoder import EncoderSettings
from surefoot.config.sections.study import Study


def length_mistakes(encoder: EncoderSettings, shape: EncoderShape) -> Mistakes:
    """A hub model's shape is known only to the plan, which calls this too."""
    lengths = {"train.seq_len": encoder.train.seq_len} if encoder.corpus.files else {}
    for number, task in enumerate(encoder.tasks):
        lengths[f"finetune.{number}.max_len" if task.name else "finetune.max_len"] = (
            task.max_len or 0
        )
    for setting, length in lengths.items():
        if length > (most := shape.most_tokens or length):
            reason = (
                f"is more than the {most} tokens that this model reads. Set it to {most} or less."
            )
            yield Mistake(f"encoder.{setting}", length, reason)


def encoder_mistakes(study: Study, encoder: EncoderSettings, written: Written) -> Mistakes:
    yield from text_mistakes("encoder", encoder, written)
    if encoder.model.path:
        config = Path(encoder.model.path.removesuffix("config.json"), "config.json")
        yield from length_mistakes(encoder, EncoderShape.of(config))
    elif not encoder.model.hub:
        reason = "is missing. Name a model such as FacebookAI/roberta-base, or its folder in {0}."
        yield conflict("encoder.model.hub", ..., reason, "encoder.model.path")
    if lookup(written, "encoder.train") and not encoder.corpus.files:
        reason = "has no effect, as {0} names no text to pretrain on. Name some, or remove it."
        yield conflict("encoder.train", ..., reason, "encoder.corpus.files")
    elif not (encoder.train.epochs or encoder.train.steps):
        reason = "would pretrain nothing. To use the model as it is, remove {0}."
        yield conflict("encoder.train.steps", 0, reason, "encoder.corpus")
    for number, task in enumerate(study.xlnet.tasks if study.xlnet else ()):
        if f"{task.name}_".startswith("encoder_"):
            reason = "is how the encoder's tasks are known in the report. Choose another name."
            yield Mistake(f"xlnet.finetune.{number}.name", task.name, reason)
