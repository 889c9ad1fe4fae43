import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from surefoot.errors import UserError
from surefoot.mocap import features
from surefoot.mocap.skeleton import HUMANML3D, KIT_ML


@pytest.mark.parametrize(
    ("case", "skeleton", "tolerance"),
    [
        ("t2m_gentle_turn", HUMANML3D, 1e-4),
        ("t2m_full_turn", HUMANML3D, 1e-4),
        ("kit_gentle_turn", KIT_ML, 5e-3),
    ],
)
def test_features_match_the_original(motion_reference, case, skeleton, tolerance):
    theirs = np.load(motion_reference / "features" / f"{case}.npz")
    lengths = np.linalg.norm(theirs["target_offsets"], axis=1)
    retargeted = features.retarget(theirs["joints_in"].astype(float), skeleton, lengths)
    placed = features.canonical(retargeted, skeleton)
    assert skeleton.contact_threshold == theirs["foot_threshold"]
    for ours, name in (
        (retargeted, "joints_retargeted"),
        (placed, "joints_canonical"),
        (features.extract(placed, skeleton), "features"),
        (features.recover_joints(theirs["features"], skeleton), "joints_recovered"),
        (
            features.recover_joints(torch.tensor(theirs["features"]), skeleton, torch),
            "joints_recovered",
        ),
    ):
        assert_allclose(ours, theirs[name], rtol=0, atol=tolerance, err_msg=name)


def test_statistics_match_the_original(motion_reference):
    folder = motion_reference / "features"
    clips = [np.load(folder / f"t2m_{turn}_turn.npz")["features"] for turn in ("gentle", "full")]
    theirs = np.load(folder / "t2m_mean_std.npz")
    assert_allclose(
        features.statistics(clips, HUMANML3D), [theirs["mean"], theirs["std"]], rtol=0, atol=1e-5
    )


def test_a_bone_against_its_rest_direction_is_reported_and_never_nan(motion_reference):
    joints = np.load(motion_reference / "features/t2m_gentle_turn.npz")["joints_canonical"]
    joints[7, 20] = joints[7, 18] + np.float32([0, 0.25, 0])
    with pytest.raises(UserError, match=r"joint 20 .* in frame 7"):
        features.extract(joints, HUMANML3D)
