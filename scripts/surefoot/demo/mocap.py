"""A stick figure that does a few things at a few speeds, written as BVH with a caption table."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from surefoot.disk.arrays import Floats

FPS = 20
TAKES_OF_EACH = 5
HIP_HEIGHT = 94
type Bone = tuple[str, tuple[float, float, float], list[Bone]]
type Pose = dict[tuple[str, str], Floats | float]
"""Channel values by (joint, axis), in degrees; ("Root", axis) is a position in centimetres."""


def _chain(*bones: tuple[str, tuple[float, float, float]], ends: tuple[Bone, ...] = ()) -> Bone:
    return *bones[0], [_chain(*bones[1:], ends=ends)] if bones[1:] else list(ends)


def _arm(side: str, x: int) -> Bone:
    names = (side + name for name in ("Shoulder", "Arm", "ForeArm", "Hand"))
    offsets = (7 * x, 12, 0), (11 * x, 2, 0), (3 * x, -27, 0), (0, -25, 3)
    return _chain(*zip(names, offsets, strict=True))


def _leg(side: str, x: int) -> Bone:
    names = (side + name for name in ("UpLeg", "Leg", "Foot", "ToeBase"))
    return _chain(
        *zip(names, ((9 * x, -6, 0), (0, -42, 1), (0, -41, -1), (0, -5, 13)), strict=True)
    )


_HEAD = _chain(("Neck", (0, 20, 0)), ("Head", (0, 9, 3)))
_TRUNK = _chain(
    ("Spine", (0, 12, 0)), ("Chest", (0, 18, 0)), ends=(_HEAD, _arm("Left", 1), _arm("Right", -1))
)
FIGURE: Bone = "Hips", (0, 0, 0), [_TRUNK, _leg("Left", 1), _leg("Right", -1)]


def _stride(phase: Floats, reach: float, travel: float) -> Pose:
    pose: Pose = {("Root", "Z"): travel * phase, ("Root", "Y"): reach / 15 * np.cos(2 * phase)}
    for side, own in (("Left", phase), ("Right", phase + np.pi)):
        pose[f"{side}UpLeg", "X"] = -reach * np.sin(own)
        pose[f"{side}Leg", "X"] = 1.5 * reach * np.maximum(0, np.sign(travel) * np.cos(own))
        pose[f"{side}Arm", "X"] = reach * np.sin(own)
        pose[f"{side}ForeArm", "X"] = -(reach**2) / 25
    return pose


def _pulse(phase: Floats) -> Floats:
    return np.square(np.sin(phase / 4))


def _crouch(depth: Floats, lift: Floats | float = 0) -> Pose:
    pose: Pose = {
        ("Root", "Y"): lift - 83 * (1 - np.cos(np.radians(depth))),
        ("Spine", "X"): depth / 3,
    }
    for side in ("Left", "Right"):
        pose |= {
            (f"{side}UpLeg", "X"): -depth,
            (f"{side}Leg", "X"): 2 * depth,
            (f"{side}Foot", "X"): -depth,
        }
    return pose


ACTIONS: dict[str, Callable[[Floats], Pose]] = {
    "walks forward": partial(_stride, reach=25, travel=20),
    "walks backward": partial(_stride, reach=20, travel=-14),
    "runs forward": lambda phase: _stride(1.5 * phase, reach=45, travel=36),
    "turns to the left": lambda phase: (
        _stride(phase, 10, 1) | {("Hips", "Y"): 5 * (phase - phase[0])}
    ),
    "jumps up and down": lambda p: _crouch(
        30 * np.maximum(0, -np.sin(p)), 30 * np.maximum(0, np.sin(p))
    ),
    "squats down": lambda phase: _crouch(65 * _pulse(phase)),
    "bows": lambda phase: {("Spine", "X"): 45 * _pulse(phase), ("Chest", "X"): 25 * _pulse(phase)},
    "waves the left hand": lambda p: {
        ("LeftArm", "Z"): 100,
        ("LeftForeArm", "Z"): 35 + 30 * np.sin(2 * p),
    },
    "kicks with the left leg": lambda phase: {("LeftUpLeg", "X"): -80 * _pulse(2 * phase) ** 2},
    "raises both arms": lambda p: {
        ("LeftArm", "Z"): 150 * _pulse(p),
        ("RightArm", "Z"): -150 * _pulse(p),
    },
}


def _rising(phase: Floats) -> Floats:
    """Goes smoothly from 0 to 1 around the middle of the take, as steeply as the pace says."""
    return np.asarray((1 + np.tanh((phase - phase.mean()) / 2)) / 2)


def _there_and_back(
    there: str, back: str, pose: Callable[[Floats], Pose]
) -> dict[str, Callable[[Floats], Pose]]:
    return {there: lambda phase: pose(_rising(phase)), back: lambda phase: pose(1 - _rising(phase))}


ONE_WAY_ACTIONS = {
    **_there_and_back("sinks to a crouch", "gets up from a crouch", lambda far: _crouch(70 * far)),
    **_there_and_back("leans back", "comes upright", lambda far: {("Spine", "X"): -35 * far}),
    **_there_and_back(
        "lifts the left arm", "drops the left arm", lambda far: {("LeftArm", "X"): -120 * far}
    ),
    **_there_and_back(
        "lifts the left knee",
        "sets the left foot down",
        lambda far: {("LeftUpLeg", "X"): -80 * far, ("LeftLeg", "X"): 90 * far},
    ),
}
"""Pairs with the same poses in opposite order. As in real captures, no pose tells them apart."""
ALL_ACTIONS = ACTIONS | ONE_WAY_ACTIONS
CYCLES_A_SECOND = {"slowly": 0.6, "quickly": 1.2}


def _hierarchy(bone: Bone, keyword: str = "ROOT") -> Iterator[str]:
    name, offset, children = bone
    moves = "6 Xposition Yposition Zposition" if keyword == "ROOT" else "3"
    yield from (f"{keyword} {name}", "{", "OFFSET {} {} {}".format(*offset))
    yield f"CHANNELS {moves} Yrotation Zrotation Xrotation"
    for child in children:
        yield from _hierarchy(child, "JOINT")
    if not children:
        yield from ("End Site", "{", "OFFSET 0 0 5", "}")
    yield "}"


def take(action: str, manner: str, rng: np.random.Generator) -> str:
    """Returns the text of one BVH file."""
    frames, header = int(rng.integers(44, 68)), list(_hierarchy(FIGURE))
    cycles = CYCLES_A_SECOND[manner] * rng.uniform(0.9, 1.1) * np.arange(frames) / FPS
    pose = defaultdict(float, ALL_ACTIONS[action](2 * np.pi * (cycles + rng.uniform(0, 0.1))))
    joints = [line.split()[1] for line in header if line.startswith(("ROOT", "JOINT"))]
    channels = [*itertools.product(["Root"], "XYZ"), *itertools.product(joints, "YZX")]
    values = np.column_stack([np.broadcast_to(pose[channel], frames) for channel in channels])
    values = values + rng.normal(0, 1.5, len(channels))  # Each take has a posture of its own.
    values[:, 1] += HIP_HEIGHT
    rows = (" ".join(f"{value:.2f}" for value in row) for row in values)
    return "\n".join(
        ["HIERARCHY", *header, "MOTION", f"Frames: {frames}", f"Frame Time: {1 / FPS}", *rows, ""]
    )


def write_takes(folder: Path, takes_of_each: int, actions: Iterable[str] = ACTIONS) -> None:
    rng, table = np.random.default_rng(0), ["id\tcaption\n"]
    for action, manner, _ in itertools.product(actions, CYCLES_A_SECOND, range(takes_of_each)):
        name = f"take{len(table):03}"
        (folder / f"{name}.bvh").write_text(take(action, manner, rng), encoding="utf-8")
        table.append(f"{name}\ta person {manner} {action}\n")
    (folder / "captions.tsv").write_text("".join(table), encoding="utf-8")
