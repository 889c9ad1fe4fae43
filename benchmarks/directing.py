"""Timelines, paths, edits and many prompts, with a trained model and its study's evaluator."""

import csv
from pathlib import Path
from unittest import mock

import numpy as np

import surefoot
from benchmarks.measuring import measure, show
from surefoot.animation.own_rig import on_own_rig, own_rig, steadied
from surefoot.animation.retargeting import channels
from surefoot.animation.rig import own_joints
from surefoot.artifacts import Artifact
from surefoot.captions.annotations import Annotation
from surefoot.evaluator import metrics
from surefoot.evaluator.opening import open_evaluator
from surefoot.mocap.features import recover_joints
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.generation.directing import Part, directed
from surefoot.motion_lm.generation.paths import ground_level, on_floor
from surefoot.motion_lm.model import MotionModel

TEXTS, PARTS, PART_FRAMES, POOL, JOIN = 320, 5, 120, 32, 8
SEEDS, WALK = 12, "a person walks forward"
TURN = np.linspace(0, 2 * np.pi, 73)
PATHS = {
    "circle": 2 * np.column_stack([1 - np.cos(TURN), np.sin(TURN)]),
    "zigzag": np.array([[0, 0], [1, 1.5], [-1, 3.5], [1, 5.5], [-1, 7.5], [0, 9]]),
    "figure of eight": np.column_stack([3 * np.sin(TURN), 1.5 * np.sin(2 * TURN)]),
}


def captions(data: Path, split: str) -> list[str]:
    """Returns a caption for each clip of the split, in a fixed random order."""
    with (data / "humanml3d-cmu/captions.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        by_clip = {row["clip"]: row["caption"] for row in rows if row["take_split"] == split}
    return np.random.default_rng(0).permutation(list(by_clip.values())).tolist()


def jerk_ratio(joints: np.ndarray) -> float:
    """Returns the peak jerk within `JOIN` frames of a join, divided by that of all other frames."""
    jerk = np.linalg.norm(np.diff(joints, 3, axis=0), axis=-1).max(1)
    joins = PART_FRAMES * np.arange(1, PARTS)
    near = np.abs(np.arange(len(jerk))[:, None] + 1.5 - joins).min(1) <= JOIN
    return jerk[near].max() / jerk[~near].max()


def timelines(folder: Path, evaluator: Path, texts: list[str]) -> None:
    model, rng = MotionModel.of(Artifact.open(folder)), np.random.default_rng(0)
    parts = [Part(text, PART_FRAMES) for text in texts]
    takes = [directed(model, parts[n : n + PARTS], rng) for n in range(0, len(parts), PARTS)]
    judge, shares = open_evaluator(Artifact.open(evaluator)), []
    wanted = judge.embed_texts(list(map(Annotation.of, texts)))
    for clips in (
        [part for take in takes for part in np.split(take, PARTS)],
        model.generate(texts, [PART_FRAMES] * len(texts), rng),
    ):
        made, orders = judge.embed_motions(clips), [rng.permutation(len(texts)) for _ in range(20)]
        ranks = np.concatenate([metrics.matching(wanted[o], made[o], POOL)[0] for o in orders])
        shares.append([(ranks < top).mean() for top in (1, 3)])
    for top, within, alone in zip((1, 3), *shares, strict=True):
        figure = f"{within:.3f}, and {alone:.3f} alone: {within / alone:.0%}"
        show(f"R-precision@{top} of {len(texts)} parts of timelines", figure)
    ratios = [jerk_ratio(steadied(recover_joints(take, HUMANML3D))) for take in takes]
    figure = f"median {np.median(ratios):.2f}, most {max(ratios):.2f}"
    show(f"peak jerk at the joins over that within, {len(takes)} takes", figure)


def distances(joints: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Returns the distance of each frame's root from the nearest of the path's straight pieces."""
    points, root = path[:, 1] + 1j * path[:, 0], on_floor(joints[:, :1])
    along = ((root - points[:-1]) / np.diff(points)).real.clip(0, 1)
    return np.abs(points[:-1] + along * np.diff(points) - root).min(1)


def degrees_aside(joints: np.ndarray) -> np.ndarray:
    """Returns the angle between where the hips face and where the root goes in half a second."""
    facing, root = on_floor(joints[:, 1] - joints[:, 2]) / 1j, on_floor(joints[:, 0])
    return np.abs(np.angle((root[10:] - root[:-10]) / facing[5:-5], deg=True))


def _walks(model: surefoot.TrainedModel, path: np.ndarray | None) -> tuple[list, list]:
    """Returns walks as they are written, and as they were before their feet were held."""
    seeds = range(SEEDS * (len(PATHS) if path is None else 1))
    with mock.patch("surefoot.use.trained_model.steadied", wraps=steadied) as holding:
        walks = [model.generate(WALK, path=path, seed=seed) for seed in seeds]
    return walks, [call.args[0] for call in holding.call_args_list]


def paths(model: surefoot.TrainedModel) -> None:
    for name, path in {"no path": None, **PATHS}.items():
        walks, unheld = _walks(model, path)
        if path is not None:
            off = 100 * np.mean([distances(walk, path).mean() for walk in walks])
            show(f"{name}: distance from it", f"{off:.1f} cm")
        aside = np.concatenate(list(map(degrees_aside, walks))).mean()
        highest = 100 * max(ground_level(walk).max() for walk in walks)
        show(f"{name}: facing; most height above the floor", f"{aside:.0f}°; {highest:.1f} cm")
        before, after = (metrics.sliding_of_joints(each, HUMANML3D) for each in (unheld, walks))
        show(f"{name}: foot sliding, before and as written", f"{before:.1f}; {after:.2f} cm/s")


def in_roots_frame(joints: np.ndarray) -> np.ndarray:
    across = on_floor(joints[:, 1] - joints[:, 2])[:, None]
    around = joints - joints[:, :1]
    flat = on_floor(around) * np.abs(across) / across
    return np.stack([flat.real, around[..., 1], flat.imag], -1)


def edits(model: surefoot.TrainedModel, texts: list[str]) -> None:
    outside, changes = np.r_[:40, 80:120], []
    for first, second in zip(texts[:SEEDS], texts[SEEDS:], strict=False):
        clip = model.generate(first, 120)
        edited = model.edit(clip, 2, 4, second)
        gaps = (
            in_roots_frame(j) - in_roots_frame(clip)
            for j in (edited, own_joints(channels(on_own_rig(edited), own_rig())))
        )
        changes.append([100 * np.linalg.norm(gap[outside], axis=-1).max() for gap in gaps])
    figure = "{:.3f} cm; {:.3f} cm".format(*np.max(changes, 0))
    show("the most that an edit moves a joint outside it: npy; BVH", figure)


def hundred_prompts(model: Path, texts: list[str], folder: Path) -> None:
    (prompts := folder / "prompts.txt").write_text("\n".join(texts[:100]), encoding="utf-8")
    options = f"--prompts={prompts}", "--format=bvh,npy", f"--out={folder}/out", "--device=cpu"
    cost = measure(surefoot.ROOT / "run", "surefoot", "generate", model, *options)
    show(
        "100 prompts, as BVH and npy", f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU time"
    )


def run(data: Path, folder: Path, *, model: Path) -> None:
    """The evaluator lies beside the model, as in `results/motion`."""
    texts, trained = captions(data, "test"), surefoot.load_motion_model(model, "cpu")
    timelines(model, model.with_name("evaluator"), texts[:TEXTS])
    paths(trained)
    edits(trained, texts)
    hundred_prompts(model, texts, folder)
