"""Computes a frozen text encoder's token states for every caption, once for all trainers."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.inputs.artifacts import TEXT_ENCODER_FILES
from surefoot.config.inputs.text_encoders import encoder_folder
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps import download
from surefoot.steps.motion import verify_dataset


def _node(given: Context, owner: str, rule: str) -> Node | None:
    section, files = f"motion.{owner}.text_encoder", [[name] for name in TEXT_ENCODER_FILES]
    folder = encoder_folder(given.motion, owner)
    encoder = (
        given.files(f"{section}.path", str(folder))
        if folder
        else download.node(given, f"{owner}_encoder", section, files)
    )
    if not encoder:
        return None
    return Node(
        run,
        version=2,
        name=rule,
        inputs={"dataset": verify_dataset.node(given), "encoder": encoder},
        runtime="motion",
        devices="one",
    )


@once
def of_evaluator(given: Context) -> Node | None:
    return _node(given, "evaluator", "encode_captions")


@once
def of_model(given: Context) -> Node | None:
    """Where the model names the evaluator's encoder, the two share their states."""
    own = given.motion.model.text_encoder
    if own.is_set and own == given.motion.evaluator.text_encoder:
        return of_evaluator(given)
    return _node(given, "model", "encode_model_captions")


def run(job: Job, *, dataset: Path, encoder: Path) -> None:
    """`encoder` is a file in the encoder's folder."""
    from surefoot.motion_lm.training.caption_states import encode_captions

    encode_captions(job, job.read(dataset, "samples"), encoder.parent)
