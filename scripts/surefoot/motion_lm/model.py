"""The motion-language model, and the folder that holds all it needs to generate."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.artifacts.files import read_json
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import HeadSettings
from surefoot.mocap.skeleton import Floats
from surefoot.motion_lm.backbone import Backbone, BackboneShape, TextModel
from surefoot.motion_lm.diffusion import DiffusionHead
from surefoot.motion_lm.packing import Packed, pack
from surefoot.motion_lm.vae import Codec
from surefoot.motion_lm.vocabulary import HOLDERS, Vocabulary
from surefoot.runner.task import device_of, on_device
from surefoot.runner.weights import WEIGHTS, load_weights, save_weights

PROMPTS_AT_ONCE = 512


class Network(nn.Module):
    """Every stage has the same parameters, whatever it trains and however it samples."""

    def __init__(self, text: TextModel, settings: HeadSettings, latent: int) -> None:
        super().__init__()
        self.settings, width = settings, text.shape.width
        self.backbone = Backbone(text)
        self.reader = nn.Linear(latent, HOLDERS * width)
        self.head = DiffusionHead(settings, width, latent)
        self.null_condition = nn.Parameter(torch.zeros(HOLDERS, width))

    def forward(self, packed: Packed, read: Tensor) -> tuple[Tensor, Tensor]:
        """`read` is [input motions, L]. Returns text states, and [output motions, 4, D]."""
        width = self.null_condition.shape[1]
        text, motion = self.backbone(packed, self.reader(read).view(-1, width))
        return text, motion[packed.outputs].view(-1, HOLDERS, width)


@dataclass(frozen=True)
class Usage:
    """How the stage that trained a model is to be asked."""

    latent_scale: float
    """The network sees the VAE's latents times this, and its samples are divided by it."""
    prompt: str
    guidance: float


@dataclass(frozen=True)
class MotionModel:
    network: Network
    codec: Codec
    vocabulary: Vocabulary
    usage: Usage

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        config, codec = read_json(artifact.file("config.json")), Codec.of(artifact, "vae")
        head = HeadSettings(**config["head"])
        text = TextModel(BackboneShape(**config["backbone"]), head.dropout)
        network = load_weights(Network(text, head, codec.vae.shape.width), artifact)
        return cls(network.eval(), codec, Vocabulary.of(artifact), Usage(**config["usage"]))

    def save(self, folder: Path) -> dict[str, int]:
        """Returns the facts that `of` needs."""
        shape, head = asdict(self.network.backbone.text.shape), self.network.settings.model_dump()
        self.codec.save(folder, "vae", backbone=shape, head=head, usage=asdict(self.usage))
        save_weights(self.network.state_dict(), folder / WEIGHTS)
        return self.vocabulary.save(folder)

    def _sample(self, captions: Sequence[str], rng: np.random.Generator) -> Floats:
        network, usage, device = self.network, self.usage, device_of(self.network)
        shape = len(captions), self.codec.vae.shape.width
        asked = [
            self.vocabulary.exchange(usage.prompt, "<motion>", {"caption": c}).ids for c in captions
        ]
        packed = on_device(pack(asked, self.vocabulary.size), device)
        _, states = network(packed, torch.zeros(0, shape[1], device=device))
        noise = (
            torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)
            for _ in itertools.count()
        )
        scaled = network.head.sample(states, network.null_condition, usage.guidance, noise)
        return (scaled / usage.latent_scale).cpu().numpy()

    @torch.no_grad()
    def generate(
        self, captions: Sequence[str], lengths: Sequence[int], rng: np.random.Generator
    ) -> list[Floats]:
        """Features as they are on disk, [length, F] for each caption."""
        self.codec.vae.to(device_of(self.network))
        latents = [self._sample(some, rng) for some in itertools.batched(captions, PROMPTS_AT_ONCE)]
        return self.codec.decode(np.concatenate(latents), lengths)
