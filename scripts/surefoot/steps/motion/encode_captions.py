"""Computes a frozen text encoder's token states for every caption, once for all trainers."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.inputs.artifacts import TEXT_ENCODER_FILES, encoder_folder
from surefoot.graph import Context, Input, Node, cached
from surefoot.steps import download
from surefoot.steps.motion import splice_clips, verify_dataset


def _node(context: Context, owner: str, rule: str) -> Node | None:
    section, files = f"motion.{owner}.text_encoder", [[name] for name in TEXT_ENCODER_FILES]
    if folder := encoder_folder(context.motion, owner):
        encoder: Input | None = context.files(f"{section}.path", str(folder))
    else:
        encoder = download.node(context, f"{owner}_encoder", section, files)
    if not encoder:
        return None
    settings = getattr(context.motion, owner)
    return Node(
        run,
        version=3,
        name=rule,
        settings={
            "prefix": context.setting(f"{section}.prefix"),
            "is_brought": bool(settings.path),
            "with_paraphrases": owner == "model",
        },
        inputs={
            "dataset": verify_dataset.node(context),
            "encoder": encoder,
            "splices": splice_clips.node(context) if owner == "model" else None,
        },
        runtime="motion",
        devices="one",
    )


@cached
def of_evaluator(context: Context) -> Node | None:
    return _node(context, "evaluator", "encode_captions")


@cached
def of_model(context: Context) -> Node | None:
    return _node(context, "model", "encode_model_captions")


def run(job: Job, *, dataset: Path, encoder: Path, splices: Path | None = None) -> None:
    """`encoder` is a file in the encoder's folder."""
    from surefoot.motion_lm.training.caption_states import encode_captions

    drawn = job.read(splices, "splices") if splices else None
    encode_captions(job, job.read(dataset, "samples"), encoder.parent, drawn)
