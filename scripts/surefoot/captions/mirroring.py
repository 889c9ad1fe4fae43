"""The caption of a clip's mirror image, where the caption's words leave no doubt about it."""

import re

from surefoot.captions.english import BODY_PARTS, LASTING_ACTIONS, word_set, words_of
from surefoot.captions.inflection import with_endings

START, END = r"(?:(?<![^\W_])|(?-i:(?<=[a-z])(?=[A-Z])))", r"(?-i:(?![a-z]))"
SIDED = re.compile(
    rf"{START}(?:(?P<side>left|right)(?=(?P<suffix>wards?|most|hand(?:ed)?|side|arm|leg|foot)?{END})"
    rf"|(?P<counter>(?:counter|anti)[- ]?)?clock[- ]?wise{END})",
    re.IGNORECASE,
)
OTHER_SIDES = re.compile(
    r"\b(?:[lr]|[lr][hf]|[fb][lr]|c?cw|lt|lft|lef|letf|leftt|lefts|lefty|rt|rgt|righ|rigth|rihgt|rght|riht"
    r"|rigt|righty|rights|o ?clock|starboard|(?:north|south)?(?:east|west)(?:wards?)?"
    r"|\w+(?<!up)(?<!b)(?<!f)(?<!st)(?<!out)(?<!down)right|\w{2,}left"
    r"|(?!(?:counter|anti) ?clock ?wise\b)(?:(?:count|cout|anti)\w* |\w+)clock ?wise)\b"
)
"""Abbreviations, slips and bearings that may name a side, and have no opposite here."""
WITHIN_A_LABEL = re.compile(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)|(?<=[LR])(?=[A-Z][a-z])")
"""Where the parts of `L90` and `RTurn` meet."""
OWNERS = word_set("the a an his her their its your my our s thier there own")
SIDE_NOUNS = BODY_PARTS | word_set(
    "side sides direction turn turns kick kicks punch punches jab jabs hook step diagonal corner "
    "footed handed"
)
TURNS = with_endings(
    "turn veer pivot rotate twist spin curve lean sway shift swerve face strafe sidestep bear tilt"
).keys() | word_set(
    "degree degrees slight slightly sharp sharply far top bottom upper lower front diagonal "
    "diagonally sideways"
)
MOVES = LASTING_ACTIONS.keys() | with_endings("move go head travel drift slide glance").keys()
LEADS_TO_A_SIDE = word_set(
    "to from towards toward in on at with of over by forward forwards backward backwards back "
    "down up around"
)
SUBJECTS = word_set(
    "he she they i we you who person man woman someone somebody figure has have had having is are "
    "was were be been being nothing"
)
OBJECTS = word_set("the a an his her their it him them behind alone off home open hanging")
INTENSIFIED = word_set(
    "here there after afterwards before back up down in behind next beside above below under over "
    "through into onto at on where when as off past by out across along ahead"
)
"""Words before which `right` can mean `directly`."""
JOINERS = word_set("and or to then over")
CORRECT = word_set("way amount time moment place spot position order thing height speed")


def _left_is_a_side(before: list[str], after: str, has_right: bool) -> bool | None:
    *_, second_last, last = "", "", *before
    if last in SUBJECTS or (second_last in SUBJECTS and re.fullmatch(r"\w+ly|then|just", last)):
        return None if after == "of" else False
    if last in TURNS or last in MOVES or last in LEADS_TO_A_SIDE:
        return True
    if after in OBJECTS:
        return False
    if last in BODY_PARTS:
        return None if after in ("down", "up", "in", "on", "at") else True
    follows_subject = second_last in ("the", "a")
    return True if has_right or not last or (last.endswith("ing") and not follows_subject) else None


def _right_is_a_side(before: list[str], after: str) -> bool | None:
    last = before[-1] if before else ""
    if after in ("away", "now") or last in ("all", "just"):
        return False
    if last == "up" or after in ("itself", "himself", "herself", "themselves"):
        return None
    if after not in INTENSIFIED or last in TURNS or last in LEADS_TO_A_SIDE - {"down", "back"}:
        return True
    # "Steps right before the jump" can be read both ways, and "stops right before it" cannot.
    stays = LASTING_ACTIONS.get(last) in ("stand", "sit", "lie", "kneel", "wait")
    return None if last in ("then", "and") or (last in MOVES and not stays) else False


def _is_paired(neighbours: list[str]) -> bool:
    """Detects a pair like "left and right", given the two words on one side, the nearer first."""
    return len(neighbours) == 2 and neighbours[0] in JOINERS and neighbours[1] in ("left", "right")


def _is_a_side(match: re.Match[str]) -> bool | None:
    """Returns whether the word names a side, or None where it can be read both ways."""
    if not match["side"] or match["suffix"]:
        return True
    caption, word = match.string, match["side"].lower()
    before = words_of(re.split(r"[,.;:!?(]", caption[: match.start()])[-1])
    following = words_of(re.split(r"[,.;:!?)]", caption[match.end() :])[0])
    after = following[0] if following else ""
    if word == "right" and after in ("angle", "angles", "angled"):
        return False
    if before and before[-1] in OWNERS:
        return None if word == "right" and after in CORRECT else True
    if after in SIDE_NOUNS or any(_is_paired(near) for near in (before[:-3:-1], following[:2])):
        return True
    if word == "right":
        return _right_is_a_side(before, after)
    return _left_is_a_side(before, after, "right" in words_of(caption))


def _opposite(match: re.Match[str]) -> str:
    word = match[0]
    if not _is_a_side(match):
        return word
    if match["side"]:
        other = "right" if word.lower() == "left" else "left"
    else:
        other = "clockwise" if match["counter"] else "counterclockwise"
    return other.upper() if word.isupper() else other.capitalize() if word[0].isupper() else other


def mirror_caption(caption: str) -> str | None:
    """Swaps the sides in an English caption. Returns None if a word may or may not be a side."""
    if any(_is_a_side(match) is None for match in SIDED.finditer(caption)):
        return None
    spellings = caption, WITHIN_A_LABEL.sub(" ", caption)
    if any(OTHER_SIDES.search(" ".join(words_of(each))) for each in spellings):
        return None
    return SIDED.sub(_opposite, caption)
