"""Fine-tunes the pretrained model, or its baseline, with one seed."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.sections.xlnet import TABLE_KEYS
from surefoot.graph.context import Context
from surefoot.graph.declaring import once_a_task
from surefoot.graph.node import Input, Node
from surefoot.steps.text import find_seen_rows, pretrain, read_checkpoint, read_labels, tokenizer


def baseline_weights(given: Context) -> Input | None:
    """Returns what the baseline starts from. None stands for random weights."""
    # With no step of our own, the starting checkpoint is the pretrained model itself.
    return read_checkpoint.starting_weights(given) if given.xlnet.train.steps else None


def _repeat(given: Context, arm: str, repeat: int, first: Node | None = None) -> Node:
    training = given.setting("xlnet.finetune", without=("name", "repeats", *TABLE_KEYS))
    has_choice = len(given.task.rate_factors) > 1
    settings: dict[str, object] = {"finetune": training, "arm": arm, "repeat": repeat}
    if given.task.task == "tagging":  # In place of a version, which all tasks share.
        settings["tagged_pieces"] = "all"
    # A baseline needs only the shape, so that variants of the pretraining share it. With no
    # pretraining, the shape may be that of a model which is yet to be downloaded.
    if needs_only_shape := arm == "baseline" and given.xlnet.train.steps > 0:
        settings["shape"] = given.setting("xlnet.model", without=("path", "hub", "revision"))
    return Node(
        run,
        version=2,
        name=(name := f"{given.of_task('finetune')['name']}_{arm}_{repeat}"),
        task=given.task.name or "",
        # A job that tries all rates takes longer, and a rehearsal times one job of each rule.
        rule="choose_rates" if has_choice and not first else "finetune",
        seed=given.study.seed,
        settings=settings,
        inputs={
            "model": None if needs_only_shape else pretrain.node(given),
            "tokenizer": tokenizer.node(given),
            "labelled": read_labels.node(given),
            "start": baseline_weights(given) if arm == "baseline" else None,
            "first": first if has_choice else None,
            "seen": find_seen_rows.node(given) if read_checkpoint.has_fingerprints(given) else None,
        },
        runtime="xlnet",
        devices="one",
        trainings={name: training.key},
    )


@once_a_task
def nodes(given: Context) -> list[Node]:
    firsts = {arm: _repeat(given, arm, 0) for arm in ("pretrained", "baseline")}
    later = range(1, given.task.repeats)
    others = (_repeat(given, arm, n, first) for n in later for arm, first in firsts.items())
    return [*firsts.values(), *others]


def run(
    job: Job,
    *,
    tokenizer: Path,
    labelled: Path,
    model: Path | None = None,
    start: Path | None = None,
    first: Path | None = None,
    seen: Path | None = None,
) -> None:
    from surefoot.xlnet.finetuning.job import finetune

    finetune(
        job,
        model=model,
        tokenizer=tokenizer,
        labelled=labelled,
        start=start,
        first=first,
        seen=seen,
    )
