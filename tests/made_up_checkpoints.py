"""A checkpoint in MotionGPT3's layout, and the GPT-2 that goes with it."""

import argparse
import collections
import json

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers


def write_checkpoint(motion_reference, parent):
    """The original's own tensors, as Lightning stores them."""
    prefixes = {"vae": "vae.", "mot": "lm.language_model.", "diffusion": "lm.diffloss."}
    weights = {
        prefix + name: tensor
        for part, prefix in prefixes.items()
        for name, tensor in load_file(motion_reference / part / "weights.safetensors").items()
    }
    weights |= {
        f"lm.motion_und_head.layers.{n}": w
        for n, w in torch.nn.Linear(16, 128).state_dict().items()
    }
    weights |= {"lm.fake_latent": torch.ones(4, 32), "_losses.count": torch.zeros(())}
    extras = {"hyper_parameters": argparse.Namespace(seen=collections.defaultdict(list, a=[1]))}
    torch.save({"state_dict": weights, **extras}, parent / "original.ckpt")
    return parent / "original.ckpt"


def write_gpt2(parent):
    """All that a checkpoint needs of a GPT-2: its tokenizer, and its number of heads."""
    (folder := parent / "gpt2").mkdir()
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "walks": 1}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    shape = {"vocab_size": 64, "eos_token_id": 63, "n_head": 4, "n_layer": 3, "n_embd": 32}
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"} | shape))
    (folder / "model.safetensors").touch()
    return folder
