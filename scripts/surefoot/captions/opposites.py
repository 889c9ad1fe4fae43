"""Words with opposite meanings, which get channels of their own beside the token states."""

import re
from collections.abc import Sequence

import numpy as np

from surefoot.disk.arrays import Floats

OPPOSITES = (
    (r"\bleft", r"\bright"),
    (
        r"\b(forward|ahead|onward|advanc)",
        r"\b(backward|rearward|retreat|in reverse|back(s|ing|ed) (up|away))",
    ),
    (r"(?<!counter[ -])(?<!anti[ -])\bclock ?wise", r"\b(counter|anti)[ -]?clock ?wise"),
    (
        r"\b(slow|leisurely|sluggish|unhurried|lazily|languid|plod|trudg|ambl|saunter|dawdl)",
        r"\b(fast(?!en)|quick|rapid|swift|brisk|hurr[iy]|hast[eiy]|speedi|rush|dash)",
    ),
)
"""Pairs of opposites. A sentence encoder puts them close together, so each pair gets a channel."""
OPPOSITE_VALUE = 6  # It is about the length of a token's state.
OPPOSED_FACTORS = -1, 0.5, -1, 0.5
"""What `opposed` does to each pair's channel. A side can only be right or wrong, but progress and
pace have degrees: pushed away from its full opposite, a walk forwards becomes a sprint."""
IN_ORDER = re.compile(r"\b(then|after|afterwards?|before|next|finally|followed by)\b", re.I)


def opposites(caption: str, offsets: Sequence[tuple[int, int]]) -> Floats:
    """Returns [tokens, pairs]: which word of each pair a token belongs to, as plus, minus or 0."""
    starts, ends = np.array(offsets).T
    marks = np.zeros((len(offsets), len(OPPOSITES)), np.float16)
    for channel, pair in enumerate(OPPOSITES):
        for sign, pattern in zip((1, -1), pair, strict=True):
            for word in re.finditer(pattern, caption, re.IGNORECASE):
                marks[(starts < word.end()) & (ends > word.start()), channel] = (
                    sign * OPPOSITE_VALUE
                )
    return marks


def opposed(caption: str, states: Floats) -> Floats:
    """Returns a caption's token states with the other sides, and its actions in reverse order."""
    other = (states[::-1] if IN_ORDER.search(caption) else states).copy()
    other[:, -len(OPPOSITES) :] *= OPPOSED_FACTORS
    return other
