"""Training the VAE, as a task for the runner."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from surefoot.config.motion import VaeSettings
from surefoot.evaluator.metrics import movement
from surefoot.mocap.features import recover_joints
from surefoot.mocap.samples import MotionData, Sample, padded
from surefoot.motion_lm.vae import Codec, Vae, beyond, divergence
from surefoot.runner.task import Task, epoch_rows

BATCHES_SORTED_TOGETHER = 8


class Clips(NamedTuple):
    frames: Tensor
    lengths: Tensor
    noise: Tensor
    frames_in_whole_batch: int


class Reconstruction(Task[Clips]):
    mean: Tensor
    std: Tensor

    def __init__(self, vae: Vae, data: MotionData, settings: VaeSettings, seed: int) -> None:
        super().__init__(settings.batch_size)
        self.vae, self.data, self.settings, self.seed = vae, data, settings, seed
        self.samples, self.validation_share = data.splits["train"], data.share_used("val")
        self.register_buffer("mean", torch.from_numpy(data.statistics.mean), persistent=False)
        self.register_buffer("std", torch.from_numpy(data.statistics.std), persistent=False)

    def _clips(self, samples: list[Sample], rows: range, rng: np.random.Generator) -> Clips:
        windows = [self.data.window(sample, rng) for sample in samples]
        noise = rng.standard_normal((len(samples), self.vae.shape.width), np.float32)
        own = [self.data.statistics.normalise(windows[row]) for row in rows]
        lengths = list(map(len, own))
        frames = torch.from_numpy(padded(own, max(lengths)))
        return Clips(
            frames, torch.tensor(lengths), torch.from_numpy(noise[rows]), sum(map(len, windows))
        )

    def batch(self, step: int, rows: range) -> Clips:
        """Clips of similar length share a batch, so that little of it is padding."""
        group, place = divmod(step, BATCHES_SORTED_TOGETHER)
        drawn = epoch_rows(
            len(self.samples), self.batch_size * BATCHES_SORTED_TOGETHER, self.seed, group
        )
        by_length = sorted((self.samples[row] for row in drawn), key=lambda sample: sample.length)
        order = np.random.default_rng([self.seed, group, 1]).permutation(BATCHES_SORTED_TOGETHER)
        samples = by_length[order[place] * self.batch_size :][: self.batch_size]
        return self._clips(samples, rows, np.random.default_rng([self.seed, step]))

    def largest_batch(self, rows: range) -> Clips:
        longest = max(self.samples, key=lambda sample: sample.length)
        return self._clips([longest] * len(rows), rows, np.random.default_rng(0))

    def loss(self, batch: Clips) -> Tensor:
        settings, skeleton = self.settings, self.data.skeleton
        mean, log_variance = self.vae.encode(batch.frames, batch.lengths)
        latents = mean + (log_variance / 2).exp() * batch.noise
        rebuilt = self.vae.decode(latents, batch.lengths, batch.frames.shape[1]).float()
        errors = smooth_l1_loss(rebuilt, batch.frames, reduction="none")  # 0 on padding
        by_frame = errors.mean(2) + settings.position_weight * errors[..., skeleton.positions].mean(
            2
        )
        if settings.joint_weight:
            ours, real = (
                recover_joints(x * self.std + self.mean, skeleton, torch)
                for x in (rebuilt, batch.frames)
            )
            apart = smooth_l1_loss(ours, real, reduction="none").mean((2, 3))
            by_frame = by_frame + settings.joint_weight * apart * ~beyond(
                batch.lengths, apart.shape[1]
            )
        prior = divergence(mean, log_variance).mean(1).sum() / self.batch_size
        return by_frame.sum() / batch.frames_in_whole_batch + settings.kl_weight * prior

    def validate(self) -> dict[str, float]:
        rng, data = np.random.default_rng(0), self.data
        real = [data.window(sample, rng) for sample in data.splits["val"]]
        rebuilt = Codec(self.vae, data.statistics).reconstruct(real, rng)
        error = np.abs(np.concatenate(rebuilt) - np.concatenate(real)) / data.statistics.std
        moves = movement(rebuilt, data.skeleton) / max(movement(real, data.skeleton), 1e-9)
        return {"feature_error": float(error.mean()), "movement": moves}
