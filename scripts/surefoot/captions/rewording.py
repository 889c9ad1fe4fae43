"""Captions as people would ask for them. Libraries say "walk"; users say "Someone is walking."."""

import re
import string
import zlib

import numpy as np

from surefoot.captions.inflection import conjugated
from surefoot.captions.paraphrases import one_of, paraphrased

SUBJECTS = "a person,the person,someone,somebody,a man,a woman,the character,a figure,he,she".split(
    ","
)
REQUESTS = "please", "make the character", "show a", "do a", "a", "i want to see a", "let them"
ENDINGS = "", "", ".", ".", "!", "?", "...", ","
STRAY_WORD_SHARE, CUT_SHORT_SHARE = 0.3, 0.25
FIXED_WORDINGS = 2
IS_SENTENCE = re.compile(r"(an?|the|some\w*|this|person|man|woman|s?he|they)\b", re.IGNORECASE)


def reworded(caption: str, rng: np.random.Generator, *, stray_words: bool = True) -> str:
    """Rewords a label. Stray words teach a model to pass over what it has never read."""
    words = caption.lower().rstrip(".!").split() or [caption]
    first = words[0].rstrip(",")
    if first.isascii() and first.isalpha() and not IS_SENTENCE.match(caption):
        if rng.random() < CUT_SHORT_SHARE:  # Users ask for "a wave", not "wave both hands, tired".
            words = words[: rng.integers(len(words)) + 1]
        (third, ongoing), subject = conjugated(first), one_of(SUBJECTS, rng)
        openings = (
            f"{subject} {third}",
            f"{subject} {third}",
            f"{subject} is {ongoing}",
            f"{subject} {ongoing}",
            f"{one_of(REQUESTS, rng)} {first}",
            ongoing,
        )
        words[:1] = one_of(openings, rng).split()
    while stray_words and rng.random() < STRAY_WORD_SHARE:
        letters = rng.choice(list(string.ascii_lowercase), rng.integers(2, 7))
        words.insert(rng.integers(len(words) + 1), "".join(letters))
    text = " ".join(words) + one_of(ENDINGS, rng)
    return text.capitalize() if rng.random() < 0.5 else text


def fixed_wording(caption: str, number: int) -> str:
    """Rewords a caption in one of a few ways, so that a text encoder can encode all beforehand."""
    rng = np.random.default_rng([zlib.crc32(caption.encode()), number])
    is_label = not IS_SENTENCE.match(caption)
    return paraphrased(reworded(caption, rng, stray_words=False) if is_label else caption, rng)
