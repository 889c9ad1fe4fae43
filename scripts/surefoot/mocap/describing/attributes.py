"""What a clip shows, as a set of labels such as "first legs kick" and "first legs left"."""

from collections.abc import Iterator

from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.describing.figure import SIDES, Action
from surefoot.mocap.describing.wording import (
    MODIFIERS,
    MOST_ACTIONS,
    NUMBERS,
    VERBS,
    main_course,
    tags_of,
)

SLOTS = "first legs", "first arms", "last legs", "last arms"
"""Whose an attribute is. A clip's only action is both its first and its last."""
MOST_REPEATS = 6
VALUES = sorted(
    {word for key in (*VERBS, *MODIFIERS) for word in key.split()}
    - {"side", "steps", "once", "repeated"}
    | {*SIDES, "both", "idle"}
    | {f"{n} times" for n in range(1, MOST_REPEATS + 1)}
    | {f"{n} steps" for n in range(1, len(NUMBERS))}
    | {f"{n} in turn" for n in range(1, MOST_ACTIONS + 1)}
)
"""What a slot may have. A model stores the list that it was made with."""


def _values(action: Action) -> Iterator[str]:
    yield from (action.kind, *action.tags, *filter(None, [action.side]))
    counts = dict.fromkeys(("once", "repeated"), f"{action.times} times")
    counts |= {"steps": f"{action.times} steps", "often": "often"}
    yield from (counts[tag] for tag in tags_of(action) if tag in counts)


def attributes_of(seen: Seen) -> list[str]:
    course, attributes = main_course(seen), []
    for when, group in (("first", course[0]), ("last", course[-1])):
        values = {"legs": ["stand"], "arms": ["idle"]}
        for action in group:
            limbs = "arms" if action in seen.arms or action.kind == "gesture" else "legs"
            values[limbs] = list(_values(action))
        values["legs"].append(f"{len(course)} in turn")
        attributes += [f"{when} {limbs} {each}" for limbs in values for each in values[limbs]]
    return attributes
