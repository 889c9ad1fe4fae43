"""Draws splices, so that every action comes at any length, pace and count, and with any other.

Actions that follow each other get equal shares of their clip. Their places then follow from the
caption, so a model learns counts and order from far fewer examples.
"""

import math

import numpy as np

from surefoot.mocap.augmenting.splices import BLENDED_FRAMES, Part, Splice, frames_of
from surefoot.mocap.augmenting.stock import Example, Stock
from surefoot.mocap.describing.figure import JOURNEYS
from surefoot.mocap.skeleton import LONGEST_CLIP

SHORTEST_CLIP, SHORTEST_PART, SHORTEST_GAP = 40, 2 * BLENDED_FRAMES, 3
SPEEDS = {"walk": (0.8, 1.45), "run": (0.85, 1.25), "wave": (0.6, 1.7)}
USUAL_SPEEDS = 0.85, 1.25
REPEATS = 1, 1, 1, 2, 2, 3, 3, 4, 5


class Drawing:
    def __init__(self, stock: Stock, rng: np.random.Generator) -> None:
        self.stock, self.rng = stock, rng

    def _part(self, example: Example, frames: int | None = None) -> Part:
        """Plays a cycle for so many frames, or else an action once."""
        sample, action = example
        speed = round(self.rng.uniform(*SPEEDS.get(action.kind, USUAL_SPEEDS)), 2)
        frames = frames or min(LONGEST_CLIP, int(action.frames / speed))
        return Part(sample, action.start, action.end, frames, speed)

    def _length(self, least: int = 0) -> int:
        shortest = min(max(least, SHORTEST_CLIP), LONGEST_CLIP)
        return int(self.rng.integers(shortest, LONGEST_CLIP + 1))

    def _spread(self, runs: list[list[Part]], frames: int) -> list[Part]:
        """Puts each run of parts in the middle of its share of the clip, and stands in between."""
        if not self.stock.idles:
            return [part for run in runs for part in run]
        idle, spread = self.stock.idles.draw(self.rng), list[Part]()
        for number, run in enumerate([*runs, []]):
            start = frames * (number + 0.5) / len(runs) - frames_of(run) / 2 if run else frames
            if (gap := int(start) - (frames_of(spread) if spread else 0)) >= SHORTEST_GAP:
                overlaps = 2 if spread and run else 1
                spread.append(self._part(idle, gap + overlaps * BLENDED_FRAMES))
            spread += run
        return spread

    def _repeats(self, example: Example, wanted: int) -> list[Part]:
        """Plays an action so many times, or as often as fits into a clip."""
        each = max(SHORTEST_GAP, (part := self._part(example)).frames - BLENDED_FRAMES)
        return [part] * max(1, min(wanted, (LONGEST_CLIP - BLENDED_FRAMES) // each))

    def _repeated(self, *kinds: str) -> list[Part]:
        example = self.stock.events.draw(self.rng, *kinds)
        parts = self._repeats(example, int(self.rng.choice(REPEATS)) if example.action.times else 1)
        return self._spread([[part] for part in parts], self._length(frames_of(parts)))

    def lasting(self) -> Splice:
        return Splice([self._part(self.stock.cycles.draw(self.rng), self._length())])

    def lengthened(self, cycle: Example) -> Splice:
        """Keeps the pace, so that the clip's own captions stay true."""
        return Splice([self._part(cycle, self._length())._replace(speed=1)])

    def turning(self) -> Splice:
        """Adds a bend, a corner, a U-turn or a circle to a gait."""
        rng = self.rng
        part = self._part(self.stock.cycles.draw(rng, *JOURNEYS), self._length(60))
        seconds, sign = part.frames / self.stock.fps, rng.choice((-1, 1))
        if rng.random() < 0.5:
            turn = sign * seconds * rng.uniform(0.25, 1.5), 0.0, 1.0
        else:
            radians, first = math.pi * rng.choice((0.5, 1)), rng.uniform(0.25, 0.45)
            turn = sign * radians, first, min(1, first + radians / 1.6 / seconds)
        radians, first, last = (round(float(each), 2) for each in turn)
        return Splice([part._replace(turn=(radians, first, last))])

    def few_steps(self) -> Splice:
        example = self.stock.cycles.draw(self.rng, "walk")
        part = self._part(example, int(self.rng.integers(SHORTEST_PART, 95)))
        return Splice(self._spread([[part]], self._length(part.frames + 24)))

    def repeated(self) -> Splice:
        return Splice(self._repeated())

    def spinning(self) -> Splice:
        """Makes a turn on the spot up to four times with no pause, as few clips turn far."""
        parts = self._repeats(
            self.stock.events.draw(self.rng, "turn"), self.rng.integers(1, 5).item()
        )
        return Splice(self._spread([parts], self._length(frames_of(parts))))

    def whole(self) -> Splice:
        # The only walks among them are on stairs, which no other way gives.
        kinds = ["walk"] if self.rng.random() < 0.4 else []
        example = self.stock.whole_actions.draw(self.rng, *kinds)
        margin = int(self.rng.integers(20))
        last = self.stock.splicer.samples[example.sample].length
        start, end = example.action.start - margin, example.action.end + margin
        action = example.action._replace(start=max(0, start), end=min(last, end))
        return Splice([self._part(example._replace(action=action))])

    def _one_of_two(self, frames: int) -> Part:
        choice, stock = self.rng.random(), self.stock
        if choice < 0.5:
            kinds = ["walk"] if choice < 0.25 else ["wave"] if choice < 0.35 else []
            return self._part(stock.cycles.draw(self.rng, *kinds), frames)
        return self._part(stock.events.draw(self.rng))

    def in_order(self) -> Splice:
        frames = self._length(2 * SHORTEST_CLIP)
        runs = [[self._one_of_two((frames + BLENDED_FRAMES) // 2)] for _ in range(2)]
        return Splice(self._spread(runs, frames))

    def at_once(self) -> Splice:
        arms, choice = self.stock.arm_cycles.draw(self.rng), self.rng.random()
        if choice < 0.25:
            parts = self._repeated("jump", "squat")
        else:
            kinds = ("walk",) if choice < 0.65 else ("run", "stand", "march", "crouch", "sit")
            parts = [self._part(self.stock.cycles.draw(self.rng, *kinds), self._length())]
        return Splice(parts, self._part(arms, 1), arms.action.side)

    def splices(self, count: int) -> list[Splice]:
        """Draws up to `count`. A way for which the clips lack the actions is left out."""
        stock = self.stock
        shares = {
            self.lasting: 0.14 if stock.cycles else 0,
            self.turning: 0.11 if stock.cycles else 0,
            self.few_steps: 0.07 if stock.cycles else 0,
            self.repeated: 0.23 if stock.events else 0,
            self.spinning: 0.03 if "turn" in stock.events.kinds else 0,
            self.whole: 0.05 if stock.whole_actions else 0,
            self.in_order: 0.24 if stock.cycles and stock.events else 0,
            self.at_once: 0.13 if stock.cycles and stock.events and stock.arm_cycles else 0,
        }
        drawn = (way() for way, share in shares.items() for _ in range(round(share * count)))
        return [each for each in drawn if SHORTEST_PART <= frames_of(each.parts) <= LONGEST_CLIP]
