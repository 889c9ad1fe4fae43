"""Scores the fine-tuned encoders against their baselines, and exports the best by validation."""

from functools import partial
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.sections.encoder import EncoderFinetuneSettings
from surefoot.graph import Context, Node, cached_per_task, target
from surefoot.steps.encoder import finetune_encoder, pretrain_encoder
from surefoot.steps.text import fit_linear, read_labels
from surefoot.steps.text.gather_verdicts import gathered
from surefoot.steps.text.judge import VERDICT_FILES


@cached_per_task
def node(context: Context) -> Node:
    folder, hub = Path("encoder/finetune", context.task.name or ""), context.encoder.model.hub
    named = context.of_task("judge")
    return Node(
        run,
        version=1,
        name=named["name"],
        rule="judge_encoder",
        task=named["task"],
        settings={
            "baseline": "the released model",
            "released": hub or "the encoder",
            "base_model": hub or "",
            **context.credits_setting("encoder.corpus", "encoder.finetune"),
        },
        inputs={
            "model": pretrain_encoder.node(context),
            "labelled": read_labels.node(context),
            "runs": finetune_encoder.nodes(context),
            "seen": finetune_encoder.seen_rows(context),
            "linear": fit_linear.node(context),
        },
        public={str(folder / name): name for name in VERDICT_FILES},
        runtime="encoder",
    )


@target("encoder")
def verdicts(context: Context) -> Node | None:
    return gathered(context, list(map(node, context.tasks)))


def run(
    job: Job,
    *,
    runs: list[Path],
    model: Path,
    labelled: Path,
    seen: Path,
    linear: Path | None = None,
) -> None:
    from surefoot.encoder.export import describe_export
    from surefoot.finetuning.judging import judge

    describe = partial(describe_export, job.read(model, *pretrain_encoder.KINDS), job.config)
    judge(job, EncoderFinetuneSettings, runs, labelled, seen, linear, describe)
