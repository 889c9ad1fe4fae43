"""A VAE in use, between features as they are on disk and latents."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from surefoot.artifacts.files import read_json, write_json
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import VaeShape
from surefoot.mocap.samples import Statistics, by_similar_length, padded
from surefoot.mocap.skeleton import Floats
from surefoot.motion_lm.conv_vae import ConvVae
from surefoot.motion_lm.vae import Vae
from surefoot.runner.task import device_of
from surefoot.runner.weights import load_weights, save_weights


def new_vae(shape: VaeShape, features: int, dropout: float = 0.0) -> Vae | ConvVae:
    return (ConvVae if shape.frames_per_latent else Vae)(shape, features, dropout)


def draw_latents(distributions: Floats, rng: np.random.Generator) -> Floats:
    """[latents, 2, L] to [latents, L]."""
    mean, std = distributions[:, 0], distributions[:, 1]
    return np.asarray(mean + std * rng.standard_normal(mean.shape, np.float32))


@dataclass(frozen=True)
class Codec:
    """It is no `nn.Module`, so a model that holds it cannot train it or turn its dropout on."""

    vae: Vae | ConvVae
    statistics: Statistics

    @classmethod
    def of(cls, artifact: Artifact, name: str = "model") -> Self:
        statistics = Statistics.of(artifact)
        vae = new_vae(
            VaeShape(**read_json(artifact.file("config.json"))["vae"]), len(statistics.mean)
        )
        load_weights(vae, artifact, f"{name}.safetensors")
        return cls(vae.eval(), statistics)

    def save(self, folder: Path, name: str = "model", **config: object) -> None:
        described = {"format_version": 1, "vae": self.vae.shape.model_dump(), **config}
        write_json(folder / "config.json", described)
        save_weights(self.vae.state_dict(), folder / f"{name}.safetensors")
        self.statistics.save(folder)

    @torch.no_grad()
    def encode(self, clips: Sequence[Floats]) -> list[Floats]:
        """[latents, 2, L] for each clip: each latent's mean and standard deviation."""
        encoded, device = dict[int, Floats](), device_of(self.vae)
        for rows in by_similar_length(list(map(len, clips))):
            normal = [self.statistics.normalise(clips[row]) for row in rows]
            frames = torch.from_numpy(padded(normal, len(normal[-1]))).to(device)
            lengths = torch.tensor(list(map(len, normal))).to(device)
            mean, log_variance = self.vae.encode(frames, lengths)
            both = torch.stack([mean, (log_variance / 2).exp()], dim=2).cpu().numpy()
            for row, latents in zip(rows, both, strict=True):
                encoded[row] = latents[: self.vae.shape.latent_count(len(clips[row]))]
        return [encoded[row] for row in range(len(clips))]

    @torch.no_grad()
    def decode(self, latents: Sequence[Floats], lengths: Sequence[int]) -> list[Floats]:
        clips, device = dict[int, Floats](), device_of(self.vae)
        for rows in by_similar_length(lengths):
            counts = [lengths[row] for row in rows]
            batch = padded([latents[row] for row in rows], len(latents[rows[-1]]))
            given = torch.from_numpy(batch).to(device), torch.tensor(counts).to(device)
            frames = self.statistics.restore(self.vae.decode(*given, counts[-1]).cpu().numpy())
            clips |= {row: clip[: lengths[row]] for row, clip in zip(rows, frames, strict=True)}
        return [clips[row] for row in range(len(lengths))]

    def reconstruct(self, clips: Sequence[Floats], rng: np.random.Generator) -> list[Floats]:
        latents = [draw_latents(distributions, rng) for distributions in self.encode(clips)]
        return self.decode(latents, list(map(len, clips)))
