"""Paraphrases of English captions, which change nothing that tells of the motion.

Nearly every caption begins "a person" and names no place. A model that has seen only those takes
any other subject, or a place, for a part of the motion.
"""

import re

import numpy as np

ACTORS = (
    "teacher student customer visitor stranger passenger worker engineer lawyer doctor patient "
    "cook baker painter singer actor actress officer sailor pilot manager guest host friend father "
    "mother brother sister uncle aunt teenager kid youth gentleman woman man guy fellow lad girl "
    "lady villager traveller player hero villain knight king queen wizard detective scientist "
    "mechanic plumber cashier reporter character avatar performer individual human figure subject "
    "participant volunteer businesswoman passer-by farmer waiter waitress nurse soldier pupil fan "
    "referee shopper postman builder driver artist writer pirate spy judge banker barber chemist "
    "dentist miner tailor ranger explorer musician photographer professor messenger janitor "
    "butler maid merchant archer elf viking cowboy astronaut firefighter policeman commuter"
).split()
USUAL_SUBJECTS = "a person,a person,the person,someone,somebody,a man,a woman,person".split(",")
TRAITS = "young tall blonde bearded thin local smiling friendly new quiet famous".split()
SETTINGS = (
    "in the park,in the kitchen,in the garden,in an office,in the gym,on a stage,on the beach,"
    "on the grass,on the pavement,at home,at work,at the market,at a party,at the airport,"
    "near the window,near a tree,by the door,by the river,in the rain,in the morning,at night,"
    "outdoors,indoors,for the camera,in a studio,in the city,with a smile,as others watch,"
    "inside a museum,outside the school,during the lesson,for fun,for the audience,on command,"
    "in the game,at the station,in the snow,under the lights,in silence,during training,"
    "as an exercise,to get attention,to warm up,in celebration,at the signal,for a photo,"
    "in an empty room,beside a wall,among the guests,in the woods,on the deck,at the harbour,"
    "right away,right now,right on time,with no time left,once the others have left"
).split(",")
"""The last few teach that "left" and "right" need not be sides."""
SYNONYMS = (
    ("slowly", "unhurriedly"),
    ("quickly", "rapidly", "swiftly", "speedily"),
    ("forward", "forwards", "ahead"),
    ("backwards", "backward", "in reverse"),
    ("raises", "lifts", "elevates"),
    ("throws", "tosses"),
)
USUAL_SHARE, TRAIT_SHARE, SETTING_SHARE, SYNONYM_SHARE = 0.35, 0.15, 0.5, 0.5
SUBJECT = re.compile(
    r"^((an?|the|this) )?(\w+ )??(person|man|woman|figure|someone|somebody|guy|human|sim|s?he) ",
    re.IGNORECASE,
)
"""A sentence's subject, with any word that describes it."""
PLAIN_SUBJECT = re.compile(
    r"^((an?|the|this) )?(person|man|figure|someone|somebody|he)(?= )", re.IGNORECASE
)
_GROUP_OF = {word: group for group in SYNONYMS for word in group[:2]}
_HAS_SYNONYMS = re.compile(rf"\b({'|'.join(_GROUP_OF)})\b")


def one_of(choices: list[str] | tuple[str, ...], rng: np.random.Generator) -> str:
    return choices[int(rng.integers(len(choices)))]


def drawn_subject(rng: np.random.Generator) -> tuple[str, str]:
    """Returns a subject, and a pronoun for it."""
    pronoun = one_of(("he", "she"), rng)
    if rng.random() < USUAL_SHARE:
        return one_of([*USUAL_SUBJECTS, pronoun], rng), pronoun
    actor = one_of(ACTORS, rng)
    actor = f"{one_of(TRAITS, rng)} {actor}" if rng.random() < TRAIT_SHARE else actor
    return f"{one_of(('the', 'an' if actor[0] in 'aeiou' else 'a'), rng)} {actor}", pronoun


def with_setting(sentence: str, rng: np.random.Generator) -> str:
    setting = one_of(SETTINGS, rng)
    return f"{setting}, {sentence}" if rng.random() < 0.2 else f"{sentence} {setting}"


def paraphrased(caption: str, rng: np.random.Generator) -> str:
    """A caption with no plain subject stays as it is."""
    if not PLAIN_SUBJECT.match(caption):
        return caption

    def synonym(word: re.Match[str]) -> str:
        return one_of(_GROUP_OF[word[0]], rng) if rng.random() < SYNONYM_SHARE else word[0]

    text = PLAIN_SUBJECT.sub(
        drawn_subject(rng)[0], _HAS_SYNONYMS.sub(synonym, caption.rstrip(" .!"))
    )
    text = with_setting(text, rng) if rng.random() < SETTING_SHARE else text
    return text + one_of(("", "."), rng)
