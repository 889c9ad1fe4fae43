"""SMPL parameters as an ordinary source."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness import Steps, build_dataset
from made_up_amass import MODELS, body_model, joints_of, save, take, write_body_models
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.sections.dataset import CaptureSettings, Source
from surefoot.errors import UserError
from surefoot.mocap.formats.recording import read_recording
from surefoot.mocap.importing.capture import features_of, read_capture
from surefoot.mocap.importing.takes import find_takes

TAKE = take(0, frames=30)


@pytest.fixture
def models(tmp_path):
    return write_body_models(tmp_path / "models")


@pytest.fixture
def read(tmp_path, models):
    def recording(arrays, **settings):
        path = save(tmp_path / "take.npz", {k: v for k, v in arrays.items() if v is not None})
        return read_recording(path, CaptureSettings(body_models=str(models), **settings))

    return recording


@pytest.fixture
def source(tmp_path, models):
    """Eight subjects, whose takes have one name."""
    for subject in range(8):
        save(tmp_path / f"amass/KIT/{subject}/walk_poses.npz", take(subject, frames=121))
        save(tmp_path / f"amass/KIT/{subject}/shape.npz", {"betas": np.zeros(16)})
    rows = "".join(f"KIT/{subject}/walk_poses.npz,walks {subject}\n" for subject in range(8))
    (table := tmp_path / "captions.csv").write_text(f"id,caption\n{rows}")
    return {"path": str(tmp_path / "amass"), "captions": str(table), "body_models": str(models)}


@pytest.mark.parametrize(
    ("gender", "model"), [("male", "male"), (b"female", "female"), (None, "neutral")]
)
def test_the_joints_are_those_of_the_takes_own_body_model(read, gender, model):
    found = read(TAKE | {"gender": gender})
    assert_allclose(found.joints, joints_of(TAKE, MODELS[model]), atol=1e-12)
    assert (found.fps, found.up) == (60, "z")


def test_smplx_takes_get_the_smplx_model_and_their_pickled_markers_are_not_read(read, models):
    arrays = take(1, frames=5, joints=55) | {"markers": np.array([{}]), "mocap_framerate": None}
    arrays["mocap_frame_rate"] = 120
    with pytest.raises(UserError, match="needs the male SMPL-X model"):
        read(arrays)
    model = body_model(7, joints=55, betas=400)
    path = save(models.with_name("newer") / "SMPLX_MALE.npz", model)
    found = read_recording(models.with_name("take.npz"), CaptureSettings(body_models=str(path)))
    assert_allclose(found.joints, joints_of(arrays, model), atol=1e-12)
    assert found.fps == 120


def test_the_keys_of_the_smplx_library_are_read_and_the_up_axis_is_found(tmp_path, models):
    poses, settings = TAKE["poses"], CaptureSettings(body_models=str(models), fps=60)
    theirs = {
        "global_orient": poses[:, :3], "body_pose": poses[:, 3:72].reshape(-1, 23, 3),
        "transl": TAKE["trans"], "betas": np.tile(TAKE["betas"], (30, 1)), "gender": "male",
    }  # fmt: skip
    found, wanted = (read_capture(save(tmp_path / "a.npz", a), settings) for a in (theirs, TAKE))
    assert_allclose(found.joints, wanted.joints, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"trans": None}, "holds no motion"),
        ({"mocap_framerate": None}, "Give its `fps`"),
        ({"mocap_framerate": 0}, "is no rate"),
        ({"trans": TAKE["trans"][1:]}, r"`trans` \[29, 3\]"),
        ({"poses": TAKE["poses"][:, :60]}, "22 to 55 joints"),
        ({"poses": TAKE["poses"] * np.nan}, "not finite in frame 0"),
        ({"poses": np.array([{}])}, "could run code"),
        ({"betas": "tall"}, "holds no numbers"),
    ],
)
def test_a_faulty_take_is_refused_with_its_reason(read, change, reason):
    with pytest.raises(UserError, match=reason):
        read(TAKE | change)


def test_takes_of_one_name_get_their_own_captions_and_features(source, tmp_path):
    made = build_dataset(tmp_path / "results", [source])
    assert (made / "rejected.tsv").read_text() == "id\treason\n"
    assert (made / "texts/KIT_3_walk_poses.txt").read_text().startswith("walks 3#")
    joints = joints_of(take(3, frames=121), MODELS["male"], slice(None, None, 3))
    wanted = features_of(joints[..., [0, 2, 1]] * (-1, 1, 1))
    assert_allclose(np.load(made / "new_joint_vecs/KIT_3_walk_poses.npy"), wanted, atol=1e-5)


def test_another_subjects_row_captions_no_take_and_a_row_in_doubt_stops(source, tmp_path):
    takes, _ = find_takes([Source(**source | {"path": f"{source['path']}/KIT/3"})])
    assert [(t.id, t.rows[0].caption) for t in takes if t.path] == [("walk_poses", "walks 3")]
    assert [len(each.rows) for each in takes] == [1] * 8
    (tmp_path / "captions.csv").write_text("id,caption\nwalk_poses,walks\n")
    with pytest.raises(UserError, match=r"fits both .* with its folders, as KIT/0/walk_poses"):
        find_takes([Source(**source)])


def test_the_key_follows_the_models_and_the_subjects_but_not_their_place(source, models, tmp_path):
    def key(**changes):
        config = {"motion": {"dataset": {"sources": source | changes}}}
        return Steps(tmp_path / "results", config).steps["dataset"].key

    keys = [key()]
    assert key(body_models=str(shutil.copytree(models, tmp_path / "moved"))) == keys[0]
    save(models / "smplh/male/model.npz", body_model(9))
    keys.append(key())
    (tmp_path / "amass/KIT/7").rename(tmp_path / "amass/KIT/8")
    assert len({*keys, key()}) == 3


def test_the_plan_asks_for_body_models_that_it_can_read(source, tmp_path):
    with pytest.raises(ConfigError, match=r"body_models.*is missing"):
        resolve({"motion": {"dataset": {"sources": source | {"body_models": None}}}})
    (pickled := tmp_path / "SMPL_MALE.pkl").touch()
    with pytest.raises(ConfigError, match="a pickle can run code"):
        resolve({"motion": {"dataset": {"sources": source | {"body_models": str(pickled)}}}})
