"""Stray frames, unusual rigs, and joints that form no human body."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness import build_dataset
from surefoot.animation.retargeting import retarget
from surefoot.animation.rig import Rig
from surefoot.artifacts import Artifact
from surefoot.captions.table import CaptionRow
from surefoot.config.sections.dataset import CaptureSettings, DatasetSettings, Source
from surefoot.demo.mocap import take
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.features import recover_joints
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.importing.clips import import_take
from surefoot.mocap.importing.takes import Take
from surefoot.mocap.skeleton import HUMANML3D

WALK, WAVE = (
    take(action, "slowly", np.random.default_rng(0))
    for action in ("walks forward", "waves the left hand")
)


def imported(path, **source):
    """The joints of the take's first clip, or else the result that says why it has none."""
    settings = DatasetSettings(sources=[Source(path=".", captions=".", **source)])
    result, clips = import_take(Take("take", 0, path, [CaptionRow("a take")]), settings)
    return recover_joints(clips[0], HUMANML3D) if clips else result


@pytest.fixture
def load(tmp_path):
    def write_and_import(content, values=None, **source):
        if isinstance(content, np.ndarray):
            np.save(tmp_path / "take.npy", content)
            return imported(tmp_path / "take.npy", **source)
        content = content.encode() if isinstance(content, str) else content
        (path := tmp_path / "take.bvh").write_bytes(
            content if values is None else bvh.with_motion(content, values)
        )
        return imported(path, **source)

    return write_and_import


def why(result):
    return result.rejected[0][1]


def column(text, name, channel):
    parsed = bvh.parse(text)
    number = next(n for n, joint in enumerate(parsed.joints) if joint.name == name)
    return parsed.columns(number, channel)[0]


def shoulders(clip):
    return np.linalg.norm(clip[:, 16] - clip[:, 17], axis=1).mean()


@pytest.mark.parametrize(
    ("frames", "centimetres"), [(slice(12, 14), -9000), (slice(12, 13), 80), (slice(12, None), 50)]
)
def test_a_root_that_jumps_is_rejected_with_the_files_own_frame(load, frames, centimetres):
    values = bvh.parse(WALK).values
    values[frames, 0] += centimetres
    assert "root jumps in frame 12 (0.6 s)" in why(load(WALK, values))
    assert "in frame 36 (0.6 s)" in why(load(WALK, values.repeat(3, 0), fps=60))


def test_a_sprint_is_kept_and_a_speed_beyond_any_body_is_not(load):
    values = bvh.parse(WALK).values
    values[:, 2] = np.arange(len(values)) * 50  # 10 m/s
    assert load(WALK, values)[20, 0, 2] == pytest.approx(10, abs=0.5)
    values[0, 2] = -500  # A leading rest pose is no standing start.
    assert load(WALK, values)[21, 0, 2] == pytest.approx(10, abs=0.5)
    values[:, 2] *= 2
    assert "faster than a body can in frame" in why(load(WALK, values))


def test_no_stray_frame_sets_the_floor(load):
    values = bvh.parse(WAVE).values
    values[20, 1] -= 15
    assert_allclose(load(WAVE, values)[:19], load(WAVE)[:19], atol=1e-5)


def test_frames_far_beyond_the_statistics_are_listed(takes, tmp_path):
    source = shutil.copytree(takes, tmp_path / "source")
    values = bvh.parse(WAVE).values
    values[20, column(WAVE, "RightArm", "zrotation")] -= 150
    (source / "take015.bvh").write_bytes(bvh.with_motion(WAVE.encode(), values))
    made = build_dataset(tmp_path, [source], mirror=False)
    rows = [line.split("\t") for line in (made / "outliers.tsv").read_text().splitlines()]
    assert {row[1] for row in rows if row[0] == "take015"} == {"19", "20"}
    assert "beyond 20 Std" in Artifact.open(made).manifest.notices[-1]


def test_a_rig_with_one_spine_joint_and_no_neck_keeps_its_shoulders():
    parsed = bvh.parse(WAVE)
    parsed.values[:, 6:15] = 0  # The spine, the chest and the neck are straight.
    sound = humanml3d_joints(parsed)
    names = [joint.name for joint in parsed.joints]
    for name in ("Neck", "Chest"):
        gone = parsed.joints[names.index(name)]
        gone.name = ""
        for child in (joint for joint in parsed.joints if joint.parent == names.index(name)):
            child.parent, child.offset = gone.parent, child.offset + gone.offset
    assert np.abs(humanml3d_joints(parsed) - sound).max() < 3  # centimetres


@pytest.mark.parametrize("name", ["ForeFoot", "Toe"])
def test_a_joint_under_the_ankle_is_not_the_toe(load, name):
    rig = WAVE.replace("ToeBase", name).replace("OFFSET 0 -5 13", "OFFSET 0 -5 0")
    rig = rig.replace("OFFSET 0 0 5", "OFFSET 0 0 13")
    assert_allclose(load(rig), load(WAVE), atol=0.01)
    moved = retarget(load(WALK), Rig.of(rig.encode(), CaptureSettings()))
    ours, theirs = (c[:, 10:12] - c[:, 7:9] for c in (load(WALK), load(rig, moved.values)))
    assert np.median(np.linalg.norm(ours[:40] - theirs[:40], axis=2)) < 0.02


@pytest.mark.parametrize("hips", [-80, 10, 60], ids=["from rest", "on the floor", "on a bench"])
def test_someone_who_lies_prone_is_not_stood_up_wherever_the_floor_is(load, hips):
    values = bvh.parse(WALK).values
    values[:, 1], values[:, 2], values[:, column(WALK, "Hips", "xrotation")] = hips, 0, 90
    assert load(WALK, values)[:, 15, 1].max() < 0.8


@pytest.mark.parametrize("hips", [0, 94], ids=["measured from rest", "above the floor"])
def test_a_rig_that_its_root_turns_to_z_up_still_stands(load, hips):
    values = bvh.parse(WAVE).values
    values[:, :6] = 0, 0, hips, 0, 0, 90
    assert load(WAVE, values)[:, 15, 1].min() > 1.4


def test_a_mirrored_file_is_flipped_though_its_knees_are_past_straight(load):
    values = bvh.parse(WAVE).values
    values[:, [column(WAVE, f"{side}Leg", "xrotation") for side in ("Left", "Right")]] = -7
    joints = humanml3d_joints(replace(bvh.parse(WAVE), values=values))
    assert_allclose(load(joints * (-1, 1, 1)), load(joints), atol=1e-5)


def test_a_mirrored_rig_without_toes_is_flipped_by_its_knees(load):
    squat = take("squats down", "slowly", np.random.default_rng(0))
    toeless = re.sub(r"OFFSET 0 (-5 13|0 5)", "OFFSET 0 0 0", squat).replace("ToeBase", "Tip")
    flipped = re.sub(r"OFFSET (\S+)", lambda match: f"OFFSET {-float(match[1])}", toeless)
    values = bvh.parse(toeless).values
    values[:, 0] *= -1
    values[:, 3:] *= np.tile([-1, -1, 1], values.shape[1] // 3 - 1)
    assert_allclose(load(flipped, values), load(toeless), atol=1e-4)


def test_names_in_another_encoding_are_told_so_and_then_give_a_map_that_works(load):
    japanese = {"Left": "左", "Right": "右", "Hand": "手首", "Foot": "足首", "Hips": "ボーン"}
    text = re.sub("|".join(japanese), lambda match: japanese[match[0]], WAVE)
    for content in (text, text.replace("ボーン", "腰")):
        assert "`encoding`" in why(load(content.encode("shift_jis")))
    content = text.encode("shift_jis")
    assert '"左手首"' in load(content, encoding="shift_jis").joint_map
    joint_map = {
        f"{side}_{part}": japanese[side.title()] + japanese[name]
        for side in ("left", "right")
        for part, name in (("wrist", "Hand"), ("ankle", "Foot"))
    }
    assert_allclose(load(content, encoding="shift_jis", joint_map=joint_map), load(WAVE))
    # The encoding may be the table's alone.
    assert_allclose(load(text, encoding="cp1252", joint_map=joint_map), load(WAVE))
    assert_allclose(
        load(WAVE.replace("Hips", "Hüfte").encode("cp1252"), encoding="utf-16"), load(WAVE)
    )


@pytest.mark.parametrize(
    ("joint_map", "fault"),
    [
        ({"left_elbow": "LeftArm", "right_elbow": "RightArm"}, "the left upper arm is 0.13"),
        ({"left_wrist": "RightHand", "right_wrist": "LeftHand"}, "forearm|upper arm|left arm"),
        ({"left_knee": "LeftFoot", "left_ankle": "LeftToeBase"}, "the left thigh"),
    ],
)
def test_joints_that_form_no_human_body_are_rejected_with_a_map_to_fill_in(load, joint_map, fault):
    result = load(WALK, joint_map=joint_map)
    assert re.search(f"form no human body: .*({fault})", why(result))
    assert "left_elbow: " in result.joint_map


def test_arrays_in_another_joint_order_are_rejected(load):
    joints = humanml3d_joints(bvh.parse(WALK))
    assert "HumanML3D's order" in why(load(np.roll(joints, 3, axis=1)))


def test_the_shared_cases_have_their_right_outcomes(shared):
    def case(name, **source):
        return imported(shared / "cases" / f"{name}.bvh", **source)

    def feet_ahead(clip):
        return (clip[0, 10:12, 2] - clip[0, 7:9, 2]).min()

    control = case("control_walk")
    assert (control[20, 0, 2], control[:, 15, 1].mean()) == pytest.approx((1.07, 1.63), abs=0.02)
    assert "root jumps in frame 5" in why(case("two_glitch_frames"))
    assert shoulders(case("one_spine_no_neck")) == pytest.approx(shoulders(control), abs=0.01)
    assert_allclose(case("forefoot_under_ankle"), control, atol=0.07)
    assert case("crawl_hips_measured_from_rest")[:, 15, 1].mean() == pytest.approx(0.5, abs=0.1)
    flipped = case("left_handed_straight_knees")
    assert feet_ahead(flipped) > 0.1
    assert flipped[0, 20, 1] > flipped[0, 21, 1]
    assert "`encoding`" in why(case("japanese_names_shift_jis"))
    assert '"左ひじ"' in case("japanese_names_shift_jis", encoding="shift_jis").joint_map
