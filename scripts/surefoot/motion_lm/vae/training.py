"""Training the VAE, as the runner trains it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, smooth_l1_loss

from surefoot.config.sections.motion import VaeSettings
from surefoot.evaluator.metrics import foot_sliding, joint_error, movement, overall_mean
from surefoot.mocap.features import recover_joints
from surefoot.mocap.samples import MotionData, Sample, padded
from surefoot.motion_lm.vae.codec import Codec
from surefoot.motion_lm.vae.convolutional import ConvVae
from surefoot.motion_lm.vae.feet import Feet
from surefoot.motion_lm.vae.mld import Vae, beyond, divergence
from surefoot.runner.trainable import Trainable, similar_rows

ROOT_CHANNELS, ROOT_SHARE = 4, 0.1
STANDING_STEP = 0.01  # Metres a frame. A foot counts less as its real step grows beyond this.


class Clips(NamedTuple):
    frames: Tensor
    lengths: Tensor
    noise: Tensor
    latent_counts: Tensor
    frames_in_whole_batch: int


class Reconstruction(Trainable[Clips]):
    keep_lowest = "feature_error"
    mean: Tensor
    std: Tensor

    def __init__(
        self, vae: Vae | ConvVae, data: MotionData, settings: VaeSettings, seed: int
    ) -> None:
        super().__init__(settings.batch_size, len(data.all_training_motions))
        self.vae, self.data, self.settings, self.seed = vae, data, settings, seed
        self.samples, self.validation_share = data.training_motions, data.share_used("val")
        self.lengths = [sample.length for sample in self.samples]
        self.feet = Feet(data.statistics)
        self.register_buffer("mean", torch.from_numpy(data.statistics.mean), persistent=False)
        self.register_buffer("std", torch.from_numpy(data.statistics.std), persistent=False)

    def _clips(self, samples: list[Sample], rows: range, rng: np.random.Generator) -> Clips:
        windows = [self.data.window(sample, rng) for sample in samples]
        counts = np.array([self.vae.shape.latent_count(len(window)) for window in windows])
        noise = rng.standard_normal(
            (len(samples), counts.max(), self.vae.shape.learned_width), np.float32
        )
        own = [self.data.statistics.normalise(windows[row]) for row in rows]
        lengths = list(map(len, own))
        frames = torch.from_numpy(padded(own, max(lengths)))
        own_noise = torch.from_numpy(noise[rows, : counts[rows].max()])
        return Clips(
            frames,
            torch.tensor(lengths),
            own_noise,
            torch.from_numpy(counts[rows]),
            sum(map(len, windows)),
        )

    def _chosen(self, step: int) -> list[Sample]:
        rows = similar_rows(self.lengths, self.batch_size, self.seed, step)
        return [self.samples[row] for row in rows]

    def batch(self, step: int, rows: range) -> Clips:
        return self._clips(self._chosen(step), rows, np.random.default_rng([self.seed, step]))

    def samples_of(self, step: int) -> list[str]:
        return [sample.id for sample in self._chosen(step)]

    def largest_batch(self, rows: range) -> Clips:
        longest = max(self.samples, key=lambda sample: sample.length)
        return self._clips([longest] * len(rows), rows, np.random.default_rng(0))

    def _velocity_errors(self, rebuilt: Tensor, batch: Clips) -> Tensor:
        """Returns absolute errors [B, T], as squares would settle for a blur of small movements."""
        error = rebuilt - batch.frames
        local = error[..., self.data.skeleton.positions]
        steps = local.diff(dim=1, prepend=local[:, :1]).abs().mean(2)
        of_root = error[..., :ROOT_CHANNELS].abs().mean(2)
        return (steps + ROOT_SHARE * of_root) * ~beyond(batch.lengths, error.shape[1])

    def _contact_errors(self, rebuilt: Tensor, batch: Clips) -> Tensor:
        """Returns the steps of feet that should stand still, [B, T], divided by `STANDING_STEP`."""
        unit = STANDING_STEP / self.data.skeleton.metres
        ours, real = (self.feet.steps(frames) / unit for frames in (rebuilt, batch.frames))
        errors = (ours - real).abs().mean(3) * (-real.norm(dim=3)).exp()
        return pad(errors.mean(2), (1, 0)) * ~beyond(batch.lengths, rebuilt.shape[1])

    def loss(self, batch: Clips) -> Tensor:
        settings, skeleton = self.settings, self.data.skeleton
        mean, log_variance = self.vae.encode(batch.frames, batch.lengths)
        latents = mean + (log_variance / 2).exp() * batch.noise
        rebuilt = self.vae.decode(latents, batch.lengths, batch.frames.shape[1]).float()
        errors = smooth_l1_loss(rebuilt, batch.frames, reduction="none")  # 0 on padding
        of_positions = errors[..., skeleton.positions].mean(2)
        by_frame = errors.mean(2) + settings.position_weight * of_positions
        if settings.velocity_weight:
            by_frame = by_frame + settings.velocity_weight * self._velocity_errors(rebuilt, batch)
        if settings.contact_weight:
            by_frame = by_frame + settings.contact_weight * self._contact_errors(rebuilt, batch)
        if settings.joint_weight:
            ours, real = (
                recover_joints(x * self.std + self.mean, skeleton, torch)
                for x in (rebuilt, batch.frames)
            )
            apart = smooth_l1_loss(ours, real, reduction="none").mean((2, 3))
            by_frame = by_frame + settings.joint_weight * apart * ~beyond(
                batch.lengths, apart.shape[1]
            )
        by_latent = divergence(mean, log_variance).mean(2) * ~beyond(
            batch.latent_counts, mean.shape[1]
        )
        prior = (by_latent.sum(1) / batch.latent_counts).sum() / self.batch_size
        return by_frame.sum() / batch.frames_in_whole_batch + settings.kl_weight * prior

    def validate(self) -> dict[str, float]:
        rng, data = np.random.default_rng(0), self.data
        real = data.windows(data.splits["val"], rng)
        rebuilt = Codec(self.vae, data.statistics).reconstruct(real, rng)
        errors = (np.abs(a - b) / data.statistics.std for a, b in zip(rebuilt, real, strict=True))
        moves = movement(rebuilt, data.skeleton) / max(movement(real, data.skeleton), 1e-9)
        return {
            "feature_error": overall_mean(errors),
            "mpjpe_mm": joint_error(real, rebuilt, data.skeleton),
            "movement": moves,
            "foot_sliding": foot_sliding(rebuilt, data.skeleton),
        }
