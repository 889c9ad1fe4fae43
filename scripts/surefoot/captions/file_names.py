"""What a capture's file name says of its motion: `Walk_Fwd_01` is "walk forward"."""

import re
from collections.abc import Sequence

from surefoot.captions.english import COMMON, word_set, words_of
from surefoot.captions.language import Language

ABBREVIATIONS = {
    **dict.fromkeys(("fwd", "fw"), "forward"),
    **dict.fromkeys(("bwd", "bw", "bck", "bkwd"), "backward"),
    **dict.fromkeys(("l", "lt", "lft"), "left"),
    **dict.fromkeys(("r", "rt", "rgt"), "right"),
    "cw": "clockwise",
    "ccw": "counterclockwise",
}
SHORT_WORDS = word_set("up in on to")
BOOKKEEPING = word_set(
    "take clip anim animation mocap capture motion scene shot session trial subject actor final "
    "copy export retarget retargeted clean raw loop poses stageii mixamo com armature"
)


def _telling_words(name: str) -> list[str]:
    words = (ABBREVIATIONS.get(word, word) for word in words_of(re.sub(r"\d+", " ", name)))
    return [w for w in words if w in SHORT_WORDS or (len(w) > 2 and w not in BOOKKEEPING)]


def captions_of_names(names: Sequence[str]) -> list[str]:
    """Returns each name's English words, less those that all names have, such as the studio's."""
    words = list(map(_telling_words, names))
    everywhere = set(words[0]).intersection(*words) - COMMON if words else set()
    captions = (" ".join(word for word in each if word not in everywhere) for each in words)
    says_little = {"left", "right"}  # A lone L or R may be anything.
    return ["" if c in says_little or not Language().is_english(c) else c for c in captions]
