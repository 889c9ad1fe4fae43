"""What an animator needs of a trained motion model: loops, floor work, turns and kept captures."""

from pathlib import Path

import numpy as np

import surefoot
from benchmarks.measuring import show
from surefoot.animation.floor import floor_work, is_in_flight
from surefoot.animation.travel import alignment, facing_of, moved
from surefoot.mocap.features import retarget
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D

SEEDS = range(12)
LOOPS = {
    "walk": "a person walks forward",
    "run": "a person runs forward",
    "strafe": "a person walks sideways to the left",
    "idle": "a person stands still",
}
FLOOR_WORK = (
    "a person gets up from lying on the floor",
    "a person falls to the ground",
    "a person crawls on hands and knees",
)
CHARACTERS = "mesh2motion_human.glb", "kaykit_mage.glb", "kenney_character.fbx"
FEET, PLANTED = [7, 8, 10, 11], 0.02


def lowest_skin(path: Path) -> np.ndarray:
    """Skins every vertex of a written file, and returns the lowest height in each frame."""
    scene, lowest = Scene.read(path), []
    document = scene.document
    world = dict(scene.in_world(scene.played(document.all("animations")[0])))
    for node in (each for each in scene.nodes if "skin" in each):
        skin = document.all("skins")[node["skin"]]
        binds = document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        rows = (
            world[joint][:, 1] @ bind for joint, bind in zip(skin["joints"], binds, strict=True)
        )
        upwards = np.stack(np.broadcast_arrays(*rows), 1)  # [frames, joints, 4]
        for primitive in document.all("meshes")[node["mesh"]]["primitives"]:
            names = "POSITION", "JOINTS_0", "WEIGHTS_0"
            points, joints, weights = (document.array(primitive["attributes"][n]) for n in names)
            spread = np.zeros((len(points), len(binds)))
            np.add.at(spread, (np.arange(len(points))[:, None], joints.astype(int)), weights)
            weighted = spread[..., None] * np.c_[points, np.ones(len(points))][:, None]
            lowest.append(np.tensordot(upwards, weighted, [(1, 2), (1, 2)]).min(1))
    return np.min(lowest, 0)


def seam_and_sliding(loop: np.ndarray, fps: float) -> tuple[float, float]:
    """Plays a loop twice. Returns the step over the seam beside the largest other, and the stillest
    foot joint's mean speed in cm/s, while it is on the floor.
    """
    twice = np.concatenate([loop[:-1], moved(loop, *alignment(loop[0], loop[-1]))])
    steps = np.linalg.norm(np.diff(twice, axis=0), axis=2).mean(1)
    seam = len(loop) - 2
    speeds = np.linalg.norm(np.diff(twice[:, FEET][..., ::2], axis=0), axis=2) * fps
    heights = twice[:, FEET, 1].min(1)
    is_down = np.maximum(heights[1:], heights[:-1]) < heights.min() + PLANTED
    sliding = 100 * speeds.min(1)[is_down].mean() if is_down.any() else 0
    return steps[seam] / np.delete(steps[: seam + 1], seam).max(), sliding


def _loops(model: surefoot.TrainedModel) -> None:
    for name, text in LOOPS.items():
        loops = [model.loop(text, seed=seed) for seed in SEEDS]
        seams, slides = np.transpose([seam_and_sliding(each, model.fps) for each in loops])
        seconds = np.array([len(each) - 1 for each in loops]) / model.fps
        speeds = [np.linalg.norm(each[-1, 0] - each[0, 0]) for each in loops] / seconds
        show(
            f"{name}: seam over the largest other step; planted feet",
            f"at most {seams.max():.2f}; at most {slides.max():.2f} cm/s. {seconds.min():.1f} to "
            f"{seconds.max():.1f} s, {speeds.min():.1f} to {speeds.max():.1f} m/s",
        )


def _floor(model: surefoot.TrainedModel, rigs: Path, folder: Path) -> None:
    motions = [model.generate(text, 100, seed=seed) for text in FLOOR_WORK for seed in SEEDS]
    for rig in CHARACTERS:
        above, below = [], []
        for motion in motions:
            model.save(motion, folder / "floor.glb", rig=rigs / rig, out_fps=model.fps)
            heights = 100 * lowest_skin(folder / "floor.glb")
            above.append(heights[(floor_work(motion) == 1) & ~is_in_flight(motion)].max(initial=0))
            below.append(-heights.min())
        show(
            f"{rig}: skin in floor work, but for free fall",
            f"at most {max(above):.1f} cm above, and {max(below):.1f} cm below",
        )


def _turns(model: surefoot.TrainedModel) -> None:
    for side, sign in (("right", -1), ("left", 1)):
        parts = [("a person walks forward", 4), (f"a person turns to the {side}", 3)]
        takes = (model.timeline(parts, path=[[0, 0], [0, 4]], seed=seed) for seed in SEEDS)
        turned = np.degrees([sign * facing_of(each, 2)[-1] for each in takes])
        show(
            f"a turn to the {side} at the end of a path, by over 30°",
            f"{(turned > 30).sum()} of {len(SEEDS)}, by {np.median(turned):.0f}° in the median",
        )


def _between(model: surefoot.TrainedModel, captures: Path) -> None:
    # Every output has HumanML3D's bone lengths, so the captures are compared at those.
    read = (model.read(path)[:40] for path in sorted(captures.glob("*.bvh"))[:3])
    clips = [retarget(each, HUMANML3D, BONE_METRES) for each in read]
    clips.append(model.generate("a person crouches")[40:41])
    errors = []
    for seed in SEEDS:
        first, second = clips[seed % 4], clips[(seed + 1 + seed // 4) % 4]
        whole = model.between(first, second, 30, seed=seed)
        for given, kept in ((first, whole[: len(first)]), (second, whole[-len(second) :])):
            gaps = moved(given, *alignment(given[0], kept[0])) - kept
            errors.append(np.linalg.norm(gaps - gaps[0, 0], axis=2).max())
    show("the most that `between` moves a kept joint", f"{100 * max(errors):.3f} cm")


def run(data: Path, folder: Path, *, model: Path) -> None:
    trained = surefoot.load_motion_model(model)
    _loops(trained)
    _floor(trained, data / "rigs", folder)
    _turns(trained)
    _between(trained, data / "bvh-in-the-wild")
    hands = [np.ptp(trained.generate(LOOPS["idle"], seed=seed)[:, 20:22], axis=0) for seed in SEEDS]
    show(
        "how far a hand wanders in standing still",
        "{:.0f} to {:.0f} cm".format(
            *100 * np.percentile(np.linalg.norm(hands, axis=2).max(1), [0, 100])
        ),
    )
