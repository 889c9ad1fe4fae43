"""What a joint's name says about it, in the spelling of any common exporter."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

SIDES = {"l": "left", "left": "left", "lf": "left", "r": "right", "right": "right", "rt": "right"}
SPELLINGS = {
    "toe": "toe toes toebase ball",
    "ankle": "ankle foot",
    "knee": "knee shin calf lowerleg lowleg leglower tibia",
    "hip": "upleg upperleg legupper thigh femur",
    "wrist": "wrist hand",
    "elbow": "elbow forearm lowerarm lowarm armlower radius",
    "shoulder": "upperarm uparm armupper shldr humerus",
    "neck": "neck",
    "head": "head",
}
PARTS = {spelling: part for part, spellings in SPELLINGS.items() for spelling in spellings.split()}
SIDE_FIRST = re.compile(rf"(left|right|l|r)({'|'.join(PARTS)})")
NOISE = {"bip", "mixamorig", "def", "jnt", "joint", "bone", "bend", "cc", "c", "m", "character"}
HELPER = re.compile("roll|twist|dummy|heel")


class Meaning(NamedTuple):
    side: str | None
    part: str | None
    is_helper: bool
    """Whether the joint lies along a bone, and is no joint of the body."""


def without_namespace(name: str) -> str:
    return re.split(r"[:|]", name)[-1]


def _meaning(words: list[str]) -> Meaning:
    side = next((SIDES[word] for word in words if word in SIDES), None)
    rest = "".join(word for word in words if word not in SIDES)
    if side is None and (joined := SIDE_FIRST.fullmatch(rest)):
        side, rest = SIDES[joined[1]], joined[2]
    return Meaning(side, PARTS.get(rest), bool(HELPER.search(rest)))


@lru_cache  # A source's files have few rigs among them.
def meanings(names: tuple[str, ...]) -> tuple[Meaning, ...]:
    """Reads what joints' names mean.

    `mixamorig:LeftForeArm`, `lForeArm` and `Anna_FOREARM_L` are all the left elbow.
    """
    word = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
    split = [list(map(str.lower, word.findall(without_namespace(name)))) for name in names]
    # What nearly all names start with is the performer's or the rig's name.
    leading = Counter(tuple(words[:count]) for words in split for count in range(1, len(words)))
    shared = (start for start, count in leading.items() if count > 0.8 * sum(map(bool, split)))
    prefix = list(max([(), *shared]))  # Each holds the shorter ones.
    own = (words[len(prefix) :] if words[: len(prefix)] == prefix else words for words in split)
    return tuple(_meaning([word for word in words if word not in NOISE]) for words in own)
