"""A VAE in use, between features as they are on disk and latents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from surefoot.artifacts import Artifact
from surefoot.config.sections.motion import VaeShape
from surefoot.disk import read_json, write_json
from surefoot.disk.arrays import Floats, gathered
from surefoot.errors import UserError, require_known_format
from surefoot.mocap.features import Moments
from surefoot.mocap.samples import MotionData, Statistics, by_similar_length, padded
from surefoot.motion_lm.vae.convolutional import ConvVae
from surefoot.motion_lm.vae.kinematics import kinematics
from surefoot.motion_lm.vae.mld import Vae
from surefoot.runner.trainable import device_of
from surefoot.runner.weights import load_weights, save_weights

FORMAT_VERSION = 3
"""Version 1 has no text encoder, and no root that follows the feet. Version 2 has no kinematics,
and does not store how its text encoder is read."""
MOST_CLIPS_FOR_OFFSET = 512


def new_vae(shape: VaeShape, statistics: Statistics, dropout: float = 0.0) -> Vae | ConvVae:
    if shape.architecture == "convolutional":
        return ConvVae(shape, statistics, dropout)
    return Vae(shape, len(statistics.mean), dropout)


def draw_latents(distributions: Floats, rng: np.random.Generator) -> Floats:
    """Draws latents [latents, L] from their means and standard deviations [latents, 2, L]."""
    mean, std = distributions[:, 0], distributions[:, 1]
    return np.asarray(mean + std * rng.standard_normal(mean.shape, np.float32))


@dataclass(frozen=True)
class Codec:
    """A frozen VAE. It is no `nn.Module`, so a model cannot train it or turn its dropout on."""

    vae: Vae | ConvVae
    statistics: Statistics
    pose_offset: Floats | None = None
    """What is added to each decoded frame, [F]. See `fitted_to`."""

    @classmethod
    def of(cls, artifact: Artifact, name: str = "model") -> Self:
        config, statistics = read_json(artifact.file("config.json")), Statistics.of(artifact)
        require_known_format(artifact.folder, config["format_version"], FORMAT_VERSION)
        vae = new_vae(VaeShape(**config["vae"]), statistics)
        load_weights(vae, artifact, f"{name}.safetensors")
        offset = config.get("pose_offset")
        return cls(vae.eval(), statistics, np.array(offset, np.float32) if offset else None)

    @classmethod
    def for_dataset(cls, artifact: Artifact, data: MotionData, name: str = "model") -> Self:
        """Opens a VAE. It keeps its own statistics, so it serves any dataset of its skeleton."""
        codec = cls.of(artifact, name)
        if (features := len(codec.statistics.mean)) != data.skeleton.width:
            raise UserError(
                f"The VAE of {artifact.folder} reads {features} features, and the dataset has "
                f"{data.skeleton.width}. Bring one that was made for this skeleton."
            )
        return codec

    def fitted_to(self, data: MotionData) -> Self:
        """Returns the codec with an offset that cancels its mean error in the poses of `data`.

        A VAE redraws another studio's hips and shoulders where its own clips had them. On the
        dataset whose statistics it has, it gets no offset.
        """
        plain = replace(self, pose_offset=None)
        if np.array_equal(self.statistics.mean, data.statistics.mean):
            return plain
        samples, rng = data.training_motions, np.random.default_rng(0)
        real = data.windows(samples[:: 1 + len(samples) // MOST_CLIPS_FOR_OFFSET], rng)
        pairs = zip(real, plain.reconstruct(real, rng), strict=True)
        errors = sum((Moments.of(clip - rebuilt) for clip, rebuilt in pairs), Moments())
        # An offset on a velocity would add up to a drift.
        offset, pose = np.zeros_like(self.statistics.mean), data.skeleton.pose
        offset[pose] = errors.mean[pose]
        return replace(self, pose_offset=offset)

    def save(self, folder: Path, name: str = "model", **config: object) -> None:
        if self.pose_offset is not None:
            config["pose_offset"] = self.pose_offset.tolist()
        described = {"format_version": FORMAT_VERSION, "vae": self.vae.shape.model_dump(), **config}
        write_json(folder / "config.json", described)
        save_weights(self.vae.state_dict(), folder / f"{name}.safetensors")
        self.statistics.save(folder)

    def _encoded(self, clips: Sequence[Floats]) -> Iterator[tuple[int, Floats]]:
        device = device_of(self.vae)
        for rows in by_similar_length(list(map(len, clips))):
            normal = [self.statistics.normalise(clips[row]) for row in rows]
            frames = torch.from_numpy(padded(normal, len(normal[-1]))).to(device)
            lengths = torch.tensor(list(map(len, normal))).to(device)
            mean, log_variance = self.vae.encode(frames, lengths)
            both = torch.stack([mean, (log_variance / 2).exp()], dim=2).cpu().numpy()
            for row, latents, clip in zip(rows, both, normal, strict=True):
                learned = latents[: self.vae.shape.latent_count(len(clip))]
                yield row, self._with_kinematics(learned, clips[row])

    def kinematics(self, clip: Floats) -> Floats:
        shape, skeleton = self.vae.shape, self.statistics.skeleton
        return shape.kinematics_weight * kinematics(clip, skeleton, shape.frames_per_latent)

    def _with_kinematics(self, learned: Floats, clip: Floats) -> Floats:
        if not self.vae.shape.kinematics_weight:
            return learned
        means = self.kinematics(np.asarray(clip))
        return np.concatenate([learned, np.stack([means, np.zeros_like(means)], 1)], 2)

    @torch.no_grad()
    def encode(self, clips: Sequence[Floats]) -> Sequence[Floats]:
        """Returns [latents, 2, L] for each clip: each latent's mean and standard deviation."""
        return gathered(self._encoded(clips))

    def _decoded(
        self, latents: Sequence[Floats], lengths: Sequence[int]
    ) -> Iterator[tuple[int, Floats]]:
        device = device_of(self.vae)
        for rows in by_similar_length(lengths):
            counts = [lengths[row] for row in rows]
            batch = padded([latents[row] for row in rows], len(latents[rows[-1]]))
            given = torch.from_numpy(batch).to(device), torch.tensor(counts).to(device)
            frames = self.statistics.restore(self.vae.decode(*given, counts[-1]).cpu().numpy())
            if self.pose_offset is not None:
                frames += self.pose_offset
            yield from ((row, clip[: lengths[row]]) for row, clip in zip(rows, frames, strict=True))

    @torch.no_grad()
    def decode(self, latents: Sequence[Floats], lengths: Sequence[int]) -> Sequence[Floats]:
        return gathered(self._decoded(latents, lengths))

    def reconstruct(self, clips: Sequence[Floats], rng: np.random.Generator) -> Sequence[Floats]:
        drawn = (draw_latents(distributions, rng) for distributions in self.encode(clips))
        return self.decode(gathered(enumerate(drawn)), list(map(len, clips)))
