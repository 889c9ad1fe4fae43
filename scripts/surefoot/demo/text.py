"""Short stories from a small grammar, in the words that the demo's captions use."""

import random
from pathlib import Path

PEOPLE = (
    "person dancer runner teacher child farmer sailor painter doctor stranger baker poet".split()
)
PLACES = "garden market bridge harbour kitchen forest station meadow library theatre".split()
THINGS = "ball basket lantern letter apple bottle ribbon pebble kettle feather".split()
QUALITIES = "small heavy bright quiet narrow golden broken famous".split()
MANNERS = "slowly quickly carefully proudly twice again".split()
DEEDS = (
    "walks forward through the {place}",
    "walks backward out of the {place}",
    "runs forward across the {place}",
    "jumps up and down near the {quality} {thing}",
    "squats down behind the {quality} {thing}",
    "bows to {other}",
    "waves the {side} hand at {other}",
    "kicks the {thing} with the {side} leg",
    "turns to the {side} in the {quality} {place}",
    "raises both arms above the {thing}",
)
NAMES = [
    start + vowel + end
    for start in "B Br C Cl D F G Gr H J K L M N P Qu R S St T Th V W Y Z".split()
    for vowel in "a e i o u".split()
    for end in "ld nna rt ssa mir ck ra lia ns x".split()
]
STORIES = 240


def write_stories(path: Path) -> None:
    """Writes stories that each keep their person and place, so that context and memory pay."""
    pick = random.Random(0).choice
    lines = []
    for _ in range(STORIES):
        name, person, place, thing = pick(NAMES), pick(PEOPLE), pick(PLACES), pick(THINGS)
        for _ in range(pick(range(12, 24))):
            varied = {
                "quality": pick(QUALITIES),
                "other": pick(NAMES),
                "side": pick(("left", "right")),
            }
            deed = pick(DEEDS).format(place=place, thing=thing, **varied)
            subject = pick((name, f"Then {name}", f"After that, {name}", f"The {person}"))
            lines.append(f"{subject} {pick(MANNERS)} {deed}.\n")
        lines.append("\n")
    path.write_text("".join(lines), encoding="utf-8")
