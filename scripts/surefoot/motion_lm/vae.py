"""The motion VAE: a clip to one latent vector and back. Parameter names are MLD's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.artifacts.files import read_json, write_json
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import VaeShape
from surefoot.mocap.samples import Statistics, by_similar_length, padded
from surefoot.mocap.skeleton import Floats
from surefoot.runner.task import device_of
from surefoot.runner.weights import load_weights, save_weights

POSITIONS = 500


class LearnedPositions(nn.Module):
    """Starts as sinusoids, from which movement over time is learned much sooner than from noise."""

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
    """[B, count]: True on padding."""
    return torch.arange(count, device=lengths.device) >= lengths[:, None]


class Vae(nn.Module):
    def __init__(self, shape: VaeShape, features: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, width, token = shape, shape.width, features * shape.frames_per_token
        sizes = width, shape.heads, shape.feed_forward, dropout, "gelu"
        self.skel_embedding, self.final_layer = nn.Linear(token, width), nn.Linear(width, token)
        self.global_motion_token = nn.Parameter(torch.randn(2, width))
        self.query_pos_encoder, self.query_pos_decoder = (
            LearnedPositions(width),
            LearnedPositions(width),
        )
        self.encoder = SkipStack(
            lambda: nn.TransformerEncoderLayer(*sizes, batch_first=True), shape.layers, width
        )
        self.decoder = SkipStack(
            lambda: nn.TransformerDecoderLayer(*sizes, batch_first=True), shape.layers, width
        )

    def encode(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T, F] to the mean and log variance, [B, width] each."""
        (rows, longest, features), stride = frames.shape, self.shape.frames_per_token
        tokens = -(-longest // stride)
        # A clip's last token is filled up with its last frame.
        source = torch.arange(tokens * stride, device=frames.device).minimum(lengths[:, None] - 1)
        frames = frames.gather(1, source[..., None].expand(-1, -1, features))
        states = self.skel_embedding(frames.reshape(rows, tokens, -1))
        states = torch.cat([self.global_motion_token.expand(rows, -1, -1), states], dim=1)
        padding = beyond(2 - (-lengths // stride), 2 + tokens)
        states = self.encoder(self.query_pos_encoder(states), src_key_padding_mask=padding)
        return states[:, 0], states[:, 1] + self.shape.log_variance_offset

    def decode(self, latents: Tensor, lengths: Tensor, longest: int) -> Tensor:
        stride = self.shape.frames_per_token
        tokens = -(-longest // stride)
        queries = self.query_pos_decoder(latents.new_zeros(len(latents), tokens, self.shape.width))
        padding = beyond(-(-lengths // stride), tokens)
        states = self.decoder(queries, memory=latents[:, None], tgt_key_padding_mask=padding)
        frames: Tensor = self.final_layer(states).reshape(len(latents), tokens * stride, -1)
        return frames[:, :longest].masked_fill(beyond(lengths, longest)[..., None], 0)


def divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From a standard normal, for each element."""
    return (mean.square() + log_variance.exp() - 1 - log_variance) / 2


@dataclass(frozen=True)
class Codec:
    """A VAE in use, between features as they are on disk and latents.

    It is no `nn.Module`, so a model that holds it cannot train it or turn its dropout on.
    """

    vae: Vae
    statistics: Statistics

    @classmethod
    def of(cls, artifact: Artifact, name: str = "model") -> Self:
        statistics = Statistics.of(artifact)
        shape = VaeShape(**read_json(artifact.file("config.json"))["vae"])
        vae = load_weights(Vae(shape, len(statistics.mean)), artifact, f"{name}.safetensors")
        return cls(vae.eval(), statistics)

    def save(self, folder: Path, name: str = "model", **config: object) -> None:
        described = {"format_version": 1, "vae": self.vae.shape.model_dump(), **config}
        write_json(folder / "config.json", described)
        save_weights(self.vae.state_dict(), folder / f"{name}.safetensors")
        self.statistics.save(folder)

    @torch.no_grad()
    def encode(self, clips: Sequence[Floats]) -> Floats:
        """[clips, 2, width]: each latent's mean and standard deviation."""
        result, device = (
            np.empty((len(clips), 2, self.vae.shape.width), np.float32),
            device_of(self.vae),
        )
        for rows in by_similar_length(list(map(len, clips))):
            normal = [self.statistics.normalise(clips[row]) for row in rows]
            frames = torch.from_numpy(padded(normal, len(normal[-1]))).to(device)
            mean, log_variance = self.vae.encode(
                frames, torch.tensor(list(map(len, normal))).to(device)
            )
            result[rows] = torch.stack([mean, (log_variance / 2).exp()], dim=1).cpu().numpy()
        return result

    @torch.no_grad()
    def decode(self, latents: Floats, lengths: Sequence[int]) -> list[Floats]:
        clips, device = dict[int, Floats](), device_of(self.vae)
        for rows in by_similar_length(lengths):
            counts = [lengths[row] for row in rows]
            given = torch.from_numpy(latents[rows]).to(device), torch.tensor(counts).to(device)
            frames = self.statistics.restore(self.vae.decode(*given, counts[-1]).cpu().numpy())
            clips |= {row: clip[: lengths[row]] for row, clip in zip(rows, frames, strict=True)}
        return [clips[row] for row in range(len(lengths))]

    def reconstruct(self, clips: Sequence[Floats], rng: np.random.Generator) -> list[Floats]:
        return self.decode(draw_latents(self.encode(clips), rng), list(map(len, clips)))


def draw_latents(distributions: Floats, rng: np.random.Generator) -> Floats:
    """[..., 2, width] to [..., width]."""
    mean, std = distributions[..., 0, :], distributions[..., 1, :]
    return np.asarray(mean + std * rng.standard_normal(mean.shape, np.float32))
