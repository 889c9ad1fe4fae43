"""Fine-tunes the pretrained model, or its baseline, with one seed."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from surefoot.artifacts import Job
from surefoot.config.sections.text import TABLE_SETTINGS
from surefoot.config.sections.xlnet import XlnetFinetuneSettings
from surefoot.graph import Context, Input, Node, cached_per_task
from surefoot.steps.text import find_seen_rows, pretrain, read_checkpoint, read_labels, tokenizer

ARMS = "pretrained", "baseline"


def baseline_weights(context: Context) -> Input | None:
    """Returns the weights that the baseline starts from, or None for random ones."""
    # With no step of our own, the starting checkpoint is the pretrained model itself.
    return read_checkpoint.starting_weights(context) if context.xlnet.train.steps else None


def repeats_of(context: Context, arms: Sequence[str], declare: Callable[..., Node]) -> list[Node]:
    """Declares each arm's repeats. `declare` takes an arm, and the shared arguments of `Node`."""
    training = context.setting(
        f"{context.branch}.finetune", without=("name", "repeats", *TABLE_SETTINGS)
    )
    has_choice, named = len(context.task.rate_factors) > 1, context.of_task("finetune")

    def repeat(arm: str, number: int, first: Node | None = None) -> Node:
        return declare(
            arm,
            name=(name := f"{named['name']}_{arm}_{number}"),
            task=named["task"],
            # A job that tries all rates takes longer, and a rehearsal times one job of each rule.
            rule=("choose_rates" if has_choice and not first else "finetune")
            + ("_encoder" if context.branch == "encoder" else ""),
            seed=context.study.seed,
            settings={"finetune": training, "arm": arm, "repeat": number},
            inputs={"labelled": read_labels.node(context), "first": first if has_choice else None},
            runtime=context.branch,
            devices="one",
            trainings={name: training.name},
        )

    firsts = {arm: repeat(arm, 0) for arm in arms}
    later = range(1, context.task.repeats)
    return [
        *firsts.values(),
        *(repeat(arm, n, first) for n in later for arm, first in firsts.items()),
    ]


def _of_xlnet(
    context: Context, arm: str, settings: dict[str, Any], inputs: dict[str, Any], **shared: Any
) -> Node:
    if context.task.task == "tagging":  # A new version would make every task train again.
        settings["tagged_pieces"] = "all"
    # A baseline needs only the shape, so that variants of the pretraining share it. With no
    # pretraining, the shape may be that of a model which is yet to be downloaded.
    if needs_only_shape := arm == "baseline" and context.xlnet.train.steps > 0:
        settings["shape"] = context.setting("xlnet.model", without=("path", "hub", "revision"))
    own = {
        "model": None if needs_only_shape else pretrain.node(context),
        "tokenizer": tokenizer.node(context),
        **inputs,
        "start": baseline_weights(context) if arm == "baseline" else None,
        "seen": find_seen_rows.node(context) if read_checkpoint.has_fingerprints(context) else None,
    }
    return Node(run, version=2, settings=settings, inputs=own, **shared)


@cached_per_task
def nodes(context: Context) -> list[Node]:
    return repeats_of(context, ARMS, partial(_of_xlnet, context))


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
    from surefoot.xlnet import weights
    from surefoot.xlnet.export import tokenizer_of
    from surefoot.xlnet.finetuning import XLNetWithHead, starting_point

    pieces = job.read(tokenizer, "tokenizer")
    if trained := job.read(model, "xlnet") if model else None:
        trained.require("tokenizer", pieces.digest)
    encoder, settings = Encoder.of(pieces), job.setting("finetune", XlnetFinetuneSettings)
    xlnet = partial(starting_point, job, trained, start, len(encoder.vocabulary), settings.dropout)
    if trained and job.setting("arm", str) == "pretrained":
        xlnet = partial(weights.load, trained, settings.dropout)
    finetune(
        job,
        settings,
        lambda task: tokenizer_of(encoder, task.word),
        lambda task, scale: XLNetWithHead(xlnet(), task, settings, scale),
        labelled,
        first,
        seen,
    )
