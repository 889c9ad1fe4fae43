"""Classifier-free guidance: how sampling pushes a motion towards its prompt."""

import torch
from torch import Tensor

from surefoot.motion_lm.network.attributes import Captions
from surefoot.motion_lm.network.diffusion import STEPS, Conditioning, DiffusionHead, Predictor
from surefoot.runner.sequences import PackedSequences

PROJECTED_GUIDANCE, PROJECTED_ABOVE_STEP = 4, 500
OPPOSITE_GUIDANCE, OPPOSITE_ABOVE_STEP = 4, 600
"""Each is a factor on the usual push away from the empty caption, and the step where it ends. Side,
pace and order are settled at high noise. Below that, a push only makes the feet slide."""
STRONGEST_PUSH = 0.35  # A push with a larger root mean square stretches the limbs.


def is_projected(head: DiffusionHead, guidance: float) -> bool:
    return bool(head.classifier) and head.prediction == "flow" and guidance > 1


def _products(one: Tensor, other: Tensor, packing: PackedSequences) -> Tensor:
    """Returns the mean product over each motion's latents, for each of its latents, [N, 1]."""
    return packing.mean((one * other).mean(1, keepdim=True))[packing.sequence]


def guided(
    head: DiffusionHead,
    states: Tensor,
    null: Tensor,
    guidance: float,
    packing: PackedSequences,
    captions: Captions | None,
    noise: Tensor,
) -> Predictor:
    """Returns a predictor for motions that start from this `noise`, [N, L].

    Under guidance, `captions` are followed by as many empty ones. A model with lists of opposite
    words then has their opposites.
    """
    conditions = head.cond_embed(states)[None]
    if guidance != 1:
        empty = head.cond_embed(null[None]).expand_as(conditions)
        copies = len(captions.packing.present) // len(states) if captions else 2
        conditions = torch.cat([conditions, empty, conditions][:copies])

    def settled(odds: Tensor) -> Tensor:
        """Draws each open side from the noise."""
        assert head.classifier
        lots = torch.special.ndtr(packing.padded(noise)[:, 0, 0])
        return head.classifier.on_one_side(odds, lots)

    all_copies = head.conditioning(conditions, captions, packing, settled)

    def predictions(
        latents: Tensor, step: float, given: Conditioning = all_copies
    ) -> tuple[Tensor, ...]:
        steps = torch.full((), step, device=latents.device)
        return tuple(head(latents[None], steps, given, packing))

    def plain(latents: Tensor, step: float) -> Tensor:
        wanted, *unwanted = predictions(latents, step)
        pushed = torch.lerp(unwanted[0], wanted, guidance) if unwanted else wanted
        if unwanted[1:] and step > OPPOSITE_ABOVE_STEP:
            push = OPPOSITE_GUIDANCE * (guidance - 1) * (wanted - unwanted[1])
            size = _products(push, push, packing).sqrt()
            pushed = pushed + push / (size / STRONGEST_PUSH).clamp(min=1)
        return pushed

    def projected(latents: Tensor, step: float) -> Tensor:
        """Drops the part of the push that only enlarges the motion, as Sadat and others do."""
        if step <= PROJECTED_ABOVE_STEP:
            return predictions(latents, step, all_copies.first_copy())[0]
        wanted, empty, *_ = predictions(latents, step)
        push = PROJECTED_GUIDANCE * (guidance - 1) * (wanted - empty)
        clean = latents - (step + 1) / STEPS * wanted
        along = _products(push, clean, packing) / _products(clean, clean, packing)
        return wanted + push - along * clean

    return projected if is_projected(head, guidance) else plain
