"""What the words of a caption say about its language, and about its course in time."""

import re
from collections.abc import Iterable, Sequence

MOST_FOREIGN = 0.2


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def with_endings(verbs: str) -> dict[str, str]:
    """Maps each regular form of these verbs to the verb. Forms that do not exist do no harm."""
    return {
        stem + ending: verb
        for verb in verbs.split()
        for stem in (verb, verb.removesuffix("e"), verb + verb[-1])
        for ending in ("s", "es", "ed", "ing")
    } | {verb: verb for verb in verbs.split()}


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
FOREIGN_SIDES = re.compile(
    r"\b(?:link(?:s\w*|e[mnrs]?|er\w+)|recht\w*|\w*uhrzeiger\w*|gauches?|droite?s?|\w*horaires?"
    r"|izquierd\w+|derech\w+|\w*h?or[aá]ri[oa]|sinistr[aeio]|destr[aeio]|esquerd\w+|direit\w+"
    r"|esquerr\w+|dret\w*|v[äe]nst(?:er|r[ae])\w*|h[öø](?:ger|gra|jre|yre)\w*"
    r"|(?:v|do)?(?:lew|lev|praw|prav)(?:[aąáeéouyýi]|ou|ej|ym)|vase[nm]\w*|oikea\w*|balra|jobb\w*"
    r"|sol[ae]?|sağ\w*|st[aâ]ng[aă]|dreapt\w+|kiri|kanan|trái|phải|hidari|migi)\b"
)
ON_THE_SPOT = re.compile(
    r"\b(?:(?:in|on) ?(?:the )?(?:same |one |a single )?(?:place|spot)|tread ?mill|stationary"
    r"|(?:without|not) (?:moving|going|travel+ing)|auf der stelle|laufband|sur place|sul posto"
    r"|en el (?:mismo )?(?:sitio|lugar)|no (?:mesmo )?lugar|на месте)\b|原地|その場|제자리"
)
"""The words by which a caption says that the body does not travel."""


def words_of(caption: str) -> list[str]:
    """Returns the words in lower case. `walk_left` and `turnLeft` have two words each."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", caption).lower())


def _english_share(words: list[str]) -> float:
    return sum(word in COMMON for word in words) / max(len(words), 1)


def mostly_english(captions: Iterable[str]) -> bool:
    found = [_english_share(words_of(caption)) > 0 for caption in captions]
    return 2 * sum(found) > len(found)


def is_english(caption: str, *, among_english: bool) -> bool:
    """Returns whether a caption is English.

    A short name such as `cartwheel` shows no language, and takes that of its table.
    """
    words = words_of(caption)
    if FOREIGN_SIDES.search(" ".join(words)):
        return False
    letters = "".join(filter(str.isalpha, caption))
    if max(letters, default="") > "\N{LATIN SMALL LETTER Y WITH DIAERESIS}":
        return False
    if among_english and letters.isascii():
        hints = sum(word in SHARED or word.endswith("ing") for word in words)
        are_names = all(len(words_of(part)) < 3 for part in caption.split(","))
        return are_names or hints > 1 or _english_share(words) > 0
    return _english_share(words) >= 1 / 2


def foreign_captions(captions: Sequence[str]) -> list[str]:
    """Lists the captions that are surely not English, if they are more than a few.

    A bare name may be either.
    """
    among_english = mostly_english(captions)
    foreign = [
        caption
        for caption in captions
        if not is_english(caption, among_english=True)
        or not (among_english or len(words_of(caption)) < 3 or _english_share(words_of(caption)))
    ]
    return foreign if len(foreign) > MOST_FOREIGN * len(captions) else []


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
