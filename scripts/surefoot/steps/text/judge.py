"""Scores the fine-tuned models against their baselines, and exports the best by validation."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.artifacts.scores import SUFFIXES
from surefoot.graph.context import Context
from surefoot.graph.declaring import once_a_task
from surefoot.graph.node import Node
from surefoot.steps.text import (
    find_seen_rows,
    finetune,
    fit_linear,
    pretrain,
    read_labels,
    tokenizer,
)

VERDICT_FILES = [*(f"metrics{suffix}" for suffix in SUFFIXES), "predictions.csv", "classifier"]


@once_a_task
def node(given: Context) -> Node:
    folder = Path("xlnet/finetune", given.task.name or "")
    baseline = "the starting checkpoint" if finetune.baseline_weights(given) else "random weights"
    return Node(
        run,
        version=6,
        **given.of_task("judge"),
        settings={
            "repeats": given.setting("xlnet.finetune.repeats"),
            "baseline": baseline,
            "base_model": given.xlnet.model.hub or "",
        },
        inputs={
            "model": pretrain.node(given),
            "tokenizer": tokenizer.node(given),
            "labelled": read_labels.node(given),
            "runs": finetune.nodes(given),
            "seen": find_seen_rows.node(given),
            "linear": fit_linear.node(given),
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
    from surefoot.xlnet.finetuning.judging import judge

    judge(
        job,
        runs=runs,
        model=model,
        tokenizer=tokenizer,
        labelled=labelled,
        seen=seen,
        linear=linear,
    )
