"""Fine-tunes the pretrained model, or its baseline, once."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.xlnet import TABLE_KEYS
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Input, Node
from surefoot.steps.text import pretrain, read_checkpoint, read_labels, tokenizer


def baseline_weights(given: Context) -> Input | None:
    """What the baseline starts from. None stands for random weights."""
    # With no step of our own, the starting checkpoint is the pretrained model itself.
    return read_checkpoint.starting_weights(given) if given.xlnet.train.steps else None


@once
def nodes(given: Context) -> list[Node]:
    training = given.setting("xlnet.finetune", without=("repeats", *TABLE_KEYS))
    return [
        Node(
            run,
            version=2,
            name=(name := f"finetune_{arm}_{repeat}"),
            rule="finetune",
            seed=given.study.seed,
            settings={"finetune": training, "arm": arm, "repeat": repeat},
            inputs={
                "model": pretrain.node(given),
                "tokenizer": tokenizer.node(given),
                "labelled": read_labels.node(given),
                "start": baseline_weights(given) if arm == "baseline" else None,
            },
            runtime="xlnet",
            devices="one",
            trainings={name: training.key},
        )
        for repeat in range(given.xlnet.finetune.repeats)
        for arm in ("pretrained", "baseline")
    ]


def run(
    job: Job, *, model: Path, tokenizer: Path, labelled: Path, start: Path | None = None
) -> None:
    from surefoot.xlnet.finetuning import finetune

    finetune(job, model=model, tokenizer=tokenizer, labelled=labelled, start=start)
