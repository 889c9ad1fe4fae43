"""XLNet's weights under the names and shapes that transformers uses, in which we store them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import XlnetFacts
from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings
from surefoot.disk import read_json, write_json
from surefoot.disk.fingerprints import Fingerprints
from surefoot.runner.history import Trained
from surefoot.runner.weights import WEIGHTS, load_views, save_weights
from surefoot.xlnet.model import XLNet

FORMAT_VERSION = 1
EMBEDDING = "transformer.word_embedding.weight"
BIASES = {"content": "r_w_bias", "position": "r_r_bias", "segment": "r_s_bias"}
SAME_SHAPE = {
    "attention_norm": "rel_attn.layer_norm",
    "expand": "ff.layer_1",
    "contract": "ff.layer_2",
    "output_norm": "ff.layer_norm",
}


def public_views(ours: Mapping[str, Tensor], settings: ModelSettings) -> dict[str, Tensor]:
    """Returns views into our tensors: read them to save, and write to them to load."""
    heads = settings.n_head, settings.d_head
    views = {
        EMBEDDING: ours["embedding.weight"],
        "transformer.mask_emb": ours["mask_embedding"].view(1, 1, -1),
        "lm_loss.bias": ours["output_bias"],
    }
    for number in range(settings.n_layer):
        own, public = f"layers.{number}", f"transformer.layer.{number}"
        weight = {n: ours[f"{own}.attention.{n}.weight"] for n in ("query", "position", "output")}
        key, value = ours[f"{own}.attention.key_value.weight"].chunk(2)
        matrices = weight["query"].T, key.T, value.T, weight["position"].T, weight["output"]
        for letter, matrix in zip("qkvro", matrices, strict=True):
            views[f"{public}.rel_attn.{letter}"] = matrix.unflatten(1, heads)
        views[f"{public}.rel_attn.seg_embed"] = ours[f"{own}.attention.segments"]
        for name, theirs in BIASES.items():
            bias = ours[f"biases.{number if settings.untie_r else 0}.{name}"]
            views[f"{public}.rel_attn.{theirs}"] = bias.view(heads)
        for name, theirs in SAME_SHAPE.items():
            for part in ("weight", "bias"):
                views[f"{public}.{theirs}.{part}"] = ours[f"{own}.{name}.{part}"]
    return views


def set_weights(model: XLNet, public: Mapping[str, Tensor]) -> None:
    with torch.no_grad():
        for name, view in public_views(model.state_dict(), model.settings).items():
            view.copy_(public[name].view_as(view))


def publish(
    job: Job,
    model: XLNet,
    settings: PretrainSettings,
    trained: Trained,
    tokenizer: str,
    seen: Fingerprints,
) -> None:
    """`config.json` has the original's keys. `tokenizer` is that artifact's digest."""
    extra = {"n_token": model.embedding.num_embeddings, "format_version": FORMAT_VERSION}
    with job.publish("xlnet") as draft:
        write_json(draft.folder / "config.json", model.settings.model_dump() | extra)
        save_weights(public_views(model.state_dict(), model.settings), draft.folder / WEIGHTS)
        trained.record_in(draft)
        seen.save(draft.folder)
        draft.facts = XlnetFacts(
            tokenizer=tokenizer,
            parameters=sum(weight.numel() for weight in model.parameters()),
            dropout=settings.dropout,
            metrics={
                "steps": trained.steps,
                "world_size": trained.world_size,
                "precision": job.precision or settings.precision.replace("auto", "fp32"),
                "train_loss": trained.loss,
                "val_loss": trained.validation.get("val_loss"),
                "unigram_entropy": trained.validation.get("unigram_entropy"),
            },
        )


def settings_of(artifact: Artifact) -> tuple[ModelSettings, int]:
    config: dict[str, Any] = read_json(artifact.file("config.json"))
    known = {name: config[name] for name in ModelSettings.model_fields}
    return ModelSettings(**known), config["n_token"]


def load(artifact: Artifact, dropout: float = 0.0) -> XLNet:
    model = XLNet(*settings_of(artifact), dropout)
    load_views(public_views(model.state_dict(), model.settings), artifact)
    return model
