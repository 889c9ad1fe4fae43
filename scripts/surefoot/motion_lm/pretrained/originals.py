"""The checkpoints of MLD and MotionGPT3. Their shapes are read from their tensors."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from surefoot.config.sections.motion import HeadSettings, VaeShape
from surefoot.errors import UserError
from surefoot.motion_lm.model import Network
from surefoot.motion_lm.network.backbone import BackboneShape, TextModel
from surefoot.motion_lm.prompts.vocabulary import DELIMITERS
from surefoot.motion_lm.vae.mld import Vae

Weights = Mapping[str, Tensor]
BLOCK_NAMES = {
    "ln_1": "ln_1.fn.{}",
    "ln_2": "ln_2.fn.{}",
    "qkv": "c_attn.fn.{}",
    "attended": "c_proj.fn.{}",
    "expand": "mlp.fn.{}.c_fc",
    "contract": "mlp.fn.{}.c_proj",
}
NULL_CONDITION = "lm.fake_latent"


@contextmanager
def in_layout_of(program: str, path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UserError(
            f"{path} is no checkpoint of {program}: it has no {error.args[0]}. Name one that is."
        ) from error
    except RuntimeError as error:
        said = " ".join(str(error).split())
        raise UserError(f"{path} does not have {program}'s layout: {said:.300}") from error


def _under(weights: Weights, prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def _count(weights: Weights, prefix: str) -> int:
    return len(
        {match[0] for name in weights if (match := re.match(rf"{re.escape(prefix)}\d+", name))}
    )


def _loaded[M: nn.Module](module: M, weights: Weights) -> M:
    module.load_state_dict(weights)
    return module.eval()


def mld_vae(weights: Weights, heads: int) -> Vae:
    width, features = weights["vae.skel_embedding.weight"].shape
    shape = VaeShape(
        width=width,
        feed_forward=len(weights["vae.encoder.middle_block.linear1.weight"]),
        layers=2 * _count(weights, "vae.encoder.input_blocks.") + 1,
        heads=heads,
        frames_per_token=1,
        architecture="mld",
        log_variance_offset=0,
    )
    return _loaded(Vae(shape, features), _under(weights, "vae."))


def backbone_weights(theirs: Weights) -> dict[str, Tensor]:
    """Returns the original's language model under our names. It stores matrices as [in, out]."""
    table = theirs["transformer.wte.weight"]
    ours = {
        "text.embedding.weight": table[:-DELIMITERS],
        "delimiters": table[-DELIMITERS:],
        "text.positions.weight": theirs["transformer.wpe.weight"],
        "motion.embedding.weight": theirs["pre_processors.1.weight"],
    }
    for copy, branch in enumerate(("text", "motion")):
        for kind in ("weight", "bias"):
            ours[f"{branch}.ln_f.{kind}"] = theirs[f"transformer.ln_f.fn.{copy}.{kind}"]
            for layer in range(_count(theirs, "transformer.h.")):
                for name, original in BLOCK_NAMES.items():
                    stored = theirs[f"transformer.h.{layer}.{original.format(copy)}.{kind}"]
                    ours[f"{branch}.blocks.{layer}.{name}.{kind}"] = stored.t()
    return ours


def motiongpt3_network(weights: Weights, heads: int, dropout: float) -> Network:
    pieces, width = weights["lm.language_model.transformer.wte.weight"].shape
    positions = len(weights["lm.language_model.transformer.wpe.weight"])
    layers = _count(weights, "lm.language_model.transformer.h.")
    head_width, latent = weights["lm.diffloss.net.input_proj.weight"].shape
    blocks = _count(weights, "lm.diffloss.net.res_blocks.")
    text = TextModel(BackboneShape(pieces - DELIMITERS, positions, width, layers, heads), dropout)
    head = HeadSettings(
        head_width=head_width, head_blocks=blocks, prediction="epsilon", dropout=dropout
    )
    network = Network(text, head, VaeShape(width=latent, architecture="mld"))
    parts = {
        "backbone": backbone_weights(_under(weights, "lm.language_model.")),
        "reader": _under(weights, "lm.motion_und_head.layers."),
        "head": _under(weights, "lm.diffloss.net."),
    }
    null = weights.get(NULL_CONDITION, torch.zeros_like(network.null_condition))
    ours = {f"{part}.{name}": tensor for part, own in parts.items() for name, tensor in own.items()}
    return _loaded(network, ours | {"null_condition": null.reshape_as(network.null_condition)})
