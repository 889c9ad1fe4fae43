"""The `README.md` of an export, which the Hugging Face hub shows as the model's card.

It is made from manifests alone. It names no file, date or machine, so equal models get equal cards.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.artifacts.manifest import StepConfig
from surefoot.disk import FINGERPRINTS
from surefoot.finetuning.usage import usage_of
from surefoot.wording.credits import CARD, Credit, as_text, limits
from surefoot.wording.scores import heading, metrics_of, shown
from surefoot.wording.verdict import left_out_rows, starting_model

PIPELINES = {
    "classification": "text-classification",
    "regression": "text-classification",
    "tagging": "token-classification",
    "answering": "question-answering",
}
MOST_LABELS = 50
OF_FINGERPRINTS = (
    f"`{FINGERPRINTS}` holds hashes of the pretraining text, by which surefoot keeps that text out "
    "of later studies' test rows. Anyone who has the file can tell whether the model saw a given "
    "sentence. The model loads without it."
)


def _table(header: list[str], rows: Mapping[str, list[object]]) -> str:
    body = ([name, *map(str, cells)] for name, cells in rows.items())
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


class Described(NamedTuple):
    """What a card says of the pretrained model."""

    name: str
    shape: Mapping[str, object]
    metrics: Mapping[str, Any] | None
    """Its pretraining's steps and losses, unless it is a released model as it was."""
    start: str | None
    """The SHA-256 of the weights that it started from."""
    loading: str
    """The code that loads it."""
    tagging: str
    """The code that tags words with it."""


def _of_model(model: Described, *, is_baseline: bool) -> Iterator[str]:
    rows = {name: [value] for name, value in model.shape.items()}
    if metrics := None if is_baseline else model.metrics:
        rows["Pretraining steps in surefoot"] = [f"{metrics['steps']:,}"]
        for name in ("val_loss", "unigram_entropy"):
            if metrics.get(name) is not None:
                rows[heading(name)] = [f"{metrics[name]:.3f} nats"]
        if before := metrics.get("starting_val_loss"):
            rows["The starting model's held-out loss"] = [f"{before:.3f} nats"]
    yield "## Pretraining" if metrics else "## Architecture"
    yield _table(["Property", "Value"], rows)


def _of_finetuning(verdict: Mapping[str, Any]) -> Iterator[str]:
    protocol, rows = verdict["protocol"], verdict["rows"]
    counts, metrics, labels = protocol["rows"], metrics_of(rows), protocol["labels"]
    baseline = f"The baseline starts from {protocol['baseline']}. " if "baseline" in rows else ""
    yield "## Fine-tuning"
    yield (
        f"The task is {protocol['task']}, with {counts['train']:,} training, {counts['val']:,} "
        f"validation and {counts['test']:,} test rows. {baseline}"
        "Of all fine-tuned models, this one was best on validation, and "
        f"it is one of the row `{protocol['exported']['arm']}`. Each test score is the mean of "
        f"{protocol['repeats']} seeds, with its 95% interval.{left_out_rows(protocol)}"
    )
    yield _table(
        ["Model", *map(heading, metrics)],
        {name: [shown(scores.get(metric)) for metric in metrics] for name, scores in rows.items()},
    )
    if protocol["exported"]["arm"] == "baseline":
        yield f"So it starts from {protocol['baseline']}, and had no pretraining in surefoot."
    if labels[1:]:
        more = " and more" if len(labels) > MOST_LABELS else ""
        yield f"Its labels are {', '.join(map(as_text, labels[:MOST_LABELS]))}{more}."


def write_card(
    folder: Path,
    model: Described,
    step: StepConfig,
    verdict: Mapping[str, Any] | None = None,
) -> None:
    """Describes the export in `folder`.

    The settings of `step` have the `base_model` on the hub that it started from, if any, and the
    data's `credits`. `verdict` has the scores of a fine-tuned one.
    """
    base_model = step.settings["base_model"]
    metadata = {"library_name": "transformers", "tags": [model.name.lower(), "surefoot"]}
    if base_model:
        metadata["base_model"] = base_model
    example, is_baseline = model.loading, False
    if protocol := verdict and verdict["protocol"]:
        metadata["pipeline_tag"] = PIPELINES[protocol["task"]]
        example = usage_of(protocol["task"], protocol["labels"], model.tagging)
        is_baseline = protocol["exported"]["arm"] == "baseline"
    parts = [
        "\n".join(
            ["---", *(f"{key}: {json.dumps(each)}" for key, each in metadata.items()), "---"]
        ),
        f"# {model.name}, "
        f"{'fine-tuned' if verdict else 'pretrained' if model.metrics else 'saved'} with surefoot",
        "Set `folder` to the path of this folder, or to its name on the hub.",
        f"```python\n{example}```",
        *(_of_finetuning(verdict) if verdict else ()),
        *_of_model(model, is_baseline=is_baseline),
    ]
    if start := starting_model(model.start, base_model):
        parts.append(f"It started from {start}.")
    parts.append(limits([Credit(**each) for each in step.settings.get("credits", [])]))
    if (folder / FINGERPRINTS).exists():
        parts.append(OF_FINGERPRINTS)
    (folder / CARD).write_text("\n\n".join(parts) + "\n", encoding="utf-8")
