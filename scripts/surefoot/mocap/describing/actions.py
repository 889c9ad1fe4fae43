"""All that a clip shows, with an action's repeats counted as one."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Self

from surefoot.mocap.describing.arms import are_hanging, arm_actions, busier_arm
from surefoot.mocap.describing.figure import Action, Figure
from surefoot.mocap.describing.legs import leg_actions
from surefoot.mocap.skeleton import Floats, Skeleton


def _with_repeats_counted(actions: Iterable[Action]) -> Iterator[Action]:
    def identity(action: Action) -> object:
        return (action.kind, action.side) if action.is_event else action

    for _, group in groupby(actions, identity):
        first, *others = alike = list(group)
        tags = tuple(tag for tag in first.tags if tag and all(tag in each.tags for each in others))
        yield first._replace(end=alike[-1].end, tags=tags, times=sum(each.times for each in alike))


class Seen(NamedTuple):
    legs: list[Action]
    arms: list[Action]
    """Both are in order of time."""
    frames: int
    busier_arm: str

    @classmethod
    def of(cls, joints: Floats, skeleton: Skeleton) -> Self:
        """Finds the actions in joints [T, J, 3]."""
        figure, legs = Figure(joints, skeleton), []
        for action in _with_repeats_counted(leg_actions(figure)):
            is_plain = action.kind in ("walk", "jump") and are_hanging(figure, *action[1:3])
            legs.append(action._replace(tags=(*action.tags, "arms_down")) if is_plain else action)
        arms = _with_repeats_counted(sorted(arm_actions(figure), key=lambda action: action.start))
        return cls(legs, list(arms), figure.frames, busier_arm(figure))
