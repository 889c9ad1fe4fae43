"""The head that turns four holder states into a latent. Parameter names are MotionGPT3's."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.config.motion import HeadSettings
from surefoot.motion_lm.vae import LearnedPositions

STEPS = 1000
ALPHA_BAR = np.cumprod(1 - np.linspace(0.00085, 0.012, STEPS))
SAMPLING_STEPS = np.linspace(0, STEPS - 1, 100).round().astype(int)
FREQUENCIES = 128
NORM_EPSILON = 1e-6


def _two_layers(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width))


class Condition(nn.Module):
    """Pools [B, holders, D] to [B, width]."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.hidden_embedding = nn.Parameter(torch.randn(1, inputs))
        self.hid_pos = LearnedPositions(inputs)
        self.hid_encoder_layer = nn.TransformerEncoderLayer(
            inputs, 4, 4 * inputs, dropout, "gelu", batch_first=True
        )
        self.cond_proj = nn.Linear(inputs, width)

    def forward(self, states: Tensor) -> Tensor:
        states = torch.cat([self.hidden_embedding.expand(len(states), -1, -1), states], dim=1)
        pooled: Tensor = self.cond_proj(self.hid_encoder_layer(self.hid_pos(states))[:, 0])
        return pooled


class Time(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = _two_layers(2 * FREQUENCIES, width)

    def forward(self, steps: Tensor) -> Tensor:
        exponent = torch.arange(FREQUENCIES, device=steps.device) / FREQUENCIES
        angle = steps[..., None] * torch.exp(-math.log(10000) * exponent)
        embedded: Tensor = self.mlp(torch.cat([angle.cos(), angle.sin()], dim=-1))
        return embedded


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.in_ln, self.mlp = nn.LayerNorm(width, NORM_EPSILON), _two_layers(width, width)
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 3 * width))

    def forward(self, states: Tensor, context: Tensor) -> Tensor:
        shift, scale, gate = self.adaLN_modulation(context).chunk(3, dim=-1)
        output: Tensor = states + gate * self.mlp(self.in_ln(states) * (1 + scale) + shift)
        return output


class FinalLayer(nn.Module):
    def __init__(self, width: int, latent: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, NORM_EPSILON, elementwise_affine=False)
        self.linear = nn.Linear(width, latent)
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 2 * width))

    def forward(self, states: Tensor, context: Tensor) -> Tensor:
        shift, scale = self.adaLN_modulation(context).chunk(2, dim=-1)
        output: Tensor = self.linear(self.norm(states) * (1 + scale) + shift)
        return output


class DiffusionHead(nn.Module):
    alpha_bar: Tensor

    def __init__(self, settings: HeadSettings, inputs: int, latent: int) -> None:
        super().__init__()
        width, self.predicts_noise = settings.head_width, settings.prediction == "epsilon"
        self.cond_embed, self.time_embed = Condition(inputs, width, settings.dropout), Time(width)
        self.input_proj, self.final_layer = nn.Linear(latent, width), FinalLayer(width, latent)
        self.res_blocks = nn.ModuleList(ResidualBlock(width) for _ in range(settings.head_blocks))
        self.register_buffer("alpha_bar", torch.from_numpy(ALPHA_BAR).float(), persistent=False)

    def forward(self, noisy: Tensor, steps: Tensor, condition: Tensor) -> Tensor:
        states, context = self.input_proj(noisy), self.time_embed(steps) + condition
        for block in self.res_blocks:
            states = block(states, context)
        prediction: Tensor = self.final_layer(states, context)
        return prediction

    def add_noise(self, latents: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
        kept = self.alpha_bar[steps][..., None]
        return kept.sqrt() * latents + (1 - kept).sqrt() * noise

    def losses(self, latents: Tensor, states: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
        """[B], of latents [B, L], states [B, 4, D], steps [B, draws] and noise [B, draws, L]."""
        latents, condition = latents[:, None], self.cond_embed(states)[:, None]
        prediction: Tensor = self(self.add_noise(latents, steps, noise), steps, condition)
        return (prediction - (noise if self.predicts_noise else latents)).square().mean((1, 2))

    def sample(
        self, states: Tensor, null: Tensor, guidance: float, noise: Iterator[Tensor]
    ) -> Tensor:
        """Ancestral sampling. `noise` gives [B, L] for the start, and then for each step."""
        conditions = self.cond_embed(states)[None]
        if guidance != 1:
            conditions = torch.cat([conditions, self.cond_embed(null[None]).expand_as(conditions)])
        latents = next(noise)
        levels = [1.0, *ALPHA_BAR[SAMPLING_STEPS].tolist()]
        for place, step in reversed(list(enumerate(SAMPLING_STEPS.tolist()))):
            cleaner, now = levels[place : place + 2]
            predictions = self(latents, torch.full((), step, device=latents.device), conditions)
            clean = torch.lerp(predictions[-1], predictions[0], guidance)
            if self.predicts_noise:
                clean = (latents - math.sqrt(1 - now) * clean) / math.sqrt(now)
            beta = 1 - now / cleaner
            mean = beta * math.sqrt(cleaner) * clean + (1 - cleaner) * math.sqrt(1 - beta) * latents
            latents = mean / (1 - now) + math.sqrt(beta * (1 - cleaner) / (1 - now)) * next(noise)
        return latents
