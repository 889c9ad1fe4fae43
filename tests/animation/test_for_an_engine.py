"""Loops, root motion, the floor and several animations in one file, on real captures."""

import io
import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.engine import lowest_skin, seam_and_sliding
from scenes import in_blender, validator_faults
from surefoot.animation.floor import floor_work, grounded
from surefoot.animation.loops import looped, travel_of
from surefoot.animation.own_rig import own_rig, steadied
from surefoot.animation.retargeting import retarget
from surefoot.animation.rig import own_joints
from surefoot.animation.travel import facing_of
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap import features
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.importing.capture import read_capture
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D
from surefoot.use.formats import Formats, Take
from surefoot.use.requests import Writing

SKINNED = "mesh2motion_human.glb", "kaykit_mage.glb", "kenney_character.fbx"
PLAYING = """
rig, played = load("set.glb"), {}
for action in bpy.data.actions:
    rig.animation_data.action = action
    first, last = map(round, action.frame_range)
    played[action.name] = [heads(rig, frame) for frame in (first, last)]
json.dump(played, open("played.json", "w"))
"""


def captured(path):
    joints = features.retarget(read_capture(path, CaptureSettings()).joints, HUMANML3D, BONE_METRES)
    return steadied(features.canonical(joints, HUMANML3D))


@pytest.fixture(scope="module")
def walk(shared):
    return captured(shared / "data/bvh-in-the-wild/accad_female1_walk.bvh")


@pytest.fixture(scope="module")
def loop(walk):
    return looped(walk)


@pytest.fixture(scope="module")
def lying(walk):
    """A body that stands, topples onto its back, and lies there, all 40 cm too high."""
    pitch = np.clip(np.linspace(-1, 3, 80), 0, 1) * np.pi / 2
    x, y, z = (walk[0] - walk[0, 0] * (1, 0, 1)).T
    turned = [
        np.stack([x, y * np.cos(a) + z * np.sin(a), z * np.cos(a) - y * np.sin(a)], 1)
        for a in pitch
    ]
    return np.stack(turned) + 0.4 * np.sin(pitch)[:, None, None] * (0, 1, 0)


def formats_for(shared, rig, names, *writings):
    return Formats(
        names, HUMANML3D, rig and shared / "data/rigs" / rig, CaptureSettings(), writings
    )


def played(content, tmp_path):
    """Returns each bone's place [frames, 3] by its name, and the first animation."""
    (path := tmp_path / "take.glb").write_bytes(content)
    animation = (scene := Scene.read(path)).document.all("animations")[0]
    world = dict(scene.in_world(scene.played(animation)))
    places = np.broadcast_arrays(*(world[node][:, :3, 3] for node in scene.joints))
    return dict(zip(map(scene.name_of, scene.joints), places, strict=True)), animation


@pytest.mark.parametrize("frames", [None, 24])
def test_a_loop_ends_as_it_begins_and_its_planted_feet_stay(walk, frames):
    loop = looped(walk, frames)
    (turn, shift), (seam, sliding) = travel_of(loop), seam_and_sliding(loop, 20)
    assert (seam <= 1, sliding < 2, travel_of(walk)) == (True, True, None)
    assert frames in (None, len(loop) - 1)
    assert abs(np.angle(turn)) < 1e-6
    assert shift.real * 20 / (len(loop) - 1) == pytest.approx(1.1, abs=0.4)
    assert abs(shift.imag) < 0.05


def test_a_loop_of_a_curve_keeps_turning(walk):
    bent = features.extract(walk, HUMANML3D)
    bent[:, 0] -= np.radians(45) / 20 / 2
    loop = looped(steadied(features.recover_joints(bent.astype(float), HUMANML3D)))
    assert np.degrees(np.angle(travel_of(loop)[0])) * 20 / (len(loop) - 1) == pytest.approx(
        45, abs=10
    )
    assert seam_and_sliding(loop, 20)[1] < 2
    still = Take(loop, Writing(root_motion="none")).points(20)
    assert np.abs(still[-1] - still[0]).max() < 1e-3
    assert np.ptp(np.degrees(facing_of(still, 1))) < 25


@pytest.mark.parametrize("rig", [*SKINNED, "cmu_85_04_binary.fbx", None])
def test_root_motion_moves_the_travel_and_nothing_else(shared, need, loop, rig, tmp_path):
    need("npm", "npm")
    writings = [Writing(root_motion=mode, out_fps=30) for mode in ("pelvis", "root", "none")]
    formats = formats_for(shared, rig, ["glb"], *writings)
    files = [formats.files(Take(loop, each), "walk")["glb"] for each in writings]
    assert set(validator_faults(files[1])) <= set(
        validator_faults(formats_for(shared, rig, ["glb"]).files(Take(loop), "a")["glb"])
    )
    (usual, _), (rooted, _), (still, animation) = (played(each, tmp_path) for each in files)
    cycle, root = animation["extras"]["surefoot"]["cycle"], next(iter(usual))
    assert len(rooted[root]) - 1 == round(30 * cycle["seconds"]) == round(1.5 * (len(loop) - 1))
    travel = np.linspace(0, cycle["metres"], len(rooted[root]))
    assert rooted[root] - rooted[root][0] == pytest.approx(travel, abs=1e-3)
    scene = formats.character.scene
    body = [
        scene.name_of(scene.joints[formats.character.rig.named_joints.index(n)])
        for n in formats.character.rig.tree.found.values()
    ]
    for name in body:
        assert rooted[name] == pytest.approx(usual[name], abs=1e-3)
        assert still[name] + travel == pytest.approx(usual[name], abs=0.01)
        assert still[name][-1] == pytest.approx(still[name][0], abs=2e-3)
    feet = [
        name
        for name, ours in zip(body, formats.character.rig.tree.found, strict=True)
        if ours.endswith(("ankle", "toe"))
    ]
    speeds = [
        30 * np.linalg.norm(np.diff((still[name] + travel)[:, ::2], axis=0), axis=1)
        for name in feet
    ]
    assert np.median(np.min(speeds, 0)) < 0.02


def test_a_bvh_rig_without_a_root_bone_is_refused_for_root_motion(shared):
    with pytest.raises(UserError, match="needs a bone above its hips"):
        formats_for(
            shared,
            "../bvh-in-the-wild/accad_female1_walk.bvh",
            ["bvh"],
            Writing(root_motion="root"),
        )


def test_out_fps_sets_the_rate_of_each_file_and_keeps_its_length(shared, walk):
    take = Take(walk[:41], writing := Writing(out_fps=60))
    files = formats_for(shared, None, ["bvh", "npy"], writing).files(take, "walk")
    assert b"Frames: 121\nFrame Time: 0.016666667" in files["bvh"]
    assert np.load(io.BytesIO(files["npy"]))[::3] == pytest.approx(walk[:41], abs=1e-5)
    assert json.loads(files["npy.json"])["fps"] == 60


def test_floor_work_is_on_the_floor_and_a_jump_and_a_stair_are_left_alone(walk, lying):
    assert np.abs(grounded(lying)[..., 1].min(1)[floor_work(lying) == 1]).max() < 0.02
    stairs = walk + np.linspace(0, 1, len(walk))[:, None, None] * (0, 1, 0)
    assert np.array_equal(grounded(stairs), stairs)
    flight = (0.6 - 9.81 / 2 * np.linspace(-1, 1, 41) ** 2).clip(0)
    dive = grounded(lying)[-1] + flight[:, None, None] * (0, 1, 0)
    assert grounded(dive)[20, :, 1].min() > 0.45


@pytest.mark.parametrize("rig", SKINNED)
def test_a_lying_characters_skin_touches_the_floor(shared, lying, rig, tmp_path):
    joints, writing = steadied(grounded(lying)), Writing(out_fps=20)
    (path := tmp_path / "take.glb").write_bytes(
        formats_for(shared, rig, ["glb"]).files(Take(joints, writing), "a")["glb"]
    )
    assert np.abs(lowest_skin(path)[floor_work(joints) == 1]).max() < 0.05


@pytest.mark.parametrize("rig", [SKINNED[0], None])
def test_the_head_and_the_collars_move(shared, walk, rig, tmp_path):
    joints, lift = walk[:40].copy(), np.sin(np.linspace(0, np.pi, 40))[:, None, None]
    joints[:, 16:] += lift * (0, 0.05, 0)
    joints[:, 15:16] += lift * (0.04, 0, 0)
    (path := tmp_path / "take.glb").write_bytes(
        formats_for(shared, rig, ["glb"]).files(Take(steadied(joints)), "a")["glb"]
    )
    pose = (scene := Scene.read(path)).played(scene.document.all("animations")[0])
    named = [
        node
        for node in scene.joints
        if scene.name_of(node).lower() in ("head", "clavicle_l", "left_collar")
    ]
    turned = [
        2 * np.arccos(np.abs(pose[n].rotation @ pose[n].rotation[0]).min().clip(max=1))
        for n in named
    ]
    assert len(turned) == 2
    assert min(np.degrees(turned)) > 4


def test_blender_plays_each_named_loop_of_one_file(shared, need, walk, loop, tmp_path):
    need("blender", "blender")
    takes = {
        "Walk Fwd": Take(loop, Writing(root_motion="none")),
        "marche ü": Take(looped(walk, 30), Writing(root_motion="root")),
    }
    formats = formats_for(shared, SKINNED[0], ["glb"], *(each.writing for each in takes.values()))
    (tmp_path / "set.glb").write_bytes(formats.together(takes))
    in_blender(PLAYING, tmp_path)
    actions = json.loads((tmp_path / "played.json").read_text())
    for name, least, most in (("Walk Fwd", 0, 0.002), ("marche ü", 1, 2.5)):
        ((first, last),) = (ends for action, ends in actions.items() if action.startswith(name))
        shifts = np.array([np.subtract(last[bone], first[bone]) for bone in first])
        assert np.ptp(shifts, axis=0).max() < 0.002
        assert least <= np.linalg.norm(shifts[0]) <= most


def test_a_body_stays_on_the_floor_through_a_sudden_change(lying):
    jolted = grounded(lying)[[-1] * 20]
    jolted[10:, 20, 1] -= 0.5
    assert np.abs(grounded(jolted)[..., 1].min(1)).max() < 0.03


def test_a_spine_does_not_flip_as_the_chest_passes_half_a_turn_from_the_hips(walk):
    upper, angles = [6, 9, *range(12, 22)], np.radians(np.linspace(150, 210, 61))
    folded = walk[[0] * len(angles)]
    turns, waist = Rotation.from_rotvec(np.outer(angles, (1, 0, 0))).as_matrix(), folded[:, [3]]
    folded[:, upper] = waist + (folded[:, upper] - waist) @ turns.mT
    joints = own_joints(retarget(folded, own_rig()))
    assert np.linalg.norm(np.diff(joints, axis=0), axis=2).max() < 0.05
