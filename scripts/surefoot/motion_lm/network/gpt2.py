"""GPT-2's folder, written and read strictly."""

from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from surefoot.config.inputs.artifacts import model_files
from surefoot.disk import read_json, write_json
from surefoot.errors import UserError
from surefoot.motion_lm.network.backbone import BackboneShape, TextModel
from surefoot.motion_lm.prompts.vocabulary import MOST_TOKENS, Vocabulary
from surefoot.runner.weights import WEIGHTS, read_foreign, save_weights

SHAPE_KEYS = ("vocab_size", "n_positions", "n_embd", "n_layer", "n_head")
ARITHMETIC = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
BLOCK_NAMES = {
    "ln_1": "ln_1",
    "ln_2": "ln_2",
    "qkv": "attn.c_attn",
    "attended": "attn.c_proj",
    "expand": "mlp.c_fc",
    "contract": "mlp.c_proj",
}


def _gpt2_views(model: TextModel) -> dict[str, Tensor]:
    """Returns our tensors under GPT-2's names. It stores matrices as [in, out]."""
    views = {"wte.weight": model.embedding.weight, "wpe.weight": model.positions.weight}
    views |= {f"ln_f.{name}": tensor for name, tensor in model.ln_f.named_parameters()}
    for name, tensor in model.blocks.named_parameters():
        layer, part, kind = name.split(".")
        views[f"h.{layer}.{BLOCK_NAMES[part]}.{kind}"] = tensor.t()
    return views


def save_gpt2(model: TextModel, end_of_text: int, folder: Path) -> None:
    shape = dict(zip(SHAPE_KEYS, vars(model.shape).values(), strict=True))
    ends = {"bos_token_id": end_of_text, "eos_token_id": end_of_text}
    write_json(folder / "config.json", ARITHMETIC | shape | ends)
    save_weights(_gpt2_views(model), folder / WEIGHTS)


@torch.no_grad()
def load_gpt2(folder: Path, dropout: float = 0.0) -> TextModel:
    """Loads a GPT-2. Every weight must be there: a missing one would silently stay random."""
    config, way_out = read_json(folder / "config.json"), "Bring a standard GPT-2."
    for key, expected in ARITHMETIC.items():
        if config.get(key, expected) != expected:
            raise UserError(
                f"{folder}/config.json has {key} {config[key]!r}, not {expected!r}. {way_out}"
            )
    for key in (*SHAPE_KEYS, "eos_token_id"):
        if not isinstance(config.get(key), int):
            raise UserError(f"{folder}/config.json has no number for {key}. {way_out}")
    if config["n_positions"] < MOST_TOKENS:
        raise UserError(f"{folder}/config.json has n_positions under {MOST_TOKENS}. {way_out}")
    model = TextModel(BackboneShape(*(config[key] for key in SHAPE_KEYS)), dropout)
    stored = read_foreign(weights := model_files(folder)[1])
    stored = {name.removeprefix("transformer."): tensor for name, tensor in stored.items()}
    for name, view in _gpt2_views(model).items():
        if name not in stored or stored[name].shape != view.shape:
            raise UserError(f"{weights} has no {name} of shape {list(view.shape)}. {way_out}")
        view.copy_(stored[name])
    return model


def load_vocabulary(folder: Path) -> Vocabulary:
    config = read_json(folder / "config.json")
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # The library raises nothing narrower.
        raise UserError(
            f"{folder}/tokenizer.json is damaged ({error}). Download it again."
        ) from error
    size, end_of_text = config["vocab_size"], config["eos_token_id"]
    if (needed := max(tokenizer.get_vocab_size(), end_of_text + 1)) > size:
        raise UserError(
            f"{folder}: the tokenizer and eos_token_id need {needed} ids, and the model has "
            f"{size}. Bring the files that belong together."
        )
    return Vocabulary(tokenizer, size, end_of_text)
