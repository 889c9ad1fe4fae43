"""Checks the released encoder and its tokenizer, and stores them as later steps read them."""

from pathlib import Path

from surefoot.artifacts import Job, folder_of
from surefoot.config.inputs.checkpoints import TORCH_WEIGHTS
from surefoot.config.inputs.encoder_model import TOKENIZER_FILES, EncoderShape
from surefoot.disk import FINGERPRINTS
from surefoot.graph import Context, Node, cached
from surefoot.graph.users_files import ENCODER
from surefoot.steps import download


@cached
def node(context: Context) -> Node:
    needed, optional = [["config.json"], TORCH_WEIGHTS], [*TOKENIZER_FILES, FINGERPRINTS]
    start = context.files(ENCODER) or download.node(
        context, "encoder", "encoder.model", needed, optional
    )
    shape = context.encoder_shape or EncoderShape()
    weights = shape.width * (shape.vocab_size + 12 * shape.layers * shape.width)
    return Node(
        run, version=1, inputs={"start": start}, runtime="encoder", gb=2 + 20 * weights / 1e9
    )


def run(job: Job, *, start: Path) -> None:
    from surefoot.encoder.bringing import bring

    bring(job, start.parent if start.name == "config.json" else folder_of(start))
