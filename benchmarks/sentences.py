"""Whether a motion model obeys other words than the report's, and names other studios' gaits.

Each file in `wordings` words each of the report's pairs in two more ways. They are model-written,
with no sight of the training templates. Whoever changes the templates must not read them.
"""

import re
from pathlib import Path

import numpy as np

from benchmarks.measuring import show
from surefoot.artifacts import Artifact
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.disk import read_json
from surefoot.mocap.features import recover_joints
from surefoot.mocap.importing.capture import features_of, read_capture
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.generation.directing import Part, directed
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.obedience.pairs import KINDS
from surefoot.motion_lm.obedience.scoring import passes

SEEDS, RUN_FRAMES = 10, 200
WORDINGS = sorted(Path(__file__).with_name("wordings").glob("*.json"))
GAITS = {"walk": r"walk|stroll|steps? forward|strides|paces", "run": r"run|jog|sprint|\bran\b"}


def obedience_in(wordings: dict[str, list[list[str]]], model: MotionModel) -> dict[str, float]:
    shares = {}
    for kind, pairs in KINDS.items():
        of_pairs = zip(pairs, wordings[kind], strict=True)
        reworded = [pair._replace(template=each) for pair, others in of_pairs for each in others]
        shares[kind] = float(passes(model, reworded, SEEDS).mean())
    return shares | {"mean": float(np.mean([*shares.values()]))}


def slowest_second(clip: np.ndarray) -> float:
    """Returns the least speed of the root over any second, in metres."""
    path = recover_joints(np.asarray(clip), HUMANML3D)[:, 0, ::2]
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    return float(np.convolve(steps, np.ones(int(HUMANML3D.fps)), "valid").min())


def long_runs(model: MotionModel) -> dict[str, list[np.ndarray]]:
    run, rng = Part("a person runs forward", RUN_FRAMES), np.random.default_rng(0)
    walk, margin = Part("a person walks forward", 60), 10  # The gait changes around each join.
    timelines = (directed(model, [walk, run, walk], rng) for _ in range(SEEDS))
    return {
        "alone": list(model.generate([run.text] * SEEDS, [RUN_FRAMES - 4] * SEEDS, rng)),
        "in a timeline": [each[walk.frames + margin : -walk.frames - margin] for each in timelines],
    }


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
    for path in WORDINGS:
        for kind, share in obedience_in(read_json(path), trained).items():
            show(f"obedience in the wordings of {path.name}: {kind}", f"{share:.3f}")
    for where, clips in long_runs(trained).items():
        speeds = list(map(slowest_second, clips))
        figure = f"{np.median(speeds):.1f} m/s in the median, and at least {min(speeds):.1f}"
        show(f"the slowest second of a run of 10 s, {where}", figure)
    for studio in ("accad", "bandai-namco-noncommercial", "hdm05"):
        names, clips = zip(*gaits(data / "mocap" / studio), strict=True)
        right = sum(map(is_named, names, trained.caption(clips)))
        show(f"walks and runs of {studio} that it calls so", f"{right} of {len(names)}")
