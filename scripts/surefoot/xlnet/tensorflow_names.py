"""The original's variables under the names that transformers uses. It needs no PyTorch."""

import re
from collections.abc import Mapping

import numpy as np

OPTIMISER_STATE = re.compile(r"/(Adam(_1)?|adam_[mv])$|^global_step$|^beta[12]_power$")
RENAMED = (
    (r"^layer_(\d+)", r"transformer.layer.\1"),
    (r"(rel_attn/.)/kernel", r"\1"),
    (r"kernel|gamma", "weight"),
    (r"beta", "bias"),
    (r"LayerNorm", "layer_norm"),
    (r"word_embedding/lookup_table", "transformer.word_embedding.weight"),
    (r"mask_emb/mask_emb", "transformer.mask_emb"),
    ("/", "."),
)


def under_public_names(variables: Mapping[str, np.ndarray], layers: int) -> dict[str, np.ndarray]:
    public = {}
    for key, value in variables.items():
        name = key.removeprefix("model/").removeprefix("transformer/")
        if re.fullmatch(r"r_._bias|seg_embed", name):  # all layers' in one, or shared by them
            for layer, own in enumerate(value if value.ndim > 2 else [value] * layers):
                public[f"transformer.layer.{layer}.rel_attn.{name}"] = own
            continue
        is_dense = re.search(r"ff/layer_./kernel", name)
        for old, new in RENAMED:
            name = re.sub(old, new, name)
        public[name] = np.ascontiguousarray(value.T) if is_dense else value
    return public
