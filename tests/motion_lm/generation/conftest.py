"""A barely trained model, and a clip for it."""

import pytest

import surefoot
from surefoot.animation.own_rig import on_own_rig, own_rig
from surefoot.animation.retargeting import channels
from surefoot.animation.rig import own_joints
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.model import MotionModel
from surefoot.use import inputs


@pytest.fixture(scope="module")
def model(stages):
    return surefoot.load_motion_model(stages["stage3"].folder, "cpu")


@pytest.fixture(scope="module")
def inner(stages):
    return MotionModel.of(stages["stage3"])


@pytest.fixture(scope="module")
def clip(model, takes):
    """A capture on HumanML3D's own skeleton."""
    features = inputs.as_features(model.read(takes / "take001.bvh"), HUMANML3D)
    return own_joints(channels(on_own_rig(inputs.as_joints(features)), own_rig()))
