"""Words what a clip shows, in another way each time. The phrases are in `phrases.toml`."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from surefoot.captions.inflection import conjugated
from surefoot.captions.paraphrases import drawn_subject, one_of, with_setting
from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.describing.figure import JOURNEYS, SIDES, Action

PHRASES = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8"))
VERBS, DENIABLE, NOUNS, MODIFIERS, WORDS = (
    PHRASES[table] for table in ("verbs", "deniable", "nouns", "modifiers", "words")
)
NUMBERS = "no one two three four five six seven eight".split()
PLAIN, THIRD, ONGOING = range(3)
"""The forms of a verb: walk, walks and walking."""
DOUBLING = "squat", "sidestep", "side-step", "forget", "omit"
IRREGULAR = {
    "have": ("has", "having"),
    "lie": ("lies", "lying"),
    "carry": ("carries", "carrying"),
    "hurry": ("hurries", "hurrying"),
    "spring": ("springs", "springing"),
    **{verb: (f"{verb}s", f"{verb}{verb[-1]}ing") for verb in DOUBLING},
}
LOWERING = {"crouch", "kneel", "sit", "sit_on_floor", "lie", "on_all_fours", "bow", "reach_down"}
MOST_ACTIONS, MOST_MODIFIERS = 3, 3
SAID_SHARES = {
    "forward": 0.4, "straight": 0.12, "steady": 0.15, "upright": 0.1, "arms_down": 0.08,
    "on_the_spot": 0.4, "held": 0.1, "middle": 0.4, "head_high": 0.3, "once": 0.45, "quarter": 0.6,
    "short_steps": 0.5, "steps": 0.8, "overhead": 0.6, "low": 0.8, "high": 0.8, "short": 0.7,
    "far": 0.85, "stopping": 0.3, "side": 0.85, "long_steps": 0.75,
}  # fmt: skip
"""How often a tag is put into words, if not always. What people take for granted is said less."""
SETTING_SHARE, ASIDE_SHARE, STANDING_SHARE = 0.25, 0.4, 0.15
DENIED_SHARE, DENIED_SHARE_OF_STANDING = 0.22, 0.75
"""A denial changes most where nothing else is done, and few clips only stand."""
SNEAKING_SHARE = 0.25
"""The share of slow walks whose posture is told beside a verb that suggests a crouch. From those a
model learns that such words outweigh the verb."""
ADDED_TAGS = "slow fast backward leftward rightward long_steps crouched far short high".split()
SAYS_HOW = re.compile(r"\b(left|right|both|back|slow|fast|quick|then)", re.IGNORECASE)
IN_ORDER = (
    "A, then B|A and then B|A, and then B|A and B|A, and afterwards B|A, and after that B"
    "|first A, then B|A first, and B next|A before -B|A before THEY B|B after -A|B after THEY A"
    "|A. then THEY B|A, followed by -B|A and later B|A, and when that is done B|A and finally B"
    "|B, but first A|A prior to -B|B once THEY has finished -A|A, then B"
    "|A, and next B|A, and subsequently B"
    "|A, after which THEY B|start~ by -A and end~ by -B|A, and go~ on to +B|B, but not until THEY A"
)
FRONTED = (
    "after -A, SUBJECT B|before -B, SUBJECT A|first SUBJECT A, then THEY B"
    "|after SUBJECT A, THEY B|before SUBJECT B, THEY A|having finished -A, SUBJECT B"
)
AT_ONCE = (
    "A while -B|A while -B|A, -B|B while -A|B as THEY A|A as THEY B|B while THEY A"
    "|A and B at the same time|A, -B all the while|A whilst -B|A and B meanwhile|A -B"
    "|A and B|A and also B|A and simultaneously B|keep~ -B while -A|B in the middle of -A"
)
FRONTED_AT_ONCE = "(while |)-B, SUBJECT A|(while |)-A, SUBJECT B|as SUBJECT A, THEY B"
FROM_STANDING = "A and B|A, and B|A but B|A, then B|A and (also|suddenly|now) B"
DENIALS = (
    "A without -B|A without -B|A (but|and) DOES not +B|A, (but |and |)never B|A, not -B"
    "|A instead of -B|A (but|and) DOESn't +B|A(,| with) no (-B|NOUN)|A rather than -B"
    "|A (without|with never|and not) (a|a single|any) NOUN|A without (ever|once|even) -B"
    "|A(,| but| and| yet) (refrain~|abstain~|hold~ back|keep~) from -B|A, (avoiding|skipping) -B"
    "|A (but|and|yet) (refuse~|decline~|fail~|forget~|choose~ not|take~ care not) to +B"
    "|A (but|and|yet) (avoid~|skip~|resist~|omit~|leave~ out) (-B|the NOUN|any NOUN)"
    "|A, (making|with) no (attempt|move|effort) to +B|A (but|and) (won't|will not|cannot) +B"
    "|A, and at no (point|time) B|A(,|;) THEY (never B|does not +B|doesn't +B)|A, never -B"
    "|(without|instead of|rather than|never) -B, SUBJECT A|DOES not +B, (but|and) (just |only |)A"
)
"""A and B are two actions. A minus asks for the form in -ing, and a plus for the plain one.
A verb with a tilde takes the sentence's form."""


def expanded(template: str, rng: np.random.Generator) -> str:
    """Chooses one alternative in each bracket, from the innermost outwards."""

    def chosen(group: re.Match[str]) -> str:
        choices = group[1].split("|")
        return choices[rng.integers(len(choices))]

    text = f"({template})"
    while "(" in text:
        text = re.sub(r"\(([^()]*)\)", chosen, text)
    return text


def _inflected(text: str, form: int) -> str:
    """Puts each verb that has a tilde into this form."""

    def in_form(verb: re.Match[str]) -> str:
        return (verb[1], *(IRREGULAR.get(verb[1]) or conjugated(verb[1])))[form]

    return re.sub(r"([\w-]+)~", in_form, text)


def tags_of(action: Action) -> Iterator[str]:
    yield from action.tags
    if action.side and action.kind not in (*JOURNEYS, "jump"):
        yield "side"
    if action.kind in JOURNEYS:
        if action.kind == "walk" and "stopping" in action.tags and 0 < action.times < len(NUMBERS):
            yield "steps"
    elif action.times:
        yield "once" if action.times == 1 else "repeated" if action.times < 7 else "often"


class Speaker:
    """Words actions for one subject."""

    def __init__(self, rng: np.random.Generator, *, plainly: bool = False) -> None:
        self.rng, self.plainly = rng, plainly
        self.subject, self.pronoun = drawn_subject(rng)

    def filled(self, text: str, action: Action, form: int = THIRD) -> str:
        side, count = action.side, action.times
        number = NUMBERS[min(count, len(NUMBERS) - 1)]
        own = "his" if self.pronoun == "he" else "her"

        def limb(one: str, two: str) -> str:
            if side == "both":
                return f"both {two}|both {two}|HIS {two}|both of HIS {two}"
            return f"(the|HIS|HIS) {side} {one}" if side else f"(one|HIS) {one}"

        slots = WORDS | {
            "HAND": limb("hand", "hands"),
            "ARM": limb("arm", "arms"),
            "LEG": limb("(leg|foot)", "legs"),
            "SIDE": side,
            "OTHER": SIDES[side == "left"],
            "CLOCK": "counterclockwise|counter-clockwise|anticlockwise|counter clockwise"
            if side == "left"
            else "clockwise",
            "COUNT": f"{number}|{number}|{number}|{count}" if count > 1 else "one|one|a single",
            "TIMES": "twice|twice|two times" if count == 2 else "COUNT times",
            "HIS": f"{own}|their" if self.rng.random() < 0.2 else own,
        }

        def fill(slot: re.Match[str]) -> str:
            if slot[0] in slots:
                return expanded(slots[slot[0]], self.rng)
            noun = slot[0].lower()  # It is a plural that follows the count.
            return noun if count > 1 else re.sub(r"(?<=ch)es$|s$", "", noun)

        while re.search(r"[A-Z]{3,}", text):
            text = re.sub(r"[A-Z]{3,}", fill, text)
        return _inflected(text, form)

    def modifier(self, action: Action, tag: str, form: int = THIRD) -> str:
        choices = MODIFIERS.get(f"{action.kind} {tag}") or MODIFIERS[tag]
        return self.filled(expanded(choices, self.rng), action, form)

    def predicate(self, action: Action, form: int = THIRD, *, brief: bool = False) -> str:
        """Words one action. A brief one has no detail."""
        rng, kind = self.rng, action.kind
        tags = [tag for tag in tags_of(action) if rng.random() < SAID_SHARES.get(tag, 1)]
        tags = [] if brief else sorted(tags, key=lambda tag: -SAID_SHARES.get(tag, 1))
        if "tight" in tags or "wide" in tags:
            tags.remove(str(rng.choice(["circling", "tight" if "tight" in tags else "wide"])))
        if "side" not in tags and action.side != "both" and "side" in tags_of(action):
            action = action._replace(side=action.side if kind in ("one_leg", "lift_leg") else "")
        tags = tags[: MOST_MODIFIERS + 1]
        with_verbs = [tag for tag in tags if f"{kind} {tag}" in VERBS]
        is_fused = with_verbs and ("rising" in tags or rng.random() < 0.45)
        fused = str(rng.choice(with_verbs)) if is_fused else ""
        verb = expanded(DENIABLE[kind] if brief else VERBS[f"{kind} {fused}".strip()], rng)
        said = {fused, "side"} if re.search("HAND|ARM|LEG|SIDE|OTHER", verb) else {fused}
        postures = [tag for tag in action.tags if tag in ("upright", "crouched")]
        if postures and "slow" in tags and not self.plainly and rng.random() < SNEAKING_SHARE:
            verb, said = expanded(WORDS["SNEAK"], rng), {"slow"}
            tags += [tag for tag in postures if tag not in tags]
        modifiers = [self.modifier(action, tag, form) for tag in tags if tag not in said]
        # A further clause comes last, and a single word first.
        modifiers.sort(
            key=lambda text: (text.startswith(("and ", "but ")), len(text) * rng.random())
        )
        words = [re.sub(r"^[\w-]+", r"\g<0>~", verb), *modifiers]
        if modifiers and re.fullmatch(r"\w+ly", modifiers[0]) and rng.random() < 0.35:
            words[:2] = words[1], words[0]
        said_once = re.sub(r"\b(down|up|to the side)\b(.*) \1\b", r"\1\2", " ".join(words))
        return self.filled(said_once, action, form)

    def joined(self, patterns: str, first: Sequence[str], second: Sequence[str]) -> list[str]:
        """Joins two predicates, each in its three forms, and returns the whole in those forms."""
        pattern = expanded(patterns, self.rng)

        def in_form(form: int) -> str:
            def part(slot: re.Match[str]) -> str:
                after_pronoun = re.search(r"(THEY|SUBJECT) $", pattern[: slot.start()])
                own = {"-": ONGOING, "+": PLAIN}.get(slot[1], THIRD if after_pronoun else form)
                return (first if slot[2] == "A" else second)[own]

            text = re.sub(r"([-+]?)\b([AB])\b", part, pattern)
            text = _inflected(text, form)
            return text.replace("THEY", self.pronoun).replace("DOES", "does" if form else "do")

        return [in_form(form) for form in (PLAIN, THIRD, ONGOING)]

    def forms(self, action: Action, *, brief: bool = False) -> list[str]:
        """Words an action in each form. The three differ in nothing else."""
        state, forms = self.rng.bit_generator.state, []
        for form in (PLAIN, THIRD, ONGOING):
            self.rng.bit_generator.state = state
            forms.append(self.predicate(action, form, brief=brief))
        return forms

    def at_once(self, legs: Action, arms: Action, *, is_whole: bool) -> list[str]:
        """Words both actions in each form. Only a whole sentence may put its subject later."""
        forms, lot = self.forms(legs), self.rng.random()
        if arms.kind == "raise_arm" and lot < 0.3:
            raised = self.filled("RAISED", arms)
            return [f"{form} {raised}" for form in forms]
        patterns = FRONTED_AT_ONCE if is_whole and lot > 0.8 else AT_ONCE
        return self.joined(patterns, forms, self.forms(arms))

    def sentence(self, forms: Sequence[str]) -> str:
        plain, third, ongoing = forms
        if "SUBJECT" in third:
            return third.replace("SUBJECT", self.subject)
        shapes = [f"{self.subject} {third}", f"{self.subject} is {ongoing}", plain, ongoing]
        return str(self.rng.choice(shapes, p=[0.76, 0.1, 0.09, 0.05]))


def _overlap(one: Action, other: Action) -> int:
    return min(one.end, other.end) - max(one.start, other.start)


def course_of(seen: Seen) -> list[tuple[Action, ...]]:
    """Returns the actions in order. An arm's stands beside the legs' that it goes on during."""
    groups = {action: [action] for action in seen.legs}
    for arm in seen.arms:
        leg = max(seen.legs, key=lambda each: _overlap(each, arm), default=None)
        if not (leg and _overlap(leg, arm) > 0.5 * min(leg.frames, arm.frames)):
            groups[arm] = [arm]
        elif _overlap(leg, arm) > 0.5 * leg.frames and len(groups[leg]) == 1:
            groups[leg].append(arm)
    if not groups:
        kind = "gesture" if seen.busier_arm else "stand"
        return [(Action(kind, 0, seen.frames, side=seen.busier_arm),)]
    return [tuple(groups[first]) for first in sorted(groups, key=lambda action: action.start)]


def main_course(seen: Seen) -> list[tuple[Action, ...]]:
    """Returns the longest actions, in order."""
    course = course_of(seen)
    longest = sorted(course, key=lambda group: -group[0].frames)[:MOST_ACTIONS]
    return [group for group in course if group in longest]


def _absent(seen: Seen, rng: np.random.Generator) -> Action | None:
    """Draws a common action that the clip does not show."""
    shown = {action.kind for action in (*seen.legs, *seen.arms)}
    shown |= {"wave", "raise_arm"} if seen.arms else set()
    shown |= {"walk", "run"} if seen.legs else set()
    shown |= (
        {"squat"} if shown & LOWERING or any("crouched" in a.tags for a in seen.legs) else set()
    )
    shown |= {"turn"} if any(action.side for action in seen.legs) else set()
    absent = [kind for kind in DENIABLE if kind not in shown]
    return Action(one_of(absent, rng), 0, 0) if absent else None


def described(seen: Seen, rng: np.random.Generator, *, plainly: bool = False) -> str:
    """Tells the longest actions in their order. A plain description adds no subject or place."""
    speaker, course = Speaker(rng, plainly=plainly), main_course(seen)
    whole: list[str] = []
    if len(course) == 1 and seen.arms and not seen.legs and rng.random() < STANDING_SHARE:
        course = [(Action("stand", 0, 0), *course[0])]
    for first, *beside in course:
        if beside:
            forms = speaker.at_once(first, *beside, is_whole=len(course) == 1)
        else:
            forms = speaker.forms(first)
        if not whole:
            whole = forms
        elif len(course) > 2:
            whole = speaker.joined("A, then B|A, and then B|A and B", whole, forms)
        else:
            whole = speaker.joined(FRONTED if rng.random() < 0.15 else IN_ORDER, whole, forms)
    if plainly:
        told = whole[THIRD] if "SUBJECT" in whole[THIRD] else f"SUBJECT {whole[THIRD]}"
        return told.replace("SUBJECT", "a person")
    denied_share = DENIED_SHARE if seen.legs or seen.arms else DENIED_SHARE_OF_STANDING
    may_deny = len(course) == 1 and "SUBJECT" not in whole[THIRD]
    if may_deny and rng.random() < denied_share and (absent := _absent(seen, rng)):
        denials = DENIALS.replace("NOUN", f"({NOUNS[absent.kind]})")
        whole = speaker.joined(denials, whole, speaker.forms(absent, brief=True))
    elif sum(map(len, course)) == 1 and course[0][0].is_event and rng.random() < STANDING_SHARE:
        whole = speaker.joined(FROM_STANDING, speaker.forms(Action("stand", 0, 0)), whole)
    sentence = speaker.sentence(whole)
    if rng.random() < ASIDE_SHARE:
        aside = speaker.filled("ASIDE", course[0][0])
        sentence = expanded(f"{aside}, {sentence}|{sentence}(,|) {aside}", rng)
    return with_setting(sentence, rng) if rng.random() < SETTING_SHARE else sentence


def detailed(caption: str, seen: Seen, rng: np.random.Generator) -> str | None:
    """Adds to a person's caption of one action a side, a way or a pace that it leaves out."""
    (action, *beside), *later = course_of(seen)
    if beside or later or SAYS_HOW.search(caption):
        return None
    details = [tag for tag in action.tags if tag in ADDED_TAGS]
    if not seen.legs and seen.busier_arm:
        action, details = action._replace(side=seen.busier_arm), ["side"]
    elif action.kind == "kick":
        details.append("side")
    if not details:
        return None
    return f"{caption.rstrip(' .!')} {Speaker(rng).modifier(action, one_of(details, rng))}"
