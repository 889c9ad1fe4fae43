"""Fine-tunes the pretrained model, or its baseline, with one seed."""

from functools import partial
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.sections.xlnet import TABLE_SETTINGS, FinetuneSettings
from surefoot.graph import Context, Input, Node, cached_per_task
from surefoot.steps.text import find_seen_rows, pretrain, read_checkpoint, read_labels, tokenizer


def baseline_weights(context: Context) -> Input | None:
    """Returns the weights that the baseline starts from, or None for random ones."""
    # With no step of our own, the starting checkpoint is the pretrained model itself.
    return read_checkpoint.starting_weights(context) if context.xlnet.train.steps else None


def _repeat(context: Context, arm: str, repeat: int, first: Node | None = None) -> Node:
    training = context.setting("xlnet.finetune", without=("name", "repeats", *TABLE_SETTINGS))
    has_choice = len(context.task.rate_factors) > 1
    settings: dict[str, object] = {"finetune": training, "arm": arm, "repeat": repeat}
    if context.task.task == "tagging":  # A new version would make every task train again.
        settings["tagged_pieces"] = "all"
    # A baseline needs only the shape, so that variants of the pretraining share it. With no
    # pretraining, the shape may be that of a model which is yet to be downloaded.
    if needs_only_shape := arm == "baseline" and context.xlnet.train.steps > 0:
        settings["shape"] = context.setting("xlnet.model", without=("path", "hub", "revision"))
    return Node(
        run,
        version=2,
        name=(name := f"{context.of_task('finetune')['name']}_{arm}_{repeat}"),
        task=context.task.name or "",
        # A job that tries all rates takes longer, and a rehearsal times one job of each rule.
        rule="choose_rates" if has_choice and not first else "finetune",
        seed=context.study.seed,
        settings=settings,
        inputs={
            "model": None if needs_only_shape else pretrain.node(context),
            "tokenizer": tokenizer.node(context),
            "labelled": read_labels.node(context),
            "start": baseline_weights(context) if arm == "baseline" else None,
            "first": first if has_choice else None,
            "seen": find_seen_rows.node(context)
            if read_checkpoint.has_fingerprints(context)
            else None,
        },
        runtime="xlnet",
        devices="one",
        trainings={name: training.name},
    )


@cached_per_task
def nodes(context: Context) -> list[Node]:
    firsts = {arm: _repeat(context, arm, 0) for arm in ("pretrained", "baseline")}
    later = range(1, context.task.repeats)
    others = (_repeat(context, arm, n, first) for n in later for arm, first in firsts.items())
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
    from surefoot.finetuning.job import finetune
    from surefoot.text.encoding import Encoder
    from surefoot.xlnet.export import tokenizer_of
    from surefoot.xlnet.finetuning import XLNetWithHead, starting_point

    pieces = job.read(tokenizer, "tokenizer")
    if trained := job.read(model, "xlnet") if model else None:
        trained.require("tokenizer", pieces.digest)
    encoder, dropout = Encoder.of(pieces), job.setting("finetune", FinetuneSettings).dropout
    xlnet = partial(starting_point, job, trained, start, len(encoder.vocabulary), dropout)
    finetune(
        job,
        lambda task: tokenizer_of(encoder, task.word),
        lambda *head: XLNetWithHead(xlnet(), *head),
        labelled,
        first,
        seen,
    )
