"""An XLNet that the user brings, loaded strictly: a missing weight would silently stay random."""

from pathlib import Path

import torch

from surefoot.artifacts import Job
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings
from surefoot.disk import checksum
from surefoot.disk.fingerprints import Fingerprints
from surefoot.errors import UserError
from surefoot.runner.weights import read_foreign
from surefoot.xlnet.model import XLNet
from surefoot.xlnet.weights import public_views, set_weights

OUTPUT_BIAS = "lm_loss.bias"


def seen_by(start: Path) -> Fingerprints:
    return Fingerprints.read(XlnetFiles.under(start).config.parent)


def load_pretrained(
    job: Job, start: Path, shape: ModelSettings, train: PretrainSettings, pieces: int
) -> XLNet:
    """Loads an XLNet from `start`, its folder or its weights. Its config overrules `shape`."""
    files = XlnetFiles.under(start)
    stated, vocab_size = files.stated()
    if vocab_size != pieces:
        raise UserError(
            f"The model of {files.config} has {vocab_size} pieces, and the tokenizer {pieces}. Set "
            "xlnet.tokenizer.path to the spiece.model that it was trained with."
        )
    job.inputs["start"] = checksum(files.weights)
    model = XLNet(shape.model_copy(update=stated), vocab_size, train.dropout, train.dropatt)
    stored = {
        name if name.startswith(("transformer.", "lm_loss.")) else f"transformer.{name}": tensor
        for name, tensor in read_foreign(files.weights).items()
    }
    if OUTPUT_BIAS not in stored:
        job.notice(f"{files.weights} has no language-model head, so the output's bias starts at 0.")
        stored[OUTPUT_BIAS] = torch.zeros(vocab_size)
    way_out = "Bring the config that belongs to it."
    views = public_views(model.state_dict(), model.settings)
    for name, view in views.items():
        if name not in stored or stored[name].shape != view.shape:
            raise UserError(f"{files.weights} has no {name} of shape {list(view.shape)}. {way_out}")
    if extra := sorted(
        n for n in stored.keys() - views.keys() if n.startswith("transformer.layer.")
    ):
        raise UserError(
            f"{files.weights} has {extra[0]}, for which its config has no place. {way_out}"
        )
    set_weights(model, stored)
    if not all(torch.equal(view, stored[name].float()) for name, view in views.items()):
        raise UserError(
            f"{files.weights} holds NaN, or biases for each layer against untie_r: false. {way_out}"
        )
    return model
