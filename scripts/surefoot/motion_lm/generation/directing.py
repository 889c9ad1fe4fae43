"""Samples one long run of latents under several texts, given frames and a path. No training needed.

The run is covered by overlapping windows, each with its text. In each step their estimates of the
clean latents are blended, as in MultiDiffusion, and then steered.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surefoot.errors import UserError
from surefoot.mocap.skeleton import LONGEST_CLIP, Floats
from surefoot.motion_lm.generation.continuation import fading
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.network.guidance import is_projected
from surefoot.runner.trainable import device_of, on_device

type Steer = Callable[[Tensor], Tensor]
"""Changes an estimate of the clean latents, [latents, L] on the network's scale."""

DIRECTED_STEPS = 16
FRESH_NOISE = 0.5  # Its share in each step lets the free latents come round to the steered ones.
OVERLAP_FRAMES, CONTEXT_FRAMES = 8, 16


class Part(NamedTuple):
    text: str
    frames: int


def frames_a_latent(model: MotionModel) -> int:
    if model.codec.vae.shape.architecture == "mld":
        raise UserError(
            "This model holds a whole motion in one latent, as MotionGPT3 does, so no part of it "
            "can be directed. Timelines, paths, edits and a text with a clip need a model whose "
            "motion.vae.architecture is convolutional, such as that of the preset `language`."
        )
    return model.codec.vae.shape.frames_per_latent


def _windows(parts: Sequence[Part], span: int) -> list[tuple[str, range]]:
    """Returns each window's text and latents. None is longer than a training clip."""
    ends = np.cumsum([part.frames for part in parts])
    count, overlap = math.ceil(ends[-1] / span), math.ceil(OVERLAP_FRAMES / span)
    bounds, windows = [0, *np.round(ends[:-1] / span).astype(int), count], []
    longest = max(1, LONGEST_CLIP // span - 2 * overlap)
    for part, (start, end) in zip(parts, itertools.pairwise(bounds), strict=True):
        cuts = np.linspace(start, end, 1 + math.ceil((end - start) / longest)).round().astype(int)
        for first, last in itertools.pairwise(cuts):
            windows.append((part.text, range(max(0, first - overlap), min(count, last + overlap))))
    return windows


@torch.no_grad()
def directed(
    model: MotionModel, parts: Sequence[Part], rng: np.random.Generator, steer: Steer | None = None
) -> Floats:
    """Generates the features of one take, [all the parts' frames, F]."""
    head, device = model.network.head, device_of(model.network)
    texts, windows = zip(*_windows(parts, frames_a_latent(model)), strict=True)
    asked = [
        model.exchange(model.usage.prompts["motion"], "<motion>", {"caption": t}) for t in texts
    ]
    # A window counts less towards its ends, where its neighbour takes over.
    places = np.concatenate(windows)
    weights = np.concatenate(
        [np.minimum(np.r_[1 : len(w) + 1], np.r_[len(w) : 0 : -1]) for w in windows]
    )
    shares = (weights / np.bincount(places, weights)[places])[:, None].astype(np.float32)
    rows, share = (on_device(torch.from_numpy(each), device) for each in (places, shares))

    def noise() -> Tensor:
        size = windows[-1].stop, model.codec.vae.shape.latent
        return on_device(torch.from_numpy(rng.standard_normal(size, np.float32)), device)

    clean, rest = torch.zeros_like(first := noise()), first
    # All windows draw the same side, so that a long circle keeps its way.
    predict = model.predictor(asked, [], list(map(len, windows)), first[:1].expand(len(rows), -1))
    # Projected guidance ends halfway, and fresh noise then lets a long run lapse into standing.
    adds_noise = steer or not is_projected(head, model.usage.guidance)
    for step, signal, spread in head.schedule(DIRECTED_STEPS):
        noisy = signal * clean + spread * rest
        own = noisy.index_select(0, rows)
        estimates = head.clean_latents(own, predict(own, step), signal, spread)
        clean = torch.zeros_like(noisy).index_add(0, rows, share * estimates)
        clean = steer(clean) if steer else clean
        rest = (noisy - signal * clean) / spread
        if adds_noise:
            rest = math.sqrt(1 - FRESH_NOISE) * rest + math.sqrt(FRESH_NOISE) * noise()
    latents = (clean / model.usage.latent_scale).cpu().numpy()
    return model.codec.decode([latents], [sum(part.frames for part in parts)])[0].copy()


def inpainted(
    model: MotionModel, before: Floats, part: Part, after: Floats, rng: np.random.Generator
) -> Floats:
    """Generates the features that lead from one clip to the other. Either may be empty."""
    span, device = frames_a_latent(model), device_of(model.network)
    context = span * math.ceil(CONTEXT_FRAMES / span)
    before, after = before[-context:], after[:context]
    if not len(edges := np.concatenate([before[-1:], after[:1]])):
        return directed(model, [part], rng)
    # The given frames are repeated outwards and held across the gap, to fill whole latents.
    first = span * math.ceil(len(before) / span)
    last = first + part.frames
    opening = np.repeat(before[:1], first - len(before), 0)
    gap = np.linspace(edges[0], edges[-1], part.frames, dtype=np.float32)
    ending = np.repeat(after[-1:], -(last + len(after)) % span, 0)
    known = np.concatenate([opening, before, gap, after, ending])
    (latents,) = model.scaled_means([known])
    starts = span * np.arange(len(latents))[:, None]
    is_given = (starts < first) | (starts >= last - span // 2) & bool(len(after))
    given, mask = (on_device(torch.from_numpy(each), device) for each in (latents, is_given))
    whole = [Part(part.text, len(known))]
    made = directed(model, whole, rng, lambda clean: torch.where(mask, given, clean))
    # What the VAE misses of the given frames fades out within the part.
    missed, new = known - made, made[first:last]
    if len(before):
        new += fading(part.frames) * missed[first - 1]
    if len(after):
        new += fading(part.frames)[::-1] * missed[last]
    return np.asarray(new)
