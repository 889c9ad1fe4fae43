"""Paraphrases of English captions, for a model that reads them through a sentence encoder.

Nearly every caption begins "a person" and names no place. A model that has seen only those takes
any other subject, or a place, for a part of the motion. Nearly all say "walks", too, so it stands
still for "goes to the door".
"""

import re

import numpy as np

ACTORS = (
    "teacher,student,neighbour,clerk,customer,visitor,stranger,passenger,worker,engineer,lawyer,"
    "doctor,patient,cook,baker,painter,singer,actor,actress,guard,officer,sailor,pilot,captain,"
    "manager,guest,host,friend,father,mother,brother,sister,uncle,aunt,teenager,kid,youth,"
    "gentleman,woman,man,guy,fellow,lad,villager,traveller,player,coach,hero,villain,knight,king,"
    "queen,wizard,detective,scientist,librarian,mechanic,plumber,gardener,cashier,reporter,"
    "character,avatar,performer,individual,human,figure,subject,participant,volunteer,model,"
    "young man,young woman,tall man,blonde woman,little kid,bearded man,businesswoman,passer-by"
).split(",")
OTHER_SUBJECTS = "someone", "somebody", "he", "she", "my friend", "our hero", "anna", "david"
PLACES = (
    "in the park,in a hall,in the kitchen,in the garden,in an office,in the gym,on a stage,"
    "on the beach,on the grass,on the pavement,at home,at work,at the market,at a party,"
    "at the airport,near the window,near a tree,by the door,by the river,in the yard,in the rain,"
    "in the morning,at night,outdoors,indoors,for the camera,in a studio,in the city,in a field,"
    "with a smile,as others watch,inside a museum,outside the school,during the lesson"
).split(",")
SYNONYMS = (
    ("slowly", "sluggishly", "leisurely", "very slowly", "lazily", "languidly"),
    ("quickly", "rapidly", "swiftly", "hastily", "speedily", "hurriedly", "very quickly"),
    ("forward", "forwards", "ahead", "straight ahead"),
    ("backwards", "backward", "in reverse", "rearward"),
    ("raises", "lifts", "elevates"),
    ("jumps", "leaps", "springs"),
    ("crouches", "squats", "hunkers"),
    ("throws", "tosses", "hurls"),
)
"""The first two of each group stand for any of the group."""
DESTINATIONS = (
    "to the door,down the street,along the path,through the hall,across the square,home,"
    "towards the exit,to the window,along the road,over the bridge,down the hallway,to work,"
    "across the yard,to the bus stop,past the shops,along the platform,to the counter,away,along"
).split(",")
_WALKS, _RUNS = "(?:walks|walked|is walking)", "(?:runs|ran|is running)"
_GAIT = rf"(?:{_WALKS}|{_RUNS}|jogs)"
GAIT_WORDINGS = (
    (rf"({_GAIT}(?: slowly| quickly)?) forwards?", 0.4, [rf"\1 {way}" for way in DESTINATIONS]),
    (rf"slowly {_WALKS}|{_WALKS} slowly", 0.4, ["trudges", "ambles", "saunters", "dawdles"]),
    (rf"quickly {_WALKS}|{_WALKS} quickly", 0.4, ["hurries", "hastens"]),
    (r"slowly(?=$|,)", 0.4, ["at a slow pace", "at a slow speed", "with slow steps"]),
    (r"quickly(?=$|,)", 0.4, ["at a quick pace", "at a fast speed", "in a hurry"]),
    (_WALKS, 0.4, ["goes", "goes", "moves", "strolls", "proceeds", "heads", "wanders", "steps"]),
    (rf"{_RUNS}(?! in place)", 0.3, ["sprints", "dashes", "races", "hurries"]),
)
"""For captions of a gait, in turn: a pattern, how often it is replaced, and by what."""
SUBJECT_SHARE, PLACE_SHARE, SYNONYM_SHARE = 0.85, 0.5, 0.5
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


def _subject(rng: np.random.Generator) -> str:
    number = rng.integers(len(ACTORS) + len(OTHER_SUBJECTS))
    if number >= len(ACTORS):
        return OTHER_SUBJECTS[number - len(ACTORS)]
    actor = ACTORS[number]
    return f"{'the' if rng.random() < 0.5 else 'an' if actor[0] in 'aeiou' else 'a'} {actor}"


def _with_other_gait_words(text: str, rng: np.random.Generator) -> str:
    for pattern, share, choices in GAIT_WORDINGS if re.search(rf"\b{_GAIT}\b", text) else ():
        if rng.random() < share:
            text = re.sub(rf"\b(?:{pattern})\b", str(rng.choice(choices)), text)
    return text


def paraphrased(caption: str, rng: np.random.Generator) -> str:
    """Changes only what says nothing about the motion. A caption with no plain subject stays."""
    if not PLAIN_SUBJECT.match(caption):
        return caption

    def synonym(word: re.Match[str]) -> str:
        return str(rng.choice(_GROUP_OF[word[0]])) if rng.random() < SYNONYM_SHARE else word[0]

    text = _HAS_SYNONYMS.sub(synonym, _with_other_gait_words(caption.rstrip(" .!"), rng))
    if rng.random() < SUBJECT_SHARE:
        text = PLAIN_SUBJECT.sub(_subject(rng), text)
    if rng.random() < PLACE_SHARE:
        text += f" {rng.choice(PLACES)}"
    return text + "." * int(rng.integers(2))
