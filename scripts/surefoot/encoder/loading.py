"""Loads and saves an encoder and its tokenizer as transformers does, but strictly."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM, AutoTokenizer
from transformers.utils import logging

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import EncoderFacts
from surefoot.disk import read_json, write_json
from surefoot.encoder.layers import with_faster_layers
from surefoot.errors import UserError

logging.disable_progress_bar()  # type: ignore[no-untyped-call]
logging.set_verbosity_error()  # type: ignore[no-untyped-call]


def load(folder: Path, kind: Any = AutoModelForMaskedLM, **config: Any) -> tuple[Any, list[str]]:
    """Returns a network of that auto class, and the weights of its head that start at random."""
    try:
        network, found = kind.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **config
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"transformers cannot load {folder} with {kind.__name__} ({error!s:.200}). If its "
            "files "
            "are whole, name another model."
        ) from error
    missing = sorted(found["missing_keys"])
    for name in missing:
        if name.startswith(f"{network.base_model_prefix}.") and ".pooler." not in name:
            raise UserError(
                f"The weights in {folder} lack {name}, which would stay random. Bring the weights "
                "that belong to its config.json."
            )
    return with_faster_layers(network), missing


def load_masked(model: Artifact) -> Any:
    if not model.facts_as(EncoderFacts)["has_head"]:
        raise UserError(
            "encoder.model has no weights for its masked language head, so it can only be "
            "fine-tuned. Name a model that has them, or remove encoder.corpus and "
            "encoder.minimal_pairs."
        )
    model.check_files()
    return load(model.folder)[0]


def weights_of(network: nn.Module) -> dict[str, Tensor]:
    """Names each tensor once. transformers ties the output layer to the embeddings again."""
    first: dict[tuple[int, torch.Size], tuple[str, Tensor]] = {}
    for name, weight in network.state_dict().items():
        first.setdefault((weight.data_ptr(), weight.shape), (name, weight))
    return dict(first.values())


def tokenizer_in(folder: Path, **options: Any) -> Any:
    try:
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # The library `tokenizers` raises nothing narrower.
        raise UserError(
            f"transformers finds no tokenizer in {folder} ({error!s:.200}). Save the model's own "
            "beside it, with `save_pretrained`."
        ) from error


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """transformers would note where the files came from, which may be a path of this machine."""
    tokenizer.save_pretrained(folder)
    stated = read_json(config := folder / "tokenizer_config.json")
    write_json(
        config, {k: v for k, v in stated.items() if not k.endswith(("_file", "_path", "is_local"))}
    )


def plain(tokenizer: Any) -> Tokenizer:
    """Returns what encodes for a tokenizer of transformers'. To it, "[SEP]" is only text."""
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True
    return backend


def segments_for(tokenizer: Any, seg_id: Tensor) -> dict[str, Tensor]:
    """Returns the argument that tells two texts apart, for a model that takes one."""
    return {"token_type_ids": seg_id} if "token_type_ids" in tokenizer.model_input_names else {}
