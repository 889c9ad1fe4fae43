"""A stage of training, as a task for the runner. Its settings say all; its name says nothing."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surefoot.config.base import Training
from surefoot.config.motion import Stage
from surefoot.evaluator.protocol import Replication
from surefoot.mocap.skeleton import Floats
from surefoot.motion_lm import diffusion
from surefoot.motion_lm.latents import PIECES, WINDOW_ODDS
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.packing import Packed, count_targets, pack
from surefoot.motion_lm.phrasings import draw_wording
from surefoot.motion_lm.vae import draw_latents
from surefoot.motion_lm.vocabulary import Exchange
from surefoot.runner.task import Task, adam, device_of, epoch_rows

DRAWS = 4  # Of a noise level for each motion: the head is cheap beside the backbone.
NULL_SHARE = 0.1
PIECE = {name: place for place, name in enumerate(PIECES)}


class Exchanges(NamedTuple):
    packed: Packed
    read: Tensor
    """[input motions, L]"""
    written: Tensor
    """[output motions, L], and so on for the next three."""
    steps: Tensor
    noise: Tensor
    unconditional: Tensor
    targets_in_whole_batch: int
    motions_in_whole_batch: int


class StageTraining(Task[Exchanges]):
    skips_parameters = True

    def __init__(
        self,
        model: MotionModel,
        settings: Stage,
        pieces: tuple[Floats, np.ndarray],
        validation: Replication,
        seed: int,
    ) -> None:
        """`pieces` is what `encode_pieces` gave for the training split."""
        super().__init__(settings.batch_size)
        self.model, self.network, self.settings, self.seed = model, model.network, settings, seed
        self.distributions, self.frame_counts = pieces
        self.validation, self.data = validation, validation.data
        self.validation_share = self.data.share_used("val")
        self.network.backbone.text.requires_grad_(settings.train_text)
        self.train()

    def _exchanges(self, step: int, rng: np.random.Generator) -> tuple[list[Exchange], Floats]:
        """For the whole batch, with each row's latents [rows, pieces, L]."""
        samples, fps = self.data.splits["train"], self.data.skeleton.fps
        chosen = epoch_rows(len(samples), self.batch_size, self.seed, step)
        windows = rng.choice(len(WINDOW_ODDS), len(chosen), p=WINDOW_ODDS)
        wordings = [
            draw_wording(list(self.settings.tasks), samples[row], frames, fps, rng)
            for row, frames in zip(chosen, self.frame_counts[chosen, windows].tolist(), strict=True)
        ]
        latents = (
            draw_latents(self.distributions[chosen, windows], rng) * self.model.usage.latent_scale
        )
        return [self.model.vocabulary.exchange(*wording) for wording in wordings], latents

    def batch(self, step: int, rows: range) -> Exchanges:
        rng, size = np.random.default_rng([self.seed, step]), self.model.vocabulary.size
        exchanges, latents = self._exchanges(step, rng)
        steps = rng.integers(diffusion.STEPS, size=(self.batch_size, DRAWS))
        noise = rng.standard_normal((self.batch_size, DRAWS, latents.shape[-1]), np.float32)
        unconditional = rng.random(self.batch_size) < NULL_SHARE
        read, written = (
            np.array([(r, PIECE[name]) for r in rows for name in getattr(exchanges[r], side)], int)
            .reshape(-1, 2)
            .T
            for side in ("reads", "writes")
        )
        return Exchanges(
            pack([exchanges[row].ids for row in rows], size),
            read=torch.from_numpy(latents[*read]),
            written=torch.from_numpy(latents[*written]),
            steps=torch.from_numpy(steps[written[0]]),
            noise=torch.from_numpy(noise[written[0]]),
            unconditional=torch.from_numpy(unconditional[written[0]]),
            targets_in_whole_batch=count_targets([exchange.ids for exchange in exchanges], size),
            motions_in_whole_batch=sum(len(exchange.writes) for exchange in exchanges),
        )

    def loss(self, batch: Exchanges) -> Tensor:
        network, settings = self.network, self.settings
        text, holders = network(batch.packed, batch.read)
        loss: Tensor = (
            holders.sum() * 0
        )  # Rows of text alone still take part in DDP's backward pass.
        if len(batch.written):
            holders = torch.where(
                batch.unconditional[:, None, None], network.null_condition, holders
            )
            losses = network.head.losses(batch.written, holders, batch.steps, batch.noise)
            loss = loss + settings.diffusion_weight * losses.sum() / batch.motions_in_whole_batch
        if settings.text_weight:
            total = network.backbone.text_loss(batch.packed, text)
            loss = loss + settings.text_weight * total / batch.targets_in_whole_batch
        return loss

    def validate(self) -> dict[str, float]:
        validation = self.validation
        validation.evaluator.encoders.to(device_of(self))
        captions = [note.caption for note in validation.annotations]
        lengths = list(map(len, validation.clips))
        return validation.score(self.model.generate(captions, lengths, np.random.default_rng(0)))

    def optimiser(self, settings: Training) -> torch.optim.Optimizer:
        backbone, trained = set(self.network.backbone.parameters()), self.trained_parameters()
        return adam(
            [
                {"params": [weight for weight in trained if weight in backbone]},
                {
                    "params": [weight for weight in trained if weight not in backbone],
                    "rate_factor": self.settings.head_rate_factor,
                },
            ]
        )
