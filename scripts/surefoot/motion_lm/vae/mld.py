"""MLD's VAE, with its parameter names: a clip to one latent vector and back."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from surefoot.config.sections.motion import VaeShape

POSITIONS = 500
MOST_LOG_VARIANCE = 4  # The prior's is 0, and a sound clip's lies well below that.


class LearnedPositions(nn.Module):
    """Position embeddings. They start as sinusoids, from which movement is learned much sooner."""

    def __init__(self, width: int) -> None:
        super().__init__()
        channel = torch.arange(width)
        angle = torch.arange(POSITIONS)[:, None] * 10000 ** (-(channel // 2 * 2) / width)
        self.pe = nn.Parameter(torch.where(channel % 2 == 0, angle.sin(), angle.cos())[:, None])

    def forward(self, states: Tensor) -> Tensor:
        return states + self.pe[: states.shape[1], 0]


class SkipStack(nn.Module):
    """Layers in a U: each on the way up also reads its partner on the way down."""

    def __init__(self, layer: Callable[[], nn.Module], layers: int, width: int) -> None:
        super().__init__()
        self.input_blocks = nn.ModuleList(layer() for _ in range(layers // 2))
        self.middle_block = layer()
        self.output_blocks = nn.ModuleList(layer() for _ in range(layers // 2))
        self.linear_blocks = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(layers // 2))
        self.norm = nn.LayerNorm(width)
        for weight in self.parameters():
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)

    def forward(self, states: Tensor, **context: Tensor) -> Tensor:
        skipped = []
        for block in self.input_blocks:
            skipped.append(states := block(states, **context))
        states = self.middle_block(states, **context)
        for merge, block in zip(self.linear_blocks, self.output_blocks, strict=True):
            states = block(merge(torch.cat([states, skipped.pop()], dim=-1)), **context)
        output: Tensor = self.norm(states)
        return output


def beyond(lengths: Tensor, count: int) -> Tensor:
    """Returns a mask [B, count] that is true on padding."""
    return torch.arange(count, device=lengths.device) >= lengths[:, None]


def filled_with_last_frame(frames: Tensor, lengths: Tensor, count: int) -> Tensor:
    source = torch.arange(count, device=frames.device).minimum(lengths[:, None] - 1)
    return frames[torch.arange(len(frames), device=frames.device)[:, None], source]


def bounded(log_variance: Tensor) -> Tensor:
    """Limits the log variance.

    A jerky clip could overflow its exponential. The gradient passes, to bring it back down.
    """
    passing = log_variance - log_variance.detach()
    return log_variance.detach().clamp(max=MOST_LOG_VARIANCE) + passing


class Vae(nn.Module):
    def __init__(self, shape: VaeShape, features: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, width, token = shape, shape.width, features * shape.frames_per_token
        sizes = width, shape.heads, shape.feed_forward, dropout, "gelu"
        self.skel_embedding, self.final_layer = nn.Linear(token, width), nn.Linear(width, token)
        self.global_motion_token = nn.Parameter(torch.randn(2, width))
        self.query_pos_encoder = LearnedPositions(width)
        self.query_pos_decoder = LearnedPositions(width)
        self.encoder = SkipStack(
            lambda: nn.TransformerEncoderLayer(*sizes, batch_first=True), shape.layers, width
        )
        self.decoder = SkipStack(
            lambda: nn.TransformerDecoderLayer(*sizes, batch_first=True), shape.layers, width
        )

    def encode(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Encodes frames [B, T, F] as a mean and a log variance, [B, 1, width] each."""
        (rows, longest, _), stride = frames.shape, self.shape.frames_per_token
        tokens = -(-longest // stride)
        frames = filled_with_last_frame(frames, lengths, tokens * stride)
        states = self.skel_embedding(frames.reshape(rows, tokens, -1))
        states = torch.cat([self.global_motion_token.expand(rows, -1, -1), states], dim=1)
        padding = beyond(2 - (-lengths // stride), 2 + tokens)
        states = self.encoder(self.query_pos_encoder(states), src_key_padding_mask=padding)
        return states[:, :1], bounded(states[:, 1:2] + self.shape.log_variance_offset)

    def decode(self, latents: Tensor, lengths: Tensor, longest: int) -> Tensor:
        stride = self.shape.frames_per_token
        tokens = -(-longest // stride)
        queries = self.query_pos_decoder(latents.new_zeros(len(latents), tokens, self.shape.width))
        padding = beyond(-(-lengths // stride), tokens)
        states = self.decoder(queries, memory=latents, tgt_key_padding_mask=padding)
        frames: Tensor = self.final_layer(states).reshape(len(latents), tokens * stride, -1)
        return frames[:, :longest].masked_fill(beyond(lengths, longest)[..., None], 0)


def divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Returns each element's KL divergence from a standard normal."""
    return (mean.square() + log_variance.exp() - 1 - log_variance) / 2
