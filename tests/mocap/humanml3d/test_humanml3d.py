"""HumanML3D from a made-up AMASS, against its notebooks' steps as they are written down here.

`test_features.py` holds the last of those steps, from joints to features, against the original.
"""

import csv
import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from harness import TINY_MOTION, Steps, Study, contents, run_step
from made_up_amass import MODELS, body_model, joints_of, save, take, write_body_models
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.sections.motion import MotionSettings
from surefoot.errors import UserError
from surefoot.mocap import features
from surefoot.mocap.samples import MotionData
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D
from surefoot.steps.motion.tag_captions import needs_tags

# Each take's folder on disk, rate and gender, and the notebook's stride and dropped frames.
TAKES = {
    "KIT/3/walk_poses": ("KIT", 100, "male", 5, 0),
    "KIT/4/walk_poses": ("KIT", 100, "female", 5, 0),
    "ACCAD/Male 1/A2 - Sway, t2_poses": ("accad", 250, "neutral", 12, 0),
    "SSM_synced/a/jump_poses": ("SSM/SSM_synced", 59.99, b"female", 2, 0),
    "Eyes_Japan_Dataset/aita/tennis_poses": ("EyesJapanDataset", 120, "male", 6, 60),
    "MPI_HDM05/bk/01_poses": ("HDM05", 120, b"male", 6, 60),
    "TotalCapture/s1/rom_poses": ("TotalCapture", 60, "male", 3, 20),
    "MPI_Limits/03099/lar_poses": ("MPI_Limits", 120, "female", 6, 20),
    "Transitions_mocap/m/run_poses": ("Transitions", 120, "male", 6, 10),
}
NAMES, ACTED = list(TAKES), "humanact12/humanact12/P01G01R01F0001T0064A0101"
INDEX = {
    "000000": (NAMES[0], 0, 30, "train"), "000001": (NAMES[0], 15, 40, "test"),
    "000002": (NAMES[1], 3, 33, "train"), "000003": (NAMES[2], 0, 40, "val"),
    "000004": (NAMES[3], 0, 40, "train"), "012314": (NAMES[4], 5, 40, "test"),
    "000005": (NAMES[5], 0, 28, "train"), "000006": (NAMES[6], 2, 40, "train"),
    "000007": (NAMES[7], 0, 40, "val"), "000008": (NAMES[8], 0, 40, "train"),
    "000009": (ACTED, 0, -1, "train"), "000010": (NAMES[1], 0, 3, "train"),
    "009707": (NAMES[1], 0, 1, None),
}  # fmt: skip
SPLITS = {
    split: [m + name for name, row in INDEX.items() if row[3] == split for m in ("M", "")]
    for split in ("train", "val", "test")
}
LENGTHS = BONE_METRES + 4e-5  # The official skeleton has more digits than ours.
ACTED_JOINTS = np.pad(
    joints_of(take(99, 31, 20), MODELS["male"])[..., [1, 2, 0]], [(0, 0), (0, 2), (0, 0)]
)


def parameters(name):
    _, rate, gender, every, trimmed = TAKES[name]
    made = take(NAMES.index(name), every * (trimmed + 40), rate, gender)
    made["poses"][:, 66:], made["betas"][10:] = np.nan, np.nan
    return made


def notebooks_joints(name, start, end):
    if name == ACTED:
        return ACTED_JOINTS[:, :22]
    _, _, gender, every, trimmed = TAKES[name]
    model = MODELS["male" if gender in ("male", b"male") else "female"]
    joints = joints_of(parameters(name), model, slice(None, None, every))
    joints = (joints @ np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0]]))[trimmed:][start:end]
    joints[..., 0] *= -1
    return joints


def caption_of(name):
    return f"clip {name} sways.#clip/NOUN sway/VERB#0.0#0.0\r\n".encode()


def write_zip(path, members):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture(scope="module")
def wanted():
    clips = {}
    for name, (source, start, end, split) in INDEX.items():
        own = notebooks_joints(source, start, end)
        for mirror, joints in {"": own, "M": features.mirror(own)}.items() if split else ():
            placed = features.canonical(features.retarget(joints, HUMANML3D, LENGTHS), HUMANML3D)
            clips[mirror + name] = features.extract(placed, HUMANML3D)
    return clips


@pytest.fixture(scope="module")
def downloads(tmp_path_factory, wanted):
    folder = tmp_path_factory.mktemp("downloads")
    write_body_models(folder / "body_models")
    for name, (on_disk, *_) in TAKES.items():
        save(folder / "amass" / on_disk / f"{name.partition('/')[2]}.npz", parameters(name))
    (data := folder / "repository/HumanML3D").joinpath("new_joint_vecs").mkdir(parents=True)
    with (data.parent / "index.csv").open("w", newline="") as file:
        rows = [(f"./pose_data/{s}.npy", a, b, f"{n}.npy") for n, (s, a, b, _) in INDEX.items()]
        csv.writer(file).writerows([("source_path", "start_frame", "end_frame", "new_name"), *rows])
    np.save(acted := io.BytesIO(), ACTED_JOINTS)
    write_zip(data.parent / "pose_data/humanact12.zip", {f"{ACTED[11:]}.npy": acted.getvalue()})
    write_zip(data / "texts.zip", {f"texts/{name}.txt": caption_of(name) for name in wanted})
    for split, names in SPLITS.items():
        (data / f"{split}.txt").write_text("\n".join(names))
    np.save(data / "new_joint_vecs/012314.npy", wanted["012314"])
    mean, std = features.statistics(wanted.values(), HUMANML3D)
    np.save(data / "Mean.npy", mean)
    np.save(data / "Std.npy", std * 1.001)
    return folder


@pytest.fixture
def own(downloads, tmp_path):
    """Downloads that a test may spoil."""
    return shutil.copytree(downloads, tmp_path / "downloads")


def config_of(folder, shards=1, **more):
    named = {name: str(folder / name) for name in ("repository", "amass", "body_models")}
    motion = TINY_MOTION | {"dataset": {"humanml3d": named, **more}}
    return {"motion": motion, "resources": {"motion": {"shards": shards}}}


def build(folder, results, shards=1):
    return Artifact.open(Steps(results, config_of(folder, shards)).make("dataset"))


def mistakes(folder, **more):
    with pytest.raises(ConfigError) as raised:
        resolve(config_of(folder, **more))
    return str(raised.value)


@pytest.fixture(scope="module")
def steps(downloads, tmp_path_factory):
    return Steps(tmp_path_factory.mktemp("results"), config_of(downloads))


@pytest.fixture(scope="module")
def built(steps):
    return Artifact.open(steps.make("dataset"))


@pytest.mark.parametrize("name", [name for name, row in INDEX.items() if row[3]])
def test_each_clip_and_its_mirror_have_the_notebooks_features(built, wanted, name):
    for each in (name, f"M{name}"):
        assert_allclose(np.load(built.file(f"new_joint_vecs/{each}.npy")), wanted[each], atol=1e-5)


def test_the_captions_splits_and_statistics_are_the_repositorys(built, downloads, wanted):
    assert contents(built.folder / "texts") == {f"{name}.txt": caption_of(name) for name in wanted}
    assert {s: built.file(f"{s}.txt").read_text().split() for s in SPLITS} == SPLITS
    for name in ("Mean.npy", "Std.npy"):
        official = np.load(downloads / "repository/HumanML3D" / name)
        assert_array_equal(np.load(built.file(name)), official)
    assert built.file("rejected.tsv").read_text().splitlines()[1].startswith("009707\t")
    (notice,) = built.manifest.notices
    assert "1 of 2 test and 0 of 2 val clips share frames" in notice


def test_it_counts_as_the_published_dataset_and_keeps_its_own_tags(steps, built, tmp_path):
    samples = Artifact.open(steps.make("verify_dataset"))
    assert (samples.facts["built_here"], samples.facts["tagged"]) == (False, True)
    assert not samples.manifest.notices
    assert MotionData(samples).all["val"][0].annotations[0].tokens == ("clip/NOUN", "sway/VERB")
    glove = {"word_vectors": {"source": "glove"}}
    for dataset in (steps.study.motion.dataset, {"path": str(built.folder)}):
        assert not needs_tags(MotionSettings(dataset=dataset, evaluator=glove))
    run_step(
        "motion.verify_dataset", tmp_path / "a", step_config(1, min_frames=20), dataset=built.folder
    )


def test_shards_and_unpacked_archives_change_nothing(own, built, tmp_path):
    for archive in list(own.rglob("*.zip")):
        into = archive.parent if archive.stem == "texts" else archive.with_suffix("")
        shutil.unpack_archive(archive, into)
        archive.unlink()
    assert build(own, tmp_path / "results", shards=3).digest == built.digest


def test_the_key_follows_each_downloads_content_and_not_its_place(own, steps, tmp_path):
    def key():
        return Steps(tmp_path / "results", config_of(own)).steps["dataset"].key

    (own / "amass/HDM05").rename(own / "amass/MPI_HDM05")
    save(own / "amass/KIT/3/unused_poses.npz", take(0))
    keys = [key()]
    assert keys == [steps.steps["dataset"].key]
    save(own / "amass/KIT/3/walk_poses.npz", take(50))
    keys.append(key())
    save(own / "body_models/smplh/female/model.npz", body_model(9))
    keys.append(key())
    (own / "repository/HumanML3D/val.txt").write_text("000003\nM000003")
    assert len({*keys, key()}) == 4


def test_the_plan_lists_all_that_is_missing_by_both_names(own):
    shutil.rmtree(own / "amass/HDM05")
    shutil.rmtree(own / "amass/MPI_Limits")
    (own / "amass/PosePrior.tar.bz2").touch()
    for path in (own / "amass/KIT/3/walk_poses.npz", own / "body_models/smplh/male/model.npz"):
        path.unlink()
    (own / "amass/Transitions/m/run_poses.npz").write_bytes(b"PK")
    (own / "repository/HumanML3D/texts.zip").unlink()
    found = mistakes(own)
    for part in (
        "MPI_HDM05 (now called HDM05), of which 1 file(s) are used. Download it as SMPL+H G",
        f"MPI_Limits (now called PosePrior), of which 1 file(s) are used. Unpack {own}/amass/Pose",
        "1 of the 2 files of KIT",
        "KIT/3/walk_poses.npz: it is missing",
        "Transitions_mocap (now called Transitions)",
        "run_poses.npz: it is cut short",
        "lacks smplh/male/model.npz",
        "lacks HumanML3D/texts.zip",
    ):
        assert part in found


def test_smplx_downloads_are_refused_with_the_reason(own):
    (own / "amass/HDM05/bk/01_poses.npz").rename(own / "amass/HDM05/bk/01_stageii.npz")
    save(own / "amass/KIT/3/walk_poses.npz", take(0, joints=55))
    shutil.rmtree(own / "body_models/smplh")
    save(own / "body_models/smplx/SMPLX_MALE.npz", body_model(0, joints=55))
    found = mistakes(own)
    assert "the SMPL-X download of KIT, MPI_HDM05 (now called HDM05)" in found
    assert "labels CMU's 60 fps takes as 120 fps" in found
    assert "Its SMPL-X models have other joints" in found


def test_a_key_that_the_benchmark_settles_is_refused(downloads):
    assert "motion.dataset.mirror" in mistakes(downloads, mirror=False)
    with pytest.raises(ConfigError, match=r"humanml3d\.body_models.*is missing"):
        resolve({"motion": {"dataset": {"humanml3d": {"amass": str(downloads / "amass")}}}})


@pytest.mark.parametrize("row", ["./pose_data/../../x.npy,0,9,1.npy", "a,b", "{0},0,9,../a.npy"])
def test_a_row_of_the_index_that_names_no_clip_is_refused(own, row):
    with (own / "repository/index.csv").open("a") as file:
        file.write(row.format(f"./pose_data/{NAMES[0]}.npy"))
    assert f"index.csv, line {len(INDEX) + 2}, is not" in mistakes(own)


def test_another_body_model_fails_the_sample_before_any_clip_is_stored(own, tmp_path):
    save(own / "body_models/smplh/male/model.npz", body_model(9))
    with pytest.raises(UserError, match=r"Clip 012314.*features differ by up to"):
        build(own, tmp_path / "results")
    assert not list(tmp_path.glob("results/store/*/*/manifest.json"))


def test_takes_that_are_not_the_official_ones_are_noticed(own, tmp_path):
    other = take(50, frames=5 * 25, rate=100)
    save(own / "amass/KIT/3/walk_poses.npz", other | {"trans": other["trans"] * 9})
    (own / "repository/HumanML3D/new_joint_vecs/012314.npy").unlink()
    made = build(own, tmp_path / "results")
    unchecked, statistics, short, _ = made.manifest.notices
    assert "were not compared with the official ones" in unchecked
    assert "does not describe these clips" in statistics
    assert short.startswith("2 clip(s), such as 000000, end early")
    clips = map(np.load, Path(made.folder, "new_joint_vecs").iterdir())
    mean = np.concatenate(list(clips)).mean(0, dtype=float)
    assert_allclose(np.load(made.file("Mean.npy")), mean, atol=1e-6)


@pytest.mark.lengthy
def test_the_workflow_builds_it_in_shards(downloads, built, tmp_path):
    study = Study(tmp_path / "study").configure(**config_of(downloads, shards=2))
    study.run("motion_dataset")
    assert Artifact.open(study.results / "motion/dataset").digest == built.digest
    assert not study.planned("motion_dataset")
