"""What each objective asks and answers.

Text slots are {caption}, {frames} and {seconds}. A name in angle brackets is a piece of the clip
(see `latents.PIECES`), read where it stands in a prompt and generated where it stands in an answer.
<gap> marks frames that are left out.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefoot.captions.rewording import FIXED_WORDINGS, fixed_wording, reworded
from surefoot.mocap.samples import Sample

MOTION_SLOT = re.compile(r"<(\w+)>")


class Phrasings(NamedTuple):
    prompts: tuple[str, ...]
    answers: tuple[str, ...]


def _combine(openings: tuple[str, ...], endings: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{opening} {ending}" for opening in openings for ending in endings)


_MAKE = ("Generate", "Animate", "Show me", "Act out")
_TELL = ("Describe", "Write a caption for", "Put into words", "Sum up")
_MOTION, _CAPTION = ("<motion>",), ("{caption}",)


def _of_length(length: str) -> dict[str, tuple[str, ...]]:
    return {
        "motion": _combine(_MAKE, (f"{length} of this: {{caption}}", f"in {length}: {{caption}}")),
        "caption": _combine(
            _TELL, (f"these {length}: <motion>", f"this clip of {length}: <motion>")
        ),
        "guess": (
            f"Name something that a person can do in {length}.",
            f"What might a clip of {length} show?",
            f"Think of an action that lasts {length}.",
        ),
    }


_FRAMES, _SECONDS = _of_length("{frames} frames"), _of_length("{seconds} seconds")

OBJECTIVES = {
    "bare_motion": Phrasings(_CAPTION, _MOTION),
    "bare_caption": Phrasings(_MOTION, _CAPTION),
    "bare_prediction": Phrasings(("<beginning>",), ("<rest>",)),
    "motion": Phrasings(
        _combine(_MAKE, ("motion: {caption}", "the following: {caption}")), _MOTION
    ),
    "motion_of_frames": Phrasings(_FRAMES["motion"], _MOTION),
    "motion_of_seconds": Phrasings(_SECONDS["motion"], _MOTION),
    "any_motion": Phrasings(_combine(_MAKE, ("any movement.", "whatever you like.")), _MOTION),
    "caption": Phrasings(
        (
            "Generate text: <motion>",
            *_combine(_TELL, ("this: <motion>", "what happens here: <motion>")),
        ),
        _CAPTION,
    ),
    "caption_with_frames": Phrasings(_FRAMES["caption"], _CAPTION),
    "caption_with_seconds": Phrasings(_SECONDS["caption"], _CAPTION),
    "prediction": Phrasings(
        ("Carry on from here: <beginning>", "What follows <beginning>"), ("<rest>",)
    ),
    "inbetween": Phrasings(
        ("Fill the gap: <head><gap><tail>", "Join these: <head><gap><tail>"), _MOTION
    ),
    "frames": Phrasings(
        ("How many frames does this take: {caption}", "Count the frames needed for {caption}"),
        ("{frames} frames.", "About {frames} frames."),
    ),
    "seconds": Phrasings(
        ("How long does this take: {caption}", "Estimate the time needed for {caption}"),
        ("{seconds} seconds.", "About {seconds} seconds."),
    ),
    "caption_of_frames": Phrasings(_FRAMES["guess"], _CAPTION),
    "caption_of_seconds": Phrasings(_SECONDS["guess"], _CAPTION),
    "any_caption": Phrasings(
        ("Name a movement.", "Think of something that a person does."), _CAPTION
    ),
}


def prompts_of(objectives: Sequence[str]) -> dict[str, str]:
    """Returns the prompts with which a stage is scored and used: those that it has trained on."""
    return {
        use: OBJECTIVES[objective].prompts[0]
        for use in ("motion", "caption", "prediction", "inbetween")
        for objective in (f"bare_{use}", use)
        if objective in objectives
    }


def text_slots(caption: str, frames: int, fps: float) -> dict[str, str]:
    return {"caption": caption, "frames": str(frames), "seconds": f"{frames // fps:.1f}"}


def without_motion(template: str) -> str:
    return MOTION_SLOT.sub("", template)


def generates_from_caption(prompt: str, answer: str) -> bool:
    return "{caption}" in prompt and bool(MOTION_SLOT.search(answer))


def draw_wording(
    objectives: list[str],
    sample: Sample,
    frames: int,
    fps: float,
    rng: np.random.Generator,
    rewording: float,
    *,
    has_text_encoder: bool = False,
) -> tuple[str, str, dict[str, str]]:
    """Draws a prompt, its answer and their text slots. Half of the captions come in quotes."""
    phrasings = OBJECTIVES[objectives[rng.integers(len(objectives))]]
    prompt, answer = (choices[rng.integers(len(choices))] for choices in phrasings)
    caption = sample.annotations[rng.integers(len(sample.annotations))].caption
    is_reworded = rng.random() < rewording and "{caption}" in prompt
    if has_text_encoder and generates_from_caption(prompt, answer):
        caption = (
            fixed_wording(caption, int(rng.integers(FIXED_WORDINGS))) if is_reworded else caption
        )
    else:
        caption = reworded(caption, rng) if is_reworded else caption
        caption = f'"{caption}"' if rng.random() < 0.5 and '"' not in caption else caption
    return prompt, answer, text_slots(caption, frames, fps)
