"""The head that turns four holder states into latents. Parameter names are MotionGPT3's."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.config.sections.motion import HeadSettings, VaeShape
from surefoot.motion_lm.network.attributes import AttributeClassifier, AttributeEmbedding, Captions
from surefoot.motion_lm.network.latent_layers import LatentAttention, Words
from surefoot.motion_lm.vae.mld import LearnedPositions
from surefoot.runner.linear import Linear
from surefoot.runner.sequences import WAVES, PackedSequences

STEPS = 1000
ALPHA_BAR = np.cumprod(1 - np.linspace(0.00085, 0.012, STEPS))
SAMPLING_STEPS = np.linspace(0, STEPS - 1, 100).round().astype(int)
FLOW_STEPS = 8
FREQUENCIES = 128
NORM_EPSILON = 1e-6

type Predictor = Callable[[Tensor, float], Tensor]
"""The head's output for noisy latents [N, L] at a step."""


def _two_layers(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, width), nn.SiLU(), Linear(width, width))


class Condition(nn.Module):
    """Pools [B, holders, D] to [B, width]."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.hidden_embedding = nn.Parameter(torch.randn(1, inputs))
        self.hid_pos = LearnedPositions(inputs)
        self.hid_encoder_layer = nn.TransformerEncoderLayer(
            inputs, 4, 4 * inputs, dropout, "gelu", batch_first=True
        )
        self.cond_proj = Linear(inputs, width)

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
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), Linear(width, 3 * width))

    def forward(self, states: Tensor, context: Tensor, motion: Tensor) -> Tensor:
        shift, scale, gate = self.adaLN_modulation(context).index_select(1, motion).chunk(3, dim=-1)
        output: Tensor = states + gate * self.mlp(self.in_ln(states) * (1 + scale) + shift)
        return output


class FinalLayer(nn.Module):
    def __init__(self, width: int, latent: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, NORM_EPSILON, elementwise_affine=False)
        self.linear = Linear(width, latent)
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), Linear(width, 2 * width))

    def forward(self, states: Tensor, context: Tensor, motion: Tensor) -> Tensor:
        shift, scale = self.adaLN_modulation(context).index_select(1, motion).chunk(2, dim=-1)
        output: Tensor = self.linear(self.norm(states) * (1 + scale) + shift)
        return output


class Conditioning(NamedTuple):
    """All that the head knows of its prompts. It is the same in every step of the sampling."""

    pooled: Tensor
    """The pooled condition, [copies, motions, width]. Copies that share it count as one."""
    words: Sequence[Words]
    """The captions' keys and values for each block, if the model has a text encoder."""
    layout: Tensor | float = 0
    """What the captions' attributes add to each latent, [copies, N, width]."""
    logits: Tensor | None = None
    """The attributes' logits, [captions, slots, values]."""

    def first_copy(self) -> "Conditioning":
        motions = self.pooled.shape[1]
        words = [Words(*(part[:motions] for part in each)) for each in self.words]
        layout = self.layout[:1] if isinstance(self.layout, Tensor) else self.layout
        return Conditioning(self.pooled[:1], words, layout)


class DiffusionHead(nn.Module):
    """Denoises latents [copies, N, L].

    Copies differ in their noise level, or in their condition.
    """

    alpha_bar: Tensor

    def __init__(
        self,
        settings: HeadSettings,
        inputs: int,
        vae: VaeShape,
        token_width: int = 0,
        attributes: Sequence[str] = (),
    ) -> None:
        """`token_width` is that of the text encoder, or 0 if there is none."""
        super().__init__()
        width = settings.head_width
        blocks = settings.head_blocks
        self.prediction = settings.prediction
        self.time_shift, self.solver = settings.time_shift, settings.solver
        self.cond_embed, self.time_embed = Condition(inputs, width, settings.dropout), Time(width)
        self.input_proj = Linear(vae.latent, width)
        self.final_layer = FinalLayer(width, vae.latent)
        self.res_blocks = nn.ModuleList(ResidualBlock(width) for _ in range(blocks))
        self.register_buffer("alpha_bar", torch.from_numpy(ALPHA_BAR).float(), persistent=False)
        self.over_time = vae.architecture == "convolutional"
        if self.over_time:
            self.progress_embed = Linear(2 * WAVES, width)
            self.attentions = nn.ModuleList(
                LatentAttention(width, reads_words=bool(token_width)) for _ in range(blocks)
            )
        if token_width:
            self.token_embed = _two_layers(token_width, width)
            self.token_progress, self.token_norm = Linear(2 * WAVES, width), nn.LayerNorm(width)
            self.caption_embed = Linear(2 * width, width)
            self.token_attentions = nn.ModuleList(
                LatentAttention(width) for _ in range(settings.token_layers)
            )
        self.classifier = None
        if token_width and settings.attribute_layers:
            self.classifier = AttributeClassifier(
                token_width, settings.attribute_layers, attributes
            )
            self.attribute_embed = AttributeEmbedding(attributes, width)

    def conditioning(
        self,
        pooled: Tensor,
        captions: Captions | None,
        of_latents: PackedSequences,
        settle: Callable[[Tensor], Tensor] | None = None,
    ) -> Conditioning:
        """`pooled` is what `cond_embed` makes of the holders' states, for each copy.

        In sampling, `settle` changes the attributes' probabilities, [copies, motions, ...].
        """
        if not captions:
            return Conditioning(pooled, [])
        tokens, packing = self.token_embed(captions.tokens), captions.packing
        for attention in self.token_attentions:
            tokens = attention(tokens[None], packing)[0]
        # The largest value keeps a single word, such as "left", that the mean would dilute.
        summary = torch.cat([packing.mean(tokens), packing.padded(tokens.relu()).amax(1)], dim=-1)
        pooled = pooled + self.caption_embed(summary).view(pooled.shape)
        # Latents and tokens both know how far along they lie, so what is said first can come first.
        tokens = self.token_norm(tokens + self.token_progress(packing.progress))
        layers = cast("list[LatentAttention]", self.attentions) if self.over_time else []
        words = [each.words(tokens, packing) for each in layers]
        if not self.classifier:
            return Conditioning(pooled, words)
        # Only the labels teach the classifier, or it would learn to know a clip by its caption.
        logits = self.classifier(captions)
        odds = logits.detach().sigmoid().unflatten(0, pooled.shape[:2])
        whole, layout = self.attribute_embed(settle(odds) if settle else odds, of_latents)
        return Conditioning(pooled + whole, words, layout, logits)

    def forward(
        self, noisy: Tensor, steps: Tensor, given: Conditioning, packing: PackedSequences
    ) -> Tensor:
        """Predicts for noisy latents. `steps` broadcasts to [copies, motions]."""
        states, context = (
            self.input_proj(noisy) + given.layout,
            self.time_embed(steps) + given.pooled,
        )
        if self.over_time:
            states = states + self.progress_embed(packing.progress)
            states = states + context.index_select(1, packing.sequence)
        for layer, block in enumerate(self.res_blocks):
            if self.over_time:
                states = self.attentions[layer](states, packing, *given.words[layer : layer + 1])
            states = block(states, context, packing.sequence)
        prediction: Tensor = self.final_layer(states, context, packing.sequence)
        return prediction

    def add_noise(self, latents: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
        if self.prediction == "flow":
            return torch.lerp(latents, noise, (steps[..., None] + 1) / STEPS)
        kept = self.alpha_bar[steps][..., None]
        return kept.sqrt() * latents + (1 - kept).sqrt() * noise

    def losses(
        self,
        latents: Tensor,
        given: Conditioning,
        steps: Tensor,
        noise: Tensor,
        packing: PackedSequences,
    ) -> Tensor:
        """Returns a loss for each motion. Latents are [N, L], and steps [copies, motions]."""
        if self.prediction == "flow" and self.time_shift != 1:
            steps = STEPS * shifted((steps + 1) / STEPS, self.time_shift) - 1
        noisy = self.add_noise(latents, steps[:, packing.sequence], noise)
        target = {"x0": latents, "epsilon": noise, "flow": noise - latents}[self.prediction]
        prediction: Tensor = self(noisy, steps, given, packing)
        return packing.mean((prediction - target).square().mean(0)).mean(1)

    def sample(self, predict: Predictor, noise: Iterator[Tensor]) -> Tensor:
        """Samples latents [N, L].

        `noise` gives that shape for the start, and then for each step.
        """
        if self.prediction == "flow":
            return _along_the_flow(predict, next(noise), self.time_shift, self.solver)
        return _ancestrally(predict, noise, predicts_noise=self.prediction == "epsilon")

    def schedule(self, count: int) -> Iterator[tuple[float, float, float]]:
        """Yields each step from noise downwards, with the factors of the clean latents and the
        noise.
        """
        for left in range(count, 0, -1):
            if self.prediction == "flow":
                level = shifted(left / count, self.time_shift)
                yield STEPS * level - 1, 1 - level, level
            else:
                kept = ALPHA_BAR[step := STEPS * left // count - 1]
                yield step, math.sqrt(kept), math.sqrt(1 - kept)

    def clean_latents(
        self, noisy: Tensor, predicted: Tensor, signal: float, spread: float
    ) -> Tensor:
        """Returns the clean latents that a prediction implies, at a step of `schedule`."""
        if self.prediction == "x0":
            return predicted
        return (noisy - spread * predicted) / (1 if self.prediction == "flow" else signal)


def shifted[Level: (float, Tensor)](level: Level, shift: float) -> Level:
    """Applies Stable Diffusion 3's shift, which keeps 0 and 1 and raises the levels between."""
    return shift * level / (1 + (shift - 1) * level)


def _along_the_flow(velocity: Predictor, latents: Tensor, shift: float, solver: str) -> Tensor:
    levels = (shifted(left / FLOW_STEPS, shift) for left in range(FLOW_STEPS, -1, -1))
    earlier: tuple[Tensor, float] | None = None
    for now, then in itertools.pairwise(levels):
        slope = mean = velocity(latents, STEPS * now - 1)
        if earlier and solver == "adams_bashforth":
            # The velocity halfway through this step is extrapolated from the last two.
            mean = slope + (slope - earlier[0]) * (now - then) / (2 * (earlier[1] - now))
        latents, earlier = latents - mean * (now - then), (slope, now)
    return latents


def _ancestrally(predict: Predictor, noise: Iterator[Tensor], *, predicts_noise: bool) -> Tensor:
    latents = next(noise)
    levels = [1.0, *ALPHA_BAR[SAMPLING_STEPS].tolist()]
    for place, step in reversed(list(enumerate(SAMPLING_STEPS.tolist()))):
        cleaner, now = levels[place : place + 2]
        clean = predict(latents, step)
        if predicts_noise:
            clean = (latents - math.sqrt(1 - now) * clean) / math.sqrt(now)
        beta = 1 - now / cleaner
        mean = beta * math.sqrt(cleaner) * clean + (1 - cleaner) * math.sqrt(1 - beta) * latents
        latents = mean / (1 - now) + math.sqrt(beta * (1 - cleaner) / (1 - now)) * next(noise)
    return latents
