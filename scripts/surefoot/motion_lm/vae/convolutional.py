"""A VAE with a latent for each short span of a clip: it keeps the timing that one vector loses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.config.sections.motion import VaeShape
from surefoot.mocap.samples import Statistics
from surefoot.mocap.skeleton import CONTACTS
from surefoot.motion_lm.vae.feet import Feet
from surefoot.motion_lm.vae.mld import beyond, bounded, filled_with_last_frame
from surefoot.runner.linear import Linear


class Neighbours(nn.Module):
    """A residual convolution over three tokens. Padding reads as zeros, like a clip's ends."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)
        self.gather, self.mix = Linear(3 * width, width), Linear(width, width)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        seen = functional.pad(self.norm(states).masked_fill(padding[..., None], 0), (0, 0, 1, 1))
        gathered = self.gather(torch.cat([seen[:, :-2], seen[:, 1:-1], seen[:, 2:]], dim=-1))
        output: Tensor = states + self.dropout(self.mix(functional.gelu(gathered)))
        return output


class ConvVae(nn.Module):
    def __init__(self, shape: VaeShape, statistics: Statistics, dropout: float = 0.0) -> None:
        super().__init__()
        features = len(statistics.mean)
        self.shape, width, token = shape, shape.width, features * shape.frames_per_token
        self.tokens_a_latent = shape.frames_per_latent // shape.frames_per_token
        self.from_frames, self.to_frames = Linear(token, width), Linear(width, token)
        self.encoder = nn.ModuleList(Neighbours(width, dropout) for _ in range(shape.layers))
        self.decoder = nn.ModuleList(Neighbours(width, dropout) for _ in range(shape.layers))
        self.to_latent = Linear(self.tokens_a_latent * width, 2 * shape.latent_width)
        self.from_latent = Linear(shape.latent_width, self.tokens_a_latent * width)
        if shape.root_follows_feet:
            self.feet = Feet(statistics)
            self.to_support = Linear(width, (CONTACTS + 1) * shape.frames_per_token)

    def _through(self, blocks: nn.ModuleList, states: Tensor, lengths: Tensor) -> Tensor:
        spans = -(-lengths // self.shape.frames_per_latent)
        padding = beyond(spans * self.tokens_a_latent, states.shape[1])
        for block in blocks:
            states = block(states, padding)
        return states

    def encode(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Encodes frames [B, T, F] as a mean and a log variance, [B, spans, L] each."""
        rows, spans = len(frames), self.shape.latent_count(frames.shape[1])
        frames = filled_with_last_frame(frames, lengths, spans * self.shape.frames_per_latent)
        states = self.from_frames(frames.reshape(rows, spans * self.tokens_a_latent, -1))
        states = self._through(self.encoder, states, lengths)
        mean, log_variance = self.to_latent(states.reshape(rows, spans, -1)).chunk(2, dim=-1)
        return mean, bounded(log_variance + self.shape.log_variance_offset)

    def decode(self, latents: Tensor, lengths: Tensor, longest: int) -> Tensor:
        rows, spans, _ = latents.shape
        learned = latents[..., : self.shape.latent_width]  # Kinematics may follow.
        states = self.from_latent(learned).reshape(rows, -1, self.shape.width)
        states = self._through(self.decoder, states, lengths)
        count = spans * self.shape.frames_per_latent
        frames: Tensor = self.to_frames(states).reshape(rows, count, -1)
        if self.shape.root_follows_feet:
            support = self.to_support(states).reshape(rows, count, -1)
            frames = self.feet.followed_by_root(frames, support, ~beyond(lengths - 1, count - 1))
        return frames[:, :longest].masked_fill(beyond(lengths, longest)[..., None], 0)
