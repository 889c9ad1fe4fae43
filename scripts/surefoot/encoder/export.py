"""An encoder's folders for transformers, with their cards, and its losses on held-out text."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import AutoConfig

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import EncoderFacts
from surefoot.artifacts.manifest import StepConfig
from surefoot.config.sections.text import FinetuneSettings
from surefoot.disk import digest_of, link_or_copy
from surefoot.encoder.finetuning import HEADS, tokenizer_for
from surefoot.encoder.loading import load_masked, save_tokenizer, tokenizer_in
from surefoot.encoder.pretraining import MOST_SCORED_TOKENS, TOKENS_AT_ONCE, HeldOut, held_out_sets
from surefoot.finetuning import usage
from surefoot.finetuning.model_card import Described, write_card
from surefoot.finetuning.tasks.base import FinetuneTask
from surefoot.runner.device import device_for
from surefoot.wording.score_files import write_scores
from surefoot.wording.scores import column_of, described

FORMAT_VERSION = 1
LOADING = """\
from transformers import pipeline

fill = pipeline("fill-mask", folder)
"""


def _described(model: Artifact, losses: Mapping[str, Any]) -> Described:
    facts = model.facts_as(EncoderFacts)
    shape = {"Parameters": f"{facts['parameters']:,}"}
    name = facts["architecture"].removesuffix("ForMaskedLM")
    metrics = {**facts["metrics"], **losses} if "metrics" in facts else None
    return Described(name, shape, metrics, facts["start"], LOADING, usage.ENCODER_TAGGING)


def _losses(job: Job, model: Artifact, start: Artifact, tokenized: Artifact) -> dict[str, Any]:
    """Returns the entries of `metrics.json` that rest on held-out text, if there is any."""
    sets = held_out_sets(tokenized, tokenizer_in(model.folder), job.setting("seq_len", int))
    most = TOKENS_AT_ONCE if job.rehearsal else MOST_SCORED_TOKENS
    scored = {name: HeldOut(rows, most) for name, rows in sets.items()}
    if not scored:
        return {}
    sizes = [len(rows) * rows.room for rows in sets.values()]
    losses = {}
    for row, each in (("pretrained", model), ("start", start)):
        network = load_masked(each).to(device_for(job.machine))
        with job.on_a_sample(
            sum(min(n, most) for n in sizes) / sum(min(n, MOST_SCORED_TOKENS) for n in sizes)
        ):
            losses[row] = {name: held_out.loss(network) for name, held_out in scored.items()}
    losses["unigram"] = {
        name: held_out.unigram_loss(tokenized) for name, held_out in scored.items()
    }
    first = next(iter(scored))
    return {
        "val_loss": losses["pretrained"][first],
        "starting_val_loss": losses["start"][first],
        "unigram_entropy": losses["unigram"][first],
        "held_out": digest_of([batch.ids.tolist() for batch in scored[first].batches]),
        "rows": {
            row: {
                column_of(name, "val_loss"): described("val_loss", [loss], 0)
                for name, loss in own.items()
            }
            for row, own in losses.items()
        },
    }


def export(job: Job, model: Artifact, start: Artifact | None, tokenized: Artifact | None) -> None:
    facts = model.facts_as(EncoderFacts)
    losses = _losses(job, model, start, tokenized) if start and tokenized else {}
    unscored: dict[str, Any] = {"steps": 0, "val_loss": None, "unigram_entropy": None, "rows": {}}
    metrics = {"format_version": FORMAT_VERSION, **unscored, **facts.get("metrics", {}), **losses}
    with job.publish("encoder_export") as whole:
        write_scores(whole.folder / "metrics.json", metrics, "Held-out loss")
        whole.facts = metrics
        with replace(job, out=whole.folder / "model", notices=[], writes=()).publish(
            "huggingface"
        ) as draft:
            for name in model.manifest.checksums:
                link_or_copy(model.file(name), draft.folder / name)
            write_card(draft.folder, _described(model, losses), job.config)
            draft.facts = facts


def describe_export(
    model: Artifact,
    step: StepConfig,
    folder: Path,
    task: FinetuneTask,
    settings: FinetuneSettings,
    verdict: Mapping[str, Any],
) -> None:
    """Writes all that transformers needs beside the fine-tuned weights, and the model card."""
    config = AutoConfig.from_pretrained(model.file("config.json").parent, **task.config())
    head = HEADS[settings.task].__name__.removeprefix("AutoModel")
    config.architectures = [config.architectures[0].removesuffix("ForMaskedLM") + head]
    config.save_pretrained(folder)
    tokenizer = tokenizer_for(model.folder, task)
    tokenizer.model_max_length = settings.max_len
    save_tokenizer(tokenizer, folder)
    write_card(folder, _described(model, {}), step, verdict)
