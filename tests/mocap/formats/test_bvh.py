import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from surefoot.captions.table import CaptionRow
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.demo.mocap import take
from surefoot.errors import UserError
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.features import recover_joints
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.importing.clips import import_take
from surefoot.mocap.importing.takes import Take
from surefoot.mocap.skeleton import HUMANML3D

WAVE = take("waves the left hand", "slowly", np.random.default_rng(0))
TWO_BONES = """HIERARCHY
ROOT a
{{
 OFFSET 9 9 9
 CHANNELS 6 Xposition Yposition Zposition {}
 JOINT b
 {{
  OFFSET 0 0 2
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  End Site
  {{
   OFFSET 0 0 1
  }}
 }}
}}
MOTION
Frames: 1
Frame Time: 0.05
10 20 30 90 90 0 {} 0 0 0
"""


def imported_joints(path):
    settings = DatasetSettings(sources=[Source(path=".", captions=".")])
    result, clips = import_take(Take("take", 0, path, [CaptionRow("a take")]), settings)
    assert not result.rejected
    return recover_joints(clips[0], HUMANML3D)


@pytest.mark.parametrize(
    ("order", "own_position", "end"),
    [
        ("Xrotation Yrotation Zrotation", "0 0 0", (13, 20, 30)),
        ("Yrotation Xrotation Zrotation", "0 0 0", (10, 17, 30)),
        ("Xrotation Yrotation Zrotation", "0 0.0002 0", (13, 20, 30)),
        ("Xrotation Yrotation Zrotation", "0 0 5", (16, 20, 30)),
    ],
)
def test_rotations_apply_in_their_order_and_positions_replace_offsets(order, own_position, end):
    assert_allclose(
        bvh.parse(TWO_BONES.format(order, own_position)).positions({2})[2], [end], atol=1e-9
    )


@pytest.mark.parametrize("order", ["".join(axes) for axes in itertools.permutations("XYZ")])
def test_a_joint_turns_as_scipys_intrinsic_euler_angles(order):
    parsed = bvh.parse(TWO_BONES.format(" ".join(f"{axis}rotation" for axis in order), "0 0 0"))
    values = np.random.default_rng(0).uniform(-360, 360, (20, 12))
    _, turns = replace(parsed, values=values).transforms({1})
    root = Rotation.from_euler(order, values[:, 3:6], degrees=True)
    child = Rotation.from_euler("ZXY", values[:, 9:], degrees=True)
    assert_allclose(turns[1], (root * child).as_matrix(), atol=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\N{BYTE ORDER MARK}" + text.replace(" ", "\t").replace("\n", "\n\n"),
        lambda text: text.replace("\n{", " {"),
        lambda text: text.lower(),
        lambda text: re.sub(r"(ROOT|JOINT) ", r"\1 mixamorig:", text),
        lambda text: re.sub(r"JOINT (L|R)(?:eft|ight)(\w+)", r"JOINT \2.\1", text),
        lambda text: re.sub(r"JOINT (L|R)(?:eft|ight)(\w+)", r"JOINT Bip01 \1 \2", text),
        lambda text: re.sub(r"Frames: (\d+)", lambda m: f"Frames:{int(m[1]) + 1}", text),
    ],
    ids=["crlf", "tabs", "braces", "lower case", "namespace", "suffix", "spaces", "miscounted"],
)
def test_a_file_as_exporters_write_it_gives_the_same_joints(tmp_path, change):
    (tmp_path / "take.bvh").write_bytes(change(WAVE).encode())
    assert_allclose(
        humanml3d_joints(bvh.read(tmp_path / "take.bvh")), humanml3d_joints(bvh.parse(WAVE))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500], "no MOTION section"),
        (lambda text: text[:-40], r"line \d+ has \d+ values, where 66 are expected"),
        (lambda text: "\n".join(text.split("\n")[:-9]), r"says Frames: \d+, and holds \d+"),
        (lambda text: text.replace("OFFSET 0 12 0", "OFFSET 0 nan 0"), "line 8 .* NaN"),
        (lambda text: text.replace("OFFSET 0 12 0", "OFFSET 0 1,2 0"), "line 8 .* not a number"),
        (lambda text: text + "inf " * 66, r"line \d+ .* NaN, or beyond"),
        (lambda text: text + "#1 " * 66, r"line \d+ .* not a number"),
        (lambda text: text.replace("Time: 0.05", "Time: 20"), "Frame Time of 20"),
        (lambda text: text.replace("}\nMOTION", "MOTION"), "unfinished"),
        (
            lambda text: text.replace("LeftFoot", "Bone7"),
            "names do not show the .*left_ankle",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_reason(change, message):
    with pytest.raises(UserError, match=message):
        humanml3d_joints(bvh.parse(change(WAVE)))


def test_another_frame_rate_and_a_leading_rest_pose_change_nothing(tmp_path):
    head, rows = WAVE.split("Frame Time: 0.05\n")
    rows = [row for row in rows.splitlines() for _ in range(3)]
    rows[0] = " ".join(["0"] * 66)
    head = re.sub(r"Frames: \d+", f"Frames: {len(rows)}", head)
    (tmp_path / "60.bvh").write_text(f"{head}Frame Time: {1 / 60}\n" + "\n".join(rows))
    (tmp_path / "20.bvh").write_text(WAVE)
    assert_allclose(
        imported_joints(tmp_path / "60.bvh"), imported_joints(tmp_path / "20.bvh"), atol=1e-4
    )


@pytest.mark.parametrize(
    "name",
    [
        "mocap/accad/Female1_B03_Walk1",
        "mocap/bandai-namco-noncommercial/dataset-2_walk_normal_001",
        "mocap/cmu/07_01",
        "mocap/hdm05/HDM_bd_depositFloorR_001",
    ],
)
def test_real_skeletons_stand_upright_at_life_size_with_their_toes_ahead(shared, name):
    first = imported_joints(shared / "data" / f"{name}.bvh")[0]
    assert 1.35 < first[15, 1] - first[[10, 11], 1].min() < 1.7
    assert first[15, 1] > first[9, 1] > first[0, 1] > first[4, 1] > first[7, 1]
    assert first[16, 0] > first[17, 0]
    # With left and right confused, the body would be turned to face its own back.
    assert (first[[10, 11], 2] - first[[7, 8], 2]).sum() > 0.05
