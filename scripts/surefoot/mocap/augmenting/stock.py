"""The actions that the training clips show, sorted by what they can be used for."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from surefoot.mocap.augmenting.splices import POSITIONS, Splicer
from surefoot.mocap.describing.arms import are_hanging, arm_actions
from surefoot.mocap.describing.figure import JOURNEYS, Action, Figure
from surefoot.mocap.describing.legs import leg_actions

CYCLIC = *JOURNEYS, "march", "run_on_the_spot", "one_leg", "wave", "carry"
OF_NO_ACCOUNT = "straight", "turning", "steady", "upright", "stopping", ""
SLOPES = "upstairs", "downstairs"
SHORTEST_CYCLE, LONGEST_CYCLE = 0.55, 3.5  # seconds
WIDEST_SEAM = 0.045  # The root mean square of the gap between a cycle's ends, in metres.
STILLNESS = 0.03  # The most that an idle body's joints wander, in metres.
LOWEST_JUMP = 0.11  # In metres. A VAE smooths a lower one into a step.
EVENNESS = 0.5
"""An action is drawn by this power of its number of examples, so that rare ones gain. A way to do
it is drawn by the power's square."""
DEMAND = {"jump": 3, "kick": 3.5, "squat": 3, "wave": 4.5, "walk": 1.5, "run": 1.5, "crouch": 2}
DEMAND |= {"march": 4, "kneel": 2, "raise_arm": 1.5, "reach_down": 1.3, "stand": 2}
DEMAND |= {"hand_to_chest": 0.1, "carry": 0.6, "extend_arm": 0.4, "bow": 0.5, "turn": 0.6}
"""A further factor, for what prompts ask for more often or less often than clips show it."""


class Example(NamedTuple):
    sample: int
    action: Action


class Shelf:
    """Draws a kind of action, then a way to do it, and then an example."""

    def __init__(self) -> None:
        self.kinds = defaultdict[str, dict[tuple[str, ...], list[Example]]](dict)

    def __bool__(self) -> bool:
        return bool(self.kinds)

    def add(self, example: Example) -> None:
        action = example.action
        tags = tuple(tag for tag in action.tags if tag not in OF_NO_ACCOUNT)
        way = (*tags, "both") if action.side == "both" else tags
        self.kinds[action.kind].setdefault(way, []).append(example)

    def examples(self, *kinds: str) -> list[Example]:
        ways = (way for kind in kinds for way in self.kinds.get(kind, {}).values())
        return [example for way in ways for example in way]

    def draw(self, rng: np.random.Generator, *kinds: str) -> Example:
        """Draws from these kinds, or from all if the shelf has none of them."""

        def weighted[T](choices: list[T], odds: list[float]) -> T:
            return choices[rng.choice(len(choices), p=np.divide(odds, sum(odds)))]

        names = [kind for kind in kinds if kind in self.kinds] or [*self.kinds]
        counts = {kind: sum(map(len, self.kinds[kind].values())) for kind in names}
        kind = weighted(names, [DEMAND.get(k, 1) * n**EVENNESS for k, n in counts.items()])
        ways = [*self.kinds[kind].values()]
        examples = weighted(ways, [len(each) ** EVENNESS**2 for each in ways])
        return examples[rng.integers(len(examples))]


class Stock:
    def __init__(self, splicer: Splicer) -> None:
        self.splicer, self.fps = splicer, splicer.skeleton.fps
        self.cycles, self.arm_cycles, self.idles = Shelf(), Shelf(), Shelf()
        self.events, self.whole_actions = Shelf(), Shelf()
        """Events begin and end standing, so they can be repeated. Whole actions cannot."""
        for sample in range(len(splicer.samples)):
            self._add(sample, Figure(splicer.real_joints(sample), splicer.skeleton))

    def _cycle(self, sample: int, action: Action, shelves: list[Shelf]) -> None:
        """Shelves the stretch of an action whose ends are most alike, in pose and in velocity."""
        margin = action.frames // 7
        start = action.start + margin
        poses = self.splicer.poses(sample)[start : action.end - margin, POSITIONS]
        if len(poses) <= SHORTEST_CYCLE * self.fps + 1:
            return
        states = np.hstack([poses, 2 * np.gradient(poses, axis=0)]) * self.splicer.skeleton.metres
        gaps = squareform(pdist(states)) / np.sqrt(poses.shape[1] / 3)
        seconds = (np.arange(len(poses)) - np.arange(len(poses))[:, None]) / self.fps
        fits = (seconds >= SHORTEST_CYCLE) & (seconds <= LONGEST_CYCLE)
        costs = np.where(fits, (gaps + 0.01) / np.sqrt(np.abs(seconds) + 1e-9), np.inf)
        first, last = np.unravel_index(costs.argmin(), costs.shape)
        if gaps[first, last] < WIDEST_SEAM * (2 if action.kind == "run" else 1):
            cycle = action._replace(start=start + int(first), end=start + int(last) + 1)
            for shelf in shelves:
                shelf.add(Example(sample, cycle))

    def _add(self, sample: int, figure: Figure) -> None:
        legs, arms = leg_actions(figure), list(arm_actions(figure))
        of_legs, of_arms = np.zeros((2, figure.frames), bool)
        for mask, actions in ((of_legs, legs), (of_arms, arms)):
            for action in actions:
                mask[action.start : action.end] = True
        is_standing = (figure.speed < 0.45) & (figure.stature > 0.72)
        is_level = np.ptp(np.quantile(figure.sole, (0.05, 0.6))) < 0.12
        for action in (*legs, *arms):
            span, is_of_arms = slice(action.start, action.end), action in arms
            is_alone = not (is_of_arms and of_legs[span].mean() > 0.2)
            if set(SLOPES) & set(action.tags):
                self.whole_actions.add(Example(sample, action))
            elif not is_level or (
                action.kind == "jump" and np.ptp(figure.sole[span]) < LOWEST_JUMP
            ):
                continue
            elif action.kind in CYCLIC or "held" in action.tags:
                shelves = [self.arm_cycles] if is_of_arms else []
                self._cycle(sample, action, [*shelves, self.cycles] if is_alone else shelves)
            elif is_alone and action.frames > self.fps / 2:
                repeats = is_standing[action.start] and is_standing[action.end - 1]
                repeats = repeats and (action.times or action.kind in ("crouch", "kneel", "turn"))
                (self.events if repeats else self.whole_actions).add(Example(sample, action))
        is_free = ~of_legs & ~of_arms & is_standing & (figure.lean < 18)
        for start, end in figure.spans(is_free, 1.2):
            wander = self.splicer.poses(sample)[start:end, POSITIONS].std(0).max()
            is_still = wander * self.splicer.skeleton.metres < STILLNESS
            if is_level and is_still and are_hanging(figure, start, end):
                self._cycle(sample, Action("stand", start, end), [self.idles, self.cycles])
