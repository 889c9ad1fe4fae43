"""Generative replay: a model writes captions and motions, and trains on them beside new clips.

On a few dozen clips alone, it forgets within minutes all that they do not show. Its earlier
dataset may be far away or under another licence, so the model itself stands in for it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from surefoot.captions.text_encoder import TextEncoder
from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.motion_lm.model import MotionModel
from surefoot.runner.trainable import device_of

REPLAYED_CLIPS, CAPTIONS_A_MOTION = 1536, 6
FEWEST_FRAMES, MOST_FRAMES = 40, 160


@dataclass(frozen=True)
class Replay:
    captions: list[str]
    distributions: list[Floats]
    """Each motion's latent means and standard deviations, [latents, 2, L]."""
    frame_counts: list[int]
    text_encoder: TextEncoder | None
    """The model's encoder, with the token states of these captions too."""

    @classmethod
    def generate(cls, model: MotionModel, count: int, rng: np.random.Generator) -> Self:
        """Samples motions with no prompt, captions them, and generates anew for those captions.

        The first motions are as varied as the model's data was, and the second fit their captions.
        """
        if not {"motion", "caption"} <= model.usage.prompts.keys():
            raise UserError(
                "A stage with a replay_share must start from a model that generates and captions. "
                "Set replay_share: 0, or bring such a model with motion.model.path."
            )
        model = replace(model, codec=replace(model.codec, pose_offset=None))
        few = rng.integers(FEWEST_FRAMES, MOST_FRAMES, count // CAPTIONS_A_MOTION).tolist()
        unprompted = replace(model, usage=replace(model.usage, guidance=0))
        varied = list(unprompted.generate([""] * len(few), few, rng))
        captions, lengths = model.caption(varied * CAPTIONS_A_MOTION, rng), few * CAPTIONS_A_MOTION
        if encoder := model.text_encoder:
            model = replace(
                model, text_encoder=encoder.remembering(captions, device_of(model.network))
            )
        clips = model.generate(captions, lengths, rng)
        return cls(captions, list(model.codec.encode(clips)), lengths, model.text_encoder)
