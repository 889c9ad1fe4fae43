"""Skeletons, axes and units as studios have them."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness import build_dataset, contents
from surefoot.artifacts import Artifact
from surefoot.captions.table import CaptionRow
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.demo.mocap import take
from surefoot.errors import UserError
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.body.orientation import TO_Y_UP
from surefoot.mocap.features import recover_joints
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.importing.clips import import_take
from surefoot.mocap.importing.takes import Take
from surefoot.mocap.skeleton import HUMANML3D

WAVE = take("waves the left hand", "slowly", np.random.default_rng(0))
JOINTS = humanml3d_joints(bvh.parse(WAVE))
TRUNK, LIMBS = "Hips Spine Chest Neck Head", "Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase"
NAMINGS = {
    "Unreal": (
        "pelvis spine_01 spine_02 neck_01 head",
        "{part}_{s}",
        ("clavicle upperarm lowerarm hand thigh calf foot ball"),
    ),
    "Rigify": (
        "spine spine.001 spine.002 spine.004 spine.006",
        "{part}.{S}",
        ("shoulder upper_arm forearm hand thigh shin foot toe"),
    ),
    "Daz": (
        "hip abdomenLower chestUpper neckLower head",
        "{s}{part}",
        ("Collar ShldrBend ForearmBend Hand ThighBend Shin Foot Toe"),
    ),
    "SMPL": (
        ("m_avg_Pelvis m_avg_Spine1 m_avg_Spine3 m_avg_Neck m_avg_Head"),
        "m_avg_{S}_{part}",
        "Collar Shoulder Elbow Wrist Hip Knee Ankle Foot",
    ),
    "Motive": (
        "Anna_Hip Anna_Ab Anna_Chest Anna_Neck Anna_Head",
        "Anna_{S}{part}",
        "Shoulder UArm FArm Hand Thigh Shin Foot Toe",
    ),
    "Kinect": (
        "SpineBase SpineMid SpineShoulder Neck Head",
        "{part}{Side}",
        "Collar Shoulder Elbow Wrist Hip Knee Ankle Foot",
    ),
    "VRoid": (
        ("J_Bip_C_Hips J_Bip_C_Spine J_Bip_C_Chest J_Bip_C_Neck J_Bip_C_Head"),
        "J_Bip_{S}_{part}",
        "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot ToeBase",
    ),
}
GERMAN = (
    "Becken Bauch Brust Hals Kopf",
    "{part}_{S}",
    "Kragen Oberarm Unterarm Faust Schenkel Wade Fuß Zeh",
)


def renamed(text, trunk, pattern, limbs):
    names = dict(zip(TRUNK.split(), trunk.split(), strict=True))
    for side in ("Left", "Right"):
        for ours, part in zip(LIMBS.split(), limbs.split(), strict=True):
            names[side + ours] = pattern.format(part=part, Side=side, S=side[0], s=side[0].lower())
    return re.sub(r"(ROOT|JOINT) (\w+)", lambda match: f"{match[1]} {names[match[2]]}", text)


def imported(path, **source):
    settings = DatasetSettings(sources=[Source(path=".", captions=".", **source)])
    result, clips = import_take(Take("take", 0, path, [CaptionRow("a take")]), settings)
    return recover_joints(clips[0], HUMANML3D) if clips else result.rejected[0][1]


@pytest.fixture
def saved(tmp_path):
    def save(joints, **source):
        np.save(tmp_path / "take.npy", joints)
        return imported(tmp_path / "take.npy", **source)

    return save


@pytest.mark.parametrize("exporter", NAMINGS)
def test_each_exporters_names_give_the_same_joints(exporter):
    assert_allclose(humanml3d_joints(bvh.parse(renamed(WAVE, *NAMINGS[exporter]))), JOINTS)


def test_motionbuilders_roll_joints_are_no_knees():
    parsed = bvh.parse(WAVE)
    place = next(n for n, joint in enumerate(parsed.joints) if joint.name == "LeftFoot")
    for joint in parsed.joints:
        joint.parent += joint.parent >= place
    foot = parsed.joints[place]
    parsed.joints.insert(place, bvh.Joint("LeftLegRoll", foot.parent, foot.offset / 2))
    foot.parent, foot.offset = place, foot.offset / 2
    assert_allclose(humanml3d_joints(parsed), JOINTS, atol=1e-9)


def test_a_rig_without_toes_gets_feet_that_point_ahead():
    toeless = WAVE.replace("OFFSET 0 -5 13", "OFFSET 0 0 0").replace("ToeBase", "Tip")
    toeless = re.sub(r"(End Site\s*\{\s*OFFSET)[^\n}]*", r"\1 0 0 0", toeless)
    assert_allclose(humanml3d_joints(bvh.parse(toeless)), JOINTS, atol=1.5)  # centimetres


@pytest.mark.parametrize("up", TO_Y_UP)
def test_any_axis_and_unit_give_the_same_clip(saved, up):
    order, signs = TO_Y_UP[up]
    turned = (JOINTS * signs)[..., np.argsort(order)] / 2.54
    assert_allclose(saved(turned), saved(JOINTS), atol=1e-5)
    assert_allclose(saved(turned, up=up.upper(), unit="in"), saved(JOINTS), atol=1e-5)


def test_a_left_handed_file_keeps_its_left_hand(saved):
    assert_allclose(saved(JOINTS * (1, 1, -1)), saved(JOINTS), atol=1e-5)


def test_a_stated_unit_or_rate_is_applied(saved):
    assert re.search(r"`unit` \(m\), its body is 1[5-8]\d m tall", saved(JOINTS, unit="m"))
    assert_allclose(saved(JOINTS.repeat(3, axis=0), fps=60, unit=0.01), saved(JOINTS), atol=1e-5)


def test_someone_who_lies_on_the_floor_is_not_stood_up(tmp_path):
    head, rows = WAVE.split("Frame Time: 0.05\n")
    values = np.array([row.split() for row in rows.splitlines()], float)
    channels = bvh.parse(WAVE).joints[0].channels
    values[:, :6] = 0
    values[:, channels.index("yposition")], values[:, channels.index("xrotation")] = 8, -90
    np.savetxt(tmp_path / "lying.bvh", values, header=f"{head}Frame Time: 0.05", comments="")
    assert imported(tmp_path / "lying.bvh")[0, 15, 1] < 0.3


def test_a_take_whose_axis_differs_from_its_rigs_is_rejected_until_up_is_set(takes, tmp_path):
    source = shutil.copytree(takes, tmp_path / "source")
    for path in source.glob("*.bvh"):
        joints = humanml3d_joints(bvh.read(path))
        np.save(
            path.with_suffix(".npy"), joints[..., [2, 0, 1]] if path.stem == "take001" else joints
        )
        path.unlink()
    assert (
        "take001\tz seems to point up"
        in (build_dataset(tmp_path, [source]) / "rejected.tsv").read_text()
    )
    named = {"path": str(source), "captions": str(source / "captions.tsv")}
    assert "take001" in (build_dataset(tmp_path, [named | {"up": "y"}]) / "all.txt").read_text()
    notice, *_ = Artifact.open(build_dataset(tmp_path, [named | {"up": "z"}])).manifest.notices
    assert "nobody stands in 19 of 20 takes" in notice


def test_unknown_names_give_a_map_which_filled_in_gives_the_same_dataset(takes, dataset, tmp_path):
    source = shutil.copytree(takes, tmp_path / "source")
    for path in source.glob("*.bvh"):
        path.write_text(renamed(path.read_text(), *GERMAN))
    with pytest.raises(UserError, match=r"do not show the head, .*fill in .*joint_map_0.yaml"):
        build_dataset(tmp_path, [source])
    joint_map = tmp_path / "motion/joint_map_0.yaml"
    text = joint_map.read_text()
    assert '"Unterarm_L"' in text
    for ours, theirs in (("wrist", "Faust"), ("ankle", "fuß")):
        text = re.sub(
            rf"(left|right)_{ours}: ", lambda m, name=theirs: f"{m[0]}{name}_{m[1][0]}", text
        )
    joint_map.write_text(text)
    named = {
        "path": str(source),
        "captions": str(source / "captions.tsv"),
        "joint_map": str(joint_map),
    }
    assert contents(build_dataset(tmp_path, [named]) / "new_joint_vecs") == contents(
        dataset / "new_joint_vecs"
    )
    with pytest.raises(UserError, match=r"joint_map has 'Kop' as head, and it has no such joint"):
        build_dataset(tmp_path, [named | {"joint_map": {"head": "Kop"}}])
    assert joint_map.read_text() == text
    for key, value, words in (
        ("joint_map", {"nose": "Nase"}, "left_knee"),
        ("joint_map", "gone.yaml", "YAML file"),
        ("unit", "yd", "'cm'"),
    ):
        with pytest.raises(ConfigError, match=f"has a mistake:\n.*sources.0.{key}.*{words}"):
            resolve({"motion": {"dataset": {"sources": [named | {key: value}]}}})


def test_the_preview_shows_each_source_and_keeps_a_caption_as_text(takes, tmp_path):
    rows = (f"{path.stem}\t<script>waves\x01</script>\n" for path in takes.glob("*.bvh"))
    (tmp_path / "odd.tsv").write_text("id\tcaption\n" + "".join(rows))
    made = build_dataset(
        tmp_path,
        [takes, {"path": str(takes), "captions": str(tmp_path / "odd.tsv"), "prefix": "b"}],
    )
    labels = [
        text.text for text in ElementTree.parse(made / "preview.svg").iterfind("{*}g/{*}text")
    ]
    assert [label[:8] for label in labels] == ["source 0"] * 3 + ["source 1"] * 3
    assert labels[-1].endswith("<script>waves</script>")


def test_every_file_in_the_wild_stands_upright_at_life_size_with_its_left_on_the_left(shared):
    paths = sorted(shared.glob("data/bvh-in-the-wild/*.bvh"))
    clips = {path.stem: imported(path) for path in paths}
    assert "min_frames" in clips.pop("makehuman_pose")
    assert len(clips) == 9
    for name, clip in clips.items():
        first = clip[0]
        assert 1.3 < first[15, 1] - first[[10, 11], 1].min() < 1.7, name
        assert first[15, 1] > first[9, 1] > first[0, 1] > first[4, 1] > first[7, 1], name
        assert first[16, 0] > first[17, 0], name
        # With left and right confused, the body would be turned to face its own back.
        assert (first[[10, 11], 2] - first[[7, 8], 2]).max() > 0.05, name
    for name in ("cmu_daz_09_01", "cmu_motionbuilder_14_08"):  # They start with a T-pose.
        assert np.linalg.norm(clips[name][0, 20] - clips[name][0, 21]) < 1


def test_a_real_crawl_stays_on_the_floor(shared):
    assert imported(shared / "data/mocap/accad/Female1_A12_CrawlBackwards.bvh")[:, 15, 1].mean() < 1
