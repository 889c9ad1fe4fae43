"""English words for motions, and what they say about a caption's course in time."""

import re

from surefoot.captions.inflection import with_endings


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


LASTING_ACTIONS = with_endings(
    "walk run jog sprint dash march stroll pace limp crawl creep sneak skip hop jump leap dance "
    "swim climb step shuffle stand sit lie lay kneel crouch squat wait wave clap punch kick box "
    "swing sway spin turn stretch bend lean shake nod look talk point carry hold push pull lift "
    "raise lower throw catch dribble bow roll drink eat wash sweep stumble stagger balance "
    "shoot pass reach scratch cartwheel pirouette flip slide rest read write"
) | {"ran": "run", "sat": "sit", "stood": "stand", "lying": "lie", "threw": "throw"}
SINGLE_EVENTS = with_endings(
    "start begin stop end finish return enter exit leave arrive fall collapse trip slip drop rise "
    "land pick put grab open close transition change switch"
).keys() | word_set("fell rose began")
SEQUENCE = word_set(
    "then after afterwards afterward before finally first next later until till followed once "
    "twice thrice times eventually suddenly again halfway"
)
COUNTS = word_set("one two three four five six seven eight nine ten few several")
AT_THE_SAME_TIME = re.compile(r"\b(?:while|whilst|as|with|like)\b")
BODY_PARTS = word_set(
    "hand hands arm arms leg legs foot feet knee knees elbow elbows shoulder shoulders wrist "
    "wrists ankle hip hips thigh heel toe toes fist palm finger fingers thumb forearm ear eye "
    "cheek head torso body chest waist"
)
COMMON = (LASTING_ACTIONS.keys() | SINGLE_EVENTS | SEQUENCE | COUNTS | BODY_PARTS) - word_set(
    "hand arm finger hop box lie sprint stand spin swing stop start end land fall slip trip roll "
    "step put sit dance ten"
) | word_set(
    "the and with while his her their its they she someone somebody something woman human people "
    "from into onto around about across through toward towards up down out away back backward "
    "backwards forward forwards sideways left right side both each other slowly quickly slow "
    "straight circle floor ground object stairs clockwise counterclockwise does did doing makes "
    "making takes took taking moves moving move goes going plays playing performs uses using "
    "appears seems this that like very happy sad angry tired old young drunk idle"
)
"""Words that show a caption to be English. Those that other languages share are left out."""
SHARED = word_set("a an is be to in on of at for he man person")
"""English words that other languages have too, so that one alone shows nothing."""
ON_THE_SPOT = re.compile(
    r"\b(?:(?:in|on) ?(?:the )?(?:same |one |a single )?(?:place|spot)|tread ?mill|stationary"
    r"|(?:without|not) (?:moving|going|travel+ing)|auf der stelle|laufband|sur place|sul posto"
    r"|en el (?:mismo )?(?:sitio|lugar)|no (?:mesmo )?lugar|на месте)\b|原地|その場|제자리"
)
"""The words by which a caption says that the body does not travel."""


def words_of(caption: str) -> list[str]:
    """Returns the words in lower case. `walk_left` and `turnLeft` have two words each."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", caption).lower())


def holds_throughout(caption: str, *, english: bool) -> bool:
    """Returns whether a long take's caption can be true of each of its pieces, as a style's name
    is.
    """
    words = words_of(caption)
    if not english:
        # Without the language, only a name is safe. Scripts without spaces have long words.
        return len(words) <= 2 and (len(caption) <= 4 or caption.isascii()) and "," not in caption
    text = " ".join(words)
    if (SEQUENCE | SINGLE_EVENTS) & set(words) or re.search(r"->|→|;|\.\s+\w", caption):
        return False
    if re.search(r"\b(?:sit|sat|l[iay]|st[ao]|get|got|kneel)\w* (?:back )?(?:down|up)\b", text):
        return False
    if re.search(rf"\b(?:{'|'.join(COUNTS)}|\d+) (?:\w+ )?(?:step|jump|hop|turn|kick)s?\b", text):
        return False
    main = AT_THE_SAME_TIME.split(caption.lower())[0]
    clauses = map(words_of, re.split(r",|/|&|\+|\b(?:and|to)\b", main))
    # Each clause that names an action tells of another part of the take.
    return sum(map(_names_an_action, filter(None, clauses))) <= 1


def _names_an_action(clause: list[str]) -> bool:
    """Returns whether a clause has a verb.

    An unknown first word counts as a verb if it ends like one, or has an object.
    """
    if any(word in LASTING_ACTIONS for word in clause):
        return True
    first = clause[0]
    if first in COMMON or first in SHARED or first in ("not", "no") or first.endswith(("ed", "ly")):
        return False
    return len(clause) > 1 or bool(re.search(r"(?<![su])s$|..ing$", first))
