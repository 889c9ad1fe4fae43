"""Fine-tunes the encoder, or the released model that it was pretrained from, with one seed."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EncoderFacts
from surefoot.config.sections.encoder import EncoderFinetuneSettings
from surefoot.config.sections.text import MOST_LENGTH
from surefoot.graph import Context, Node, cached_per_task
from surefoot.steps.encoder import bring_encoder, pretrain_encoder
from surefoot.steps.text import find_seen_rows, finetune


@cached_per_task
def seen_rows(context: Context) -> Node:
    is_known = bool(context.encoder_shape and context.encoder_shape.has_fingerprints)
    return find_seen_rows.declared(
        context, bring_encoder.node(context), is_known=is_known, is_trained=True
    )


def _repeat(context: Context, arm: str, inputs: dict[str, Any], **shared: Any) -> Node:
    model = (pretrain_encoder if arm == "pretrained" else bring_encoder).node(context)
    seen = seen_rows(context) if seen_rows(context).inputs["start"] else None
    return Node(run, version=1, inputs={"model": model, **inputs, "seen": seen}, **shared)


@cached_per_task
def nodes(context: Context) -> list[Node]:
    arms = finetune.ARMS if pretrain_encoder.baseline(context) else finetune.ARMS[:1]
    return finetune.repeats_of(context, arms, partial(_repeat, context))


def run(
    job: Job, *, model: Path, labelled: Path, first: Path | None = None, seen: Path | None = None
) -> None:
    from surefoot.encoder.finetuning import EncoderWithHead, tokenizer_for
    from surefoot.encoder.loading import plain
    from surefoot.finetuning.job import finetune
    from surefoot.finetuning.tasks.base import FinetuneTask

    settings = job.setting("finetune", EncoderFinetuneSettings)
    (stored := job.read(model, *pretrain_encoder.KINDS)).check_files()
    tokenizer = cache(partial(tokenizer_for, stored.folder))

    def new_model(task: FinetuneTask, scale: tuple[float, float]) -> EncoderWithHead:
        made = EncoderWithHead(stored.folder, settings.task, task, tokenizer(task), scale)
        if job.machine.recompute:
            made.network.activation_checkpointing_enable()
        return made

    most = min(MOST_LENGTH, stored.facts_as(EncoderFacts)["most_tokens"] or MOST_LENGTH)
    finetune(
        job, settings, lambda task: plain(tokenizer(task)), new_model, labelled, first, seen, most
    )
