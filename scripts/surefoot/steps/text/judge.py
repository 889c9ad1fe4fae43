"""Scores the fine-tuned models against their baselines, and exports the best by validation."""

from functools import partial
from pathlib import Path

from surefoot.artifacts import MANIFEST, Job
from surefoot.artifacts.facts import XlnetFacts
from surefoot.config.sections.xlnet import XlnetFinetuneSettings
from surefoot.graph import Context, Node, cached_per_task
from surefoot.steps.text import (
    find_seen_rows,
    finetune,
    fit_linear,
    pretrain,
    read_labels,
    tokenizer,
)
from surefoot.wording.scores import SUFFIXES

VERDICT_FILES = [
    *(f"metrics{suffix}" for suffix in SUFFIXES),
    "predictions.csv",
    "classifier",
    MANIFEST,
]


@cached_per_task
def node(context: Context) -> Node:
    folder = Path("xlnet/finetune", context.task.name or "")
    baseline = "the starting checkpoint" if finetune.baseline_weights(context) else "random weights"
    return Node(
        run,
        version=6,
        **context.of_task("judge"),
        settings={
            "repeats": context.setting("xlnet.finetune.repeats"),
            "baseline": baseline,
            "base_model": context.xlnet.model.hub or "",
            **context.credits_setting("xlnet.corpus", "xlnet.finetune"),
        },
        inputs={
            "model": pretrain.node(context),
            "tokenizer": tokenizer.node(context),
            "labelled": read_labels.node(context),
            "runs": finetune.nodes(context),
            "seen": find_seen_rows.node(context),
            "linear": fit_linear.node(context),
        },
        public={str(folder / name): name for name in VERDICT_FILES},
        runtime="xlnet",
    )


def run(
    job: Job,
    *,
    runs: list[Path],
    model: Path,
    tokenizer: Path,
    labelled: Path,
    seen: Path,
    linear: Path | None = None,
) -> None:
    from surefoot.finetuning.judging import judge
    from surefoot.xlnet.finetuning import describe_export
    from surefoot.xlnet.weights import settings_of

    trained, pieces = job.read(model, "xlnet"), job.read(tokenizer, "tokenizer")
    was_searched = "corpus" in job.read(seen, "seen_rows").manifest.inputs
    if trained.facts_as(XlnetFacts)["metrics"]["steps"] and not was_searched:
        job.notice(
            "Whether your records hold test rows was not checked, since that needs their text."
        )
    describe = partial(describe_export, trained, pieces, job.config)
    can_export = settings_of(trained)[0].fits_transformers
    judge(
        job, XlnetFinetuneSettings, runs, labelled, seen, linear, describe if can_export else None
    )
