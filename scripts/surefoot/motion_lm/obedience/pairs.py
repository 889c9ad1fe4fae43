"""Pairs of prompts that differ in one thing, and what the two motions must then show.

The prompts are model-written. A pair passes only if both motions are right, so a model that ignores
the text scores 0.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot.motion_lm.obedience.body import Body, Frames, moment_of

type Measure = Callable[[Body], float]
type Rule = Callable[[Any, Any], Any]
"""Judges the measures of the first and the second motion. It also takes arrays of them."""
type Doing = Callable[[Body], Frames]


class Pair(NamedTuple):
    template: str
    """`{a|b}` is `a` in the first prompt, and `b` in the second."""
    measure: Measure
    rule: Rule
    seconds: float = 5

    def prompt(self, side: int) -> str:
        return re.sub(r"\{(.*?)\|(.*?)\}", lambda both: both[1 + side], self.template)


def over_and_under(high: float, low: float) -> Rule:
    return lambda first, second: (first > high) & (second < low)


def opposite(least: float) -> Rule:
    return over_and_under(least, -least)


def larger(factor: float, least: float) -> Rule:
    """The second motion must do the thing too, by at least `least`."""
    return lambda first, second: (first > factor * second) & (second > least)


def counted(first_count: int, second_count: int, more: int = 0) -> Rule:
    """Each count may be higher by `more`, as for the step that brings the feet together."""

    def is_near(count: Any, wanted: int) -> Any:
        return (count >= wanted) & (count <= wanted + more)

    return lambda first, second: is_near(first, first_count) & is_near(second, second_count)


def before(one: Doing, other: Doing) -> Measure:
    return lambda body: moment_of(other(body)) - moment_of(one(body))


def during(main: Doing, other: Doing) -> Measure:
    """Measures the share of the main action in which the other happens too."""

    def share(body: Body) -> float:
        frames = main(body)
        return float(other(body)[frames].mean()) if frames.sum() > 0.15 * body.fps else math.nan

    return share


def _turn_while_travelling(body: Body) -> float:
    return body.turn() if body.travelling().mean() > 0.25 else math.nan


IN_ORDER, AT_ONCE = opposite(0.1), over_and_under(0.3, 0.1)
KINDS = {
    "sides": [
        Pair(
            "a tourist strolls along and takes the street on the {left|right}",
            Body.turn_left,
            opposite(0.5),
        ),
        Pair("the usher makes room by a step to his {left|right}", Body.way_left, opposite(0.2), 3),
        Pair(
            "a guard swivels to face {left|right} without leaving his post",
            Body.turn_left,
            opposite(0.5),
            3,
        ),
        Pair(
            "the courier jogs along a lane that bends {left|right}",
            Body.turn_left,
            opposite(0.4),
            4,
        ),
    ],
    "limbs": [
        Pair(
            "a bidder signals by putting her {left|right} hand up",
            Body.lead_of_left_hand,
            opposite(0.15),
        ),
        Pair(
            "the captain waves to the crowd with his {left|right} arm",
            Body.lead_of_left_hand,
            opposite(0.15),
        ),
        Pair(
            "a striker boots the ball away with her {left|right} foot",
            Body.lead_of_left_foot,
            opposite(0.1),
            4,
        ),
        Pair(
            "the gymnast balances with the {left|right} leg lifted",
            Body.lead_of_left_foot,
            opposite(0.1),
        ),
    ],
    "directions": [
        Pair("a porter walks {forwards|backwards} along the hall", Body.way_forward, opposite(0.5)),
        Pair(
            "the fencer moves {towards|away from} the rival whom she faces",
            Body.way_forward,
            opposite(0.3),
            4,
        ),
        Pair(
            "a monk paces {counterclockwise|clockwise} round the well",
            Body.turn_left,
            opposite(1.5),
            8,
        ),
        Pair("the lodger takes the stairs {up|down}", Body.way_up, opposite(0.25)),
    ],
    "heights": [
        Pair(
            "a librarian fetches a book from the {top|bottom} shelf",
            Body.hands_up_or_down,
            over_and_under(0.5, 0),
        ),
        Pair(
            "the karateka aims a kick at {head|knee} height", Body.kick_height, larger(1.4, 0.15), 4
        ),
        Pair(
            "a priest has both palms {over his head|before his belt}",
            Body.both_hands_over_head,
            over_and_under(0, -0.25),
        ),
        Pair(
            "the scout creeps ahead {standing tall|ducked down}",
            Body.travelling_height,
            larger(1.08, 0),
        ),
    ],
    "sizes": [
        Pair("a surveyor crosses the field in {long|short} strides", Body.stride, larger(1.2, 0.1)),
        Pair("the shepherd walks a {wide|narrow} circle", Body.circle_width, larger(1.3, 0.3), 8),
        Pair(
            "a hiker makes a {huge|little} jump over a puddle",
            Body.jump_length,
            larger(1.3, 0.1),
            4,
        ),
        Pair("the model makes a {full|quarter} turn where she stands", Body.turn, larger(2, 0.7)),
    ],
    "counts": [
        Pair("a winner jumps for joy {three times|once}", Body.jumps, counted(3, 1)),
        Pair("the cadet marches {five|two} paces and halts", Body.steps, counted(5, 2, more=1)),
        Pair("a locksmith kicks the door {twice|once}", Body.kicks, counted(2, 1)),
        Pair("the trainee does {three squats|one squat}", Body.squats, counted(3, 1), 8),
    ],
    "pace": [
        Pair(
            "a clerk walks to her desk {in a hurry|taking her time}",
            Body.travelling_speed,
            larger(1.25, 0),
        ),
        Pair(
            "the athlete runs {flat out|at an easy pace}", Body.travelling_speed, larger(1.25, 1), 3
        ),
        Pair("a pilgrim goes along the road {fast|slowly}", Body.travelling_speed, larger(1.25, 0)),
        Pair(
            "the castaway waves {frantically|gently} at a ship",
            Body.raised_hand_speed,
            larger(1.25, 0),
        ),
    ],
    "order": [
        Pair(
            "a gardener {walks on|kneels down}, and then {kneels down|walks on}",
            before(Body.travelling, Body.crouching),
            IN_ORDER,
            8,
        ),
        Pair(
            "the boy jumps {after|before} he walks down the lane",
            before(Body.travelling, Body.airborne),
            IN_ORDER,
            8,
        ),
        Pair(
            "first the coach {lifts his two arms|squats}, and only later "
            "{squats|lifts his two arms}",
            before(Body.hands_raised, Body.crouching),
            IN_ORDER,
            8,
        ),
        Pair(
            "a rowdy {kicks a can|waves}, and having done so, {waves|kicks a can}",
            before(Body.kicking, Body.hand_raised),
            IN_ORDER,
            8,
        ),
    ],
    "two_at_once": [
        Pair(
            "a mayor walks past {waving to the voters|with his arms at his sides}",
            during(Body.travelling, Body.hand_raised),
            AT_ONCE,
        ),
        Pair(
            "the prisoner has both palms raised to the sky as he {walks|stands}",
            during(Body.hands_raised, Body.travelling),
            AT_ONCE,
        ),
        Pair(
            "a hunter stays crouched while he {sneaks ahead|waits}",
            during(Body.crouching, Body.travelling),
            AT_ONCE,
        ),
        Pair(
            "the keeper jumps with his arms {stretched up|hanging down}",
            during(Body.airborne, Body.hands_raised),
            AT_ONCE,
            4,
        ),
    ],
    "denials": [
        Pair(
            "a neighbour walks by, {and waves|and does not wave}",
            during(Body.travelling, Body.hand_raised),
            over_and_under(0.1, 0.02),
        ),
        Pair(
            "the recruit marches, {and gets somewhere|but gets nowhere}",
            Body.reach_while_stepping,
            over_and_under(1.5, 0.6),
        ),
        Pair("a diver stands ready, {and jumps|but never jumps}", Body.jumps, over_and_under(0, 1)),
        Pair(
            "the sentry walks down the yard {and turns round|without turning round}",
            _turn_while_travelling,
            over_and_under(2, 0.7),
            7,
        ),
    ],
}
