"""How a text encoder's states are prepared. It is stored with the encoder, and never changes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from surefoot.config.inputs.artifacts import READING
from surefoot.disk import read_json, write_json
from surefoot.disk.arrays import Floats
from surefoot.errors import require_known_format

FORMAT_VERSION = 1
STATE_SIZE = 0.3
"""The root mean square of each token's state. Rates and `caption_noise` then suit any encoder."""
OPPOSITE_VALUE = 6
PLAIN_SENTENCES = (
    "a person moves around the room.",
    "someone does something with an object, and then stops",
    "the man is making a gesture while he looks at a friend.",
    "she changes her position a few times",
)


class Opposites(NamedTuple):
    """Two patterns, whose words get a plus and a minus in a channel beside the states."""

    one: str
    other: str
    opposed_factor: float
    """What `Reading.opposed` multiplies the channel by."""


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    prefix: str = ""
    centred_on: tuple[str, ...] = PLAIN_SENTENCES
    """Sentences whose mean state is taken from every state, which is then scaled to one size. Some
    encoders' states all point nearly the same way. With none, the states stay as they are."""
    opposites: tuple[Opposites, ...] = ()
    in_order: str = ""
    """The pattern of a caption whose opposite has the reverse order."""

    @classmethod
    def within(cls, encoder: Path) -> "Reading":
        """Returns the reading of the encoder within a model or an evaluator."""
        if not (encoder / READING).exists():
            return OF_FORMAT_2
        stored = read_json(encoder / READING)
        require_known_format(encoder, stored["format_version"], FORMAT_VERSION)
        return cls(**stored)

    def save(self, encoder: Path) -> None:
        write_json(encoder / READING, self.model_dump())

    def marks(self, caption: str, offsets: Sequence[tuple[int, int]]) -> Floats:
        """Returns [tokens, opposites]: which word of each pair a token is part of, or 0."""
        starts, ends = np.array(offsets).T
        marks = np.zeros((len(offsets), len(self.opposites)), np.float16)
        for channel, pair in enumerate(self.opposites):
            for sign, pattern in ((1, pair.one), (-1, pair.other)):
                for word in re.finditer(pattern, caption, re.IGNORECASE):
                    is_within = (starts < word.end()) & (ends > word.start())
                    marks[is_within, channel] = sign * OPPOSITE_VALUE
        return marks

    def opposed(self, caption: str, states: Floats) -> Floats:
        """Returns a caption's states with the other sides, and its actions in reverse order."""
        other = (states[::-1] if re.search(self.in_order, caption, re.I) else states).copy()
        other[:, -len(self.opposites) :] *= [pair.opposed_factor for pair in self.opposites]
        return other


OF_FORMAT_2 = Reading(
    centred_on=(),
    opposites=(
        Opposites(r"\bleft", r"\bright", -1),
        Opposites(
            r"\b(forward|ahead|onward|advanc)",
            r"\b(backward|rearward|retreat|in reverse|back(s|ing|ed) (up|away))",
            0.5,
        ),
        Opposites(
            r"(?<!counter[ -])(?<!anti[ -])\bclock ?wise", r"\b(counter|anti)[ -]?clock ?wise", -1
        ),
        Opposites(
            r"\b(slow|leisurely|sluggish|unhurried|lazily|languid|plod|trudg|ambl|saunter|dawdl)",
            r"\b(fast(?!en)|quick|rapid|swift|brisk|hurr[iy]|hast[eiy]|speedi|rush|dash)",
            0.5,
        ),
    ),
    in_order=r"\b(then|after|afterwards?|before|next|finally|followed by)\b",
)
"""Models and evaluators of that format were trained with these lists, and do not hold them. They
get them when they are opened, and keep them when they are saved. New ones have no lists."""
