"""Motions on other skeletons, and in Blender."""

import json
import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from harness import PATIENCE, surefoot
from surefoot.animation import feet
from surefoot.animation.geometry import length, unit
from surefoot.animation.own_rig import DEEPEST_METRES, steadied
from surefoot.animation.retargeting import retarget
from surefoot.animation.rig import OWN_JOINTS, Rig, own_joints
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.demo.mocap import take
from surefoot.errors import UserError
from surefoot.evaluator import metrics
from surefoot.mocap import features
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.importing.capture import read_capture
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D

LIMBS = (1, 4), (4, 7), (2, 5), (5, 8), (16, 18), (18, 20), (17, 19), (19, 21)
WILD = """accad_female1_walk bandai_namco_walk cmu_daz_09_01 cmu_motionbuilder_14_08
fair_zup_wave_hello makehuman_pose rokoko_dance toolbox_walk01""".split()
IN_BLENDER = """
import bpy, json, sys
from io_anim_bvh import import_bvh
import_bvh.open = lambda path, mode: open(path)  # It asks for "rU", which Python 3.11 lacks.
bpy.ops.import_anim.bvh(filepath=sys.argv[-2], axis_forward="Y", axis_up="Z")
rig, frames = bpy.context.object, []
for frame in range(1, 1 + int(rig.animation_data.action.frame_range[1])):
    bpy.context.scene.frame_set(frame)
    frames.append({bone.name: list(rig.matrix_world @ bone.head) for bone in rig.pose.bones})
json.dump(frames, open(sys.argv[-1], "w"))
"""


def motion(action):
    joints = humanml3d_joints(bvh.parse(take(action, "slowly", np.random.default_rng(0))))
    return features.canonical(features.retarget(joints, HUMANML3D, BONE_METRES), HUMANML3D)


def test_a_body_that_would_sink_into_the_floor_is_lifted_and_a_walk_is_not():
    walk = motion("walks forward")
    assert steadied(walk) == pytest.approx(own_joints(retarget(walk, Rig.own())))
    sinking = motion("squats down")
    sinking[..., 1] -= np.linspace(0, 0.3, len(sinking))[:, None]
    assert own_joints(retarget(sinking, Rig.own()))[..., 1].min() < -0.1
    assert steadied(sinking)[..., 1].min() == pytest.approx(-DEEPEST_METRES, abs=0.005)


def test_a_wrist_that_passes_by_its_elbow_does_not_flip_the_forearm():
    joints = motion("bows")[:1].repeat(30, 0)
    along = np.linspace(-3, 3, 30).clip(-1, 1)[:, None]
    joints[:, 20] = joints[:, 18] + along * (0, 0.26, 0) + (0, 0, 0.01)
    flipping, mended = own_joints(retarget(joints, Rig.own())), steadied(joints)
    assert length(np.diff(flipping[:, 20], axis=0)).max() > 0.4
    assert length(np.diff(mended[:, 20], axis=0)).max() < 0.15
    assert mended[[0, -1]] == pytest.approx(flipping[[0, -1]], abs=1e-4)


def on_rig(joints, rig):
    """The written file, read back; and its joints in our axes, at our size and 20 fps."""
    moved = bvh.parse(bvh.text_of(bvh.with_motion(rig.original, retarget(joints, rig).values)))
    own = humanml3d_joints(moved) @ rig.axes.T
    own *= BONE_METRES[[4, 7]].sum() / length(np.diff(own[0, [1, 4, 7]], axis=0)).sum()
    frames = np.round(np.arange(len(joints) - 1) * moved.fps / HUMANML3D.fps).astype(int)
    return moved, own[frames]


def degrees_apart(ours, theirs, start, end):
    directions = (
        unit(joints[: len(ours), end] - joints[: len(ours), start]) for joints in (ours, theirs)
    )
    return np.degrees(np.arccos(np.vecdot(*directions).clip(-1, 1))).mean()


def largest_step(moved):
    """The largest turn of any joint between two frames, in degrees a second."""
    _, turns = moved.transforms(set(range(len(moved.joints))))
    steps = (Rotation.from_matrix(each[1:] @ each[:-1].mT).magnitude() for each in turns.values())
    return np.degrees(max(map(np.max, steps))) * moved.fps


def sliding(joints):
    """In cm/s, of toes within 2 cm of the floor."""
    toes = joints[:, 10:12]
    low = toes[..., 1] < toes[..., 1].min() + 0.02
    return 2000 * length(np.diff(toes[..., ::2], axis=0))[low[1:] & low[:-1]].mean()


@pytest.mark.parametrize("name", WILD)
def test_another_exporters_skeleton_stands_upright_and_follows_a_real_walk(shared, name):
    folder = shared / "data/bvh-in-the-wild"
    captured = read_capture(folder / "accad_female1_walk.bvh", CaptureSettings()).joints
    walk = features.canonical(features.retarget(captured, HUMANML3D, BONE_METRES), HUMANML3D)
    original = bvh.read(folder / f"{name}.bvh")
    rig = Rig.of((folder / f"{name}.bvh").read_bytes(), CaptureSettings())
    moved, joints = on_rig(walk, rig)
    assert (repr(moved.joints), moved.fps) == (repr(original.joints), original.fps)
    assert max(degrees_apart(joints, walk, *bone) for bone in (*LIMBS, (0, 12))) < 10
    assert abs(joints[..., 1].min()) < 0.05
    assert joints[-1, 0, ::2] == pytest.approx(walk[-2, 0, ::2], abs=0.15 * length(walk[-1, 0])[0])
    assert sliding(joints) < 5
    assert largest_step(moved) < 800


def test_feet_that_glide_are_held():
    gliding = motion("waves the left hand")
    gliding[..., 2] += 0.015 * np.arange(len(gliding))[:, None]
    assert sliding(gliding) > 25
    assert sliding(on_rig(gliding, Rig.own())[1]) < 1


@pytest.mark.parametrize(("speed", "is_held"), [(1, True), (3, False)])
def test_a_walk_always_has_a_foot_that_stays_and_a_run_may_fly(speed, is_held):
    gliding = motion("waves the left hand")[:6]
    gliding[..., 2] += speed / 20 * np.arange(6)[:, None]
    assert (metrics.sliding_of_joints([steadied(gliding)], HUMANML3D) < 1) == is_held


def test_the_knee_of_a_folded_leg_stays_where_it_is():
    leg = np.array([[0, 0.1, 0], [0, 0.1, 0.4], [0, 0, 0.0127], [0, 0, -0.12]])
    legs = np.tile(leg, (9, 2, 1, 1))
    legs[:, :, 2:, 1] += 0.05
    legs[:, :, 2:, 2] += 0.01
    legs[:, :, 2, 0] = np.linspace(-0.01, 0.01, 9)[:, None]
    held = feet.with_feet_held(legs, legs, np.tile([0, 1.0, 0], (9, 2, 1)), 20, keeps_path=False)
    assert length(held[:, :, 1] - legs[:, :, 1]).max() < 0.1


def test_a_heel_that_is_down_stays_while_its_raised_toe_swings():
    leg = np.array([[0, 0.85, 0], [0, 0.45, 0.1], [0, 0.05, 0], [0, 0.05, 0]])
    legs = np.tile(leg + np.array([[[0.1, 0, 0]], [[-0.1, 0, 0]]]), (40, 1, 1, 1))
    legs[:, 1, 3] += 0, -0.05, 0.13  # The right foot lies flat.
    swing = np.linspace(-1, 1, 40)
    legs[:, 0, 3] += 0.14 * np.column_stack([0.6 * np.sin(swing), [0.8] * 40, 0.6 * np.cos(swing)])
    legs[:, 0, 2:, 2] += 0.1 * swing[:, None]
    held = feet.with_feet_held(legs, legs, np.tile([0, 0, 1.0], (40, 2, 1)), 20, keeps_path=False)
    assert np.ptp(held[:, 0, 2], axis=0).max() < 1e-6
    assert length(held[:, 0, 3] - held[:, 0, 2]) == pytest.approx(0.14)


@pytest.mark.parametrize("action", ["raises both arms", "turns to the left", "runs forward"])
def test_no_joint_flips_on_a_rig_whose_arms_hang_down(action):
    rig = Rig.of(take("bows", "slowly", np.random.default_rng(1)).encode(), CaptureSettings())
    moved, joints = on_rig(motion(action), rig)
    assert max(degrees_apart(joints, motion(action), *bone) for bone in LIMBS[4:]) < 1
    assert largest_step(moved) < 900


def test_a_rig_that_cannot_bend_or_travel_is_refused():
    parsed = take("bows", "slowly", np.random.default_rng(0))
    rig = Rig.of(parsed.encode(), CaptureSettings())
    header = parsed.replace("6 Xposition Yposition Zposition", "3").encode()
    with pytest.raises(UserError, match="three position channels"):
        Rig.of(bvh.with_motion(header, rig.reference.values[:, 3:]), CaptureSettings())


@pytest.mark.lengthy
def test_blender_puts_the_joints_where_the_npy_has_them(stages, need, tmp_path):
    need("blender", "blender")
    done = surefoot("generate", stages["stage3"].folder, "--text=walks", f"--out={tmp_path}")
    assert done.returncode == 0, done.stderr
    (written,), seen = tmp_path.glob("*.bvh"), tmp_path / "seen.json"
    options = ["--background", "--factory-startup", "--python-exit-code", "1"]
    command = ["blender", *options, "--python-expr", IN_BLENDER, "--", written, seen]
    subprocess.run(
        command, check=True, timeout=PATIENCE, env={"PATH": "/usr/bin", "HOME": str(tmp_path)}
    )
    names = [name for _, (name, _) in sorted(OWN_JOINTS.items())]
    theirs = np.array([[frame[name] for name in names] for frame in json.loads(seen.read_text())])
    assert length(theirs - np.load(written.with_suffix(".npy"))).max() < 0.01


def test_our_own_skeleton_keeps_the_motion():
    joints = motion("squats down")
    assert length(own_joints(retarget(joints, Rig.own())) - joints).mean() < 0.05
