"""Whether a motion model does what sentences say, measured on its joints with no evaluator.

Each check sets two prompts that differ in one word or in their order against each other, with the
same noise. It passes only if both motions are right, so a model that ignores the text scores 0.
"""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measuring import show
from surefoot.artifacts import Artifact
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.mocap.features import recover_joints
from surefoot.mocap.importing.capture import features_of, read_capture
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.model import MotionModel

SEEDS, FRAMES, LONG_FRAMES = 8, 100, 160
WRISTS, ANKLES = [20, 21], [7, 8]  # left, right
CLEARLY = 0.1  # metres


def joints(clip):
    return recover_joints(clip, HUMANML3D)


def speed(clip):
    """Returns the root's speed along the floor in each frame, in m/s."""
    return np.hypot(clip[:, 1], clip[:, 2]) * HUMANML3D.fps


def lead_of_left(pair):
    """Returns a measure of how much higher the left joint of a pair gets than the right."""
    return lambda clip: np.subtract(*joints(clip)[:, pair, 1].max(0))


def turn_to_left(clip):
    """Returns how far the body turns to its left, in radians."""
    return -2 * clip[:, 0].sum()


def way_to_left(clip):
    return clip[:, 1].sum()


def opposite(measure: Callable, margin: float) -> Callable:
    return lambda first, second: measure(first) > margin and measure(second) < -margin


def slower(slow, fast):
    return 0.1 < speed(slow).mean() < speed(fast).mean() / 1.25


def _centre(signal):
    """Returns when most of the signal happens, from 0 to 1, or NaN if it never does."""
    return np.linspace(0, 1, len(signal)) @ signal / signal.sum() if signal.any() else np.nan


def walking(clip):
    return speed(clip) > 0.4


def low(clip):
    return clip[:, 3] < 0.7


def airborne(clip):
    return joints(clip)[:, ANKLES, 1].min(1) > 0.2


def arms_up(clip):
    body = joints(clip)
    return body[:, WRISTS, 1].max(1) > body[:, 12, 1]


def in_order(one: Callable, other: Callable) -> Callable:
    def lead(clip):
        return _centre(other(clip)) - _centre(one(clip))

    return opposite(lead, 0.1)


def _swapped(template: str) -> tuple[str, str]:
    """`{a|b}` is `a` in the first prompt, and `b` in the second."""
    first, second = (re.sub(r"\{(.*?)\|(.*?)\}", group, template) for group in (r"\1", r"\2"))
    return first, second


AHEAD = opposite(lambda clip: clip[:, 2].sum(), 0.5)
HIGHER_WRIST, HIGHER_ANKLE = (opposite(lead_of_left(pair), CLEARLY) for pair in (WRISTS, ANKLES))
CHECKS = {
    "left from right": {
        "a pupil puts her {left|right} hand high in the air": HIGHER_WRIST,
        "the driver waves goodbye with his {left|right} arm": HIGHER_WRIST,
        "a footballer kicks the ball using the {left|right} leg": HIGHER_ANKLE,
        "a tourist walks on and turns {left|right} at the corner": opposite(turn_to_left, 0.5),
        "the goalkeeper steps sideways to his {left|right}": opposite(way_to_left, 0.2),
    },
    "forwards from backwards": {
        "a waiter walks {forwards|backwards} through the room": AHEAD,
        "the old lady takes a few paces {forward|backward}": AHEAD,
        "a referee runs {ahead|backwards} across the pitch": AHEAD,
        "the soldier {marches onward|retreats} step by step": AHEAD,
    },
    "slow from fast": {
        "a shopper walks along the aisle {slowly|quickly}": slower,
        "the nurse goes down the corridor at a {slow|fast} pace": slower,
        "a commuter walks {unhurriedly|briskly} to the station": slower,
        "the postman {plods|rushes} forward": slower,
    },
    "A, then B": {
        "a child {walks forward|sits down}, then {sits down|walks forward}": in_order(walking, low),
        "the pupil {walks on|jumps up} and then {jumps up|walks on}": in_order(walking, airborne),
        "a fan {raises both arms|jogs forward}, then {jogs forward|raises both arms}": in_order(
            arms_up, walking
        ),
        "the farmer {squats|waves}, and after that {waves|squats}": in_order(low, arms_up),
    },
}
"""Model-written prompts. No caption has them, and the preset was tuned on others."""
GAITS = {"walk": r"walk|stroll|steps? forward|strides|paces", "run": r"run|jog|sprint|\bran\b"}


def obeyed(model: MotionModel, checks: dict, frames: int) -> list[float]:
    """Returns, for each check, the share of seeds at which both motions are right."""
    sides = zip(*(_swapped(template) for template in checks), strict=True)
    first, second = (
        model.generate(prompts * SEEDS, [frames] * SEEDS * len(checks), np.random.default_rng(0))
        for prompts in sides
    )
    passed = [
        holds(a, b) for holds, a, b in zip([*checks.values()] * SEEDS, first, second, strict=True)
    ]
    return np.reshape(passed, (SEEDS, -1)).mean(0).tolist()


def gaits(studio: Path) -> list[tuple[str, np.ndarray]]:
    """Returns a studio's clips that are labelled as a plain walk or run, with that word."""
    rows = (line.split("\t") for line in (studio / "captions.tsv").read_text().splitlines())
    plain = re.compile(
        r"(walk|run|jog)( turn (left|right)( \d+ degrees)?| four steps.*)?(, normal)?"
    )
    found = ((row[0], plain.fullmatch(row[2])) for row in rows)
    return [
        (
            match[1].replace("jog", "run"),
            features_of(read_capture(studio / f"{name}.bvh", CaptureSettings()).joints),
        )
        for name, match in found
        if match
    ]


def is_named(gait: str, caption: str) -> bool:
    return {name for name, words in GAITS.items() if re.search(words, caption)} == {gait}


def run(data: Path, folder: Path, *, model: Path) -> None:
    trained = MotionModel.of(Artifact.open(model, "motion_model"))
    for name, checks in CHECKS.items():
        shares = obeyed(trained, checks, LONG_FRAMES if "then" in name else FRAMES)
        show(name, f"{np.mean(shares):.0%} ({', '.join(f'{each:.0%}' for each in shares)})")
    for studio in ("accad", "bandai-namco-noncommercial", "hdm05"):
        names, clips = zip(*gaits(data / "mocap" / studio), strict=True)
        right = sum(map(is_named, names, trained.caption(clips)))
        show(f"walks and runs of {studio} that it calls so", f"{right} of {len(names)}")
