"""The text branch's starting point: a GPT-2 folder, read strictly, or one trained on the captions."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from surefoot.artifacts.files import read_json, write_json
from surefoot.errors import UserError
from surefoot.mocap.samples import MotionData, Sample
from surefoot.motion_lm.backbone import BackboneShape, TextModel
from surefoot.motion_lm.packing import Packed, count_targets, pack
from surefoot.motion_lm.phrasings import TASKS, draw_wording, without_motion
from surefoot.motion_lm.vocabulary import MOST_TOKENS, Vocabulary
from surefoot.runner.task import Task, device_of, epoch_rows, on_device
from surefoot.runner.weights import WEIGHTS, save_weights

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
    """Our tensors under GPT-2's names. It stores matrices as [in, out]."""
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
    """Every weight must be there: a missing one would silently stay random."""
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
    try:
        stored = safetensors.torch.load_file(folder / WEIGHTS)
    except SafetensorError as error:
        raise UserError(f"{folder / WEIGHTS} is damaged ({error}). Download it again.") from error
    stored = {name.removeprefix("transformer."): tensor for name, tensor in stored.items()}
    for name, view in _gpt2_views(model).items():
        if name not in stored or stored[name].shape != view.shape:
            raise UserError(
                f"{folder / WEIGHTS} has no {name} of shape {list(view.shape)}. {way_out}"
            )
        view.copy_(stored[name])
    return model


class Lines(NamedTuple):
    packed: Packed
    targets_in_whole_batch: int


class NextToken(Task[Lines]):
    """On the wording of all tasks, filled with training captions and with the motions left out."""

    def __init__(
        self, model: TextModel, vocabulary: Vocabulary, data: MotionData, batch_size: int, seed: int
    ) -> None:
        super().__init__(batch_size)
        self.model, self.vocabulary, self.data, self.seed = model, vocabulary, data, seed

    def _lines(self, samples: list[Sample], rows: range, rng: np.random.Generator) -> Lines:
        sequences, size = [], self.vocabulary.size
        for sample in samples:
            *wording, slots = draw_wording(
                list(TASKS), sample, sample.length, self.data.skeleton.fps, rng
            )
            prompt, answer = map(without_motion, wording)
            sequences.append(self.vocabulary.exchange(prompt, answer, slots).ids)
        return Lines(pack(sequences[rows.start : rows.stop], size), count_targets(sequences, size))

    def batch(self, step: int, rows: range) -> Lines:
        samples = self.data.splits["train"]
        chosen = [
            samples[row] for row in epoch_rows(len(samples), self.batch_size, self.seed, step)
        ]
        return self._lines(chosen, rows, np.random.default_rng([self.seed, step]))

    def loss(self, batch: Lines) -> Tensor:
        total: Tensor = self.model(batch.packed)
        return total / batch.targets_in_whole_batch

    def validate(self) -> dict[str, float]:
        samples = self.data.splits["val"][:256]
        lines = self._lines(samples, range(len(samples)), np.random.default_rng(0))
        return {"val_loss": float(self.loss(on_device(lines, device_of(self))))}
