import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness import build_dataset, contents, verify_dataset
from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.manifest import step_config
from surefoot.errors import UserError
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.features import statistics
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.samples import SPLITS, MotionData, Statistics
from surefoot.mocap.skeleton import HUMANML3D, MIRRORED
from surefoot.steps.verify import run


def ids(dataset, split):
    return (dataset / f"{split}.txt").read_text().split()


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def source(takes, tmp_path):
    return shutil.copytree(takes, tmp_path / "source")


@pytest.fixture
def foreign(dataset, tmp_path):
    """A dataset as another program would leave it."""
    folder = shutil.copytree(dataset, tmp_path / "foreign")
    (folder / "manifest.json").unlink()
    return folder


def test_the_dataset_is_byte_identical_for_any_number_of_shards(takes, dataset, tmp_path):
    assert contents(build_dataset(tmp_path, [takes], shards=3)) == contents(dataset)


def test_a_mirror_is_the_mirror_image_with_its_caption_swapped(dataset):
    own, mirror = (np.load(dataset / f"new_joints/{name}.npy") for name in ("take015", "Mtake015"))
    assert own[:, 20, 1].min() > own[:, 21, 1].max()
    assert_allclose(
        mirror[:, MIRRORED] * (-1, 1, 1), own, atol=0.05
    )  # The skeleton is not quite even.
    assert (
        (dataset / "texts/Mtake015.txt")
        .read_text()
        .startswith("a person slowly waves the right hand#a/X ")
    )


def test_statistics_come_from_the_training_split_alone(dataset):
    frames = np.concatenate(
        [np.load(dataset / f"new_joint_vecs/{name}.npy") for name in ids(dataset, "train")]
    )
    assert_allclose(np.load(dataset / "Mean.npy"), frames.mean(0, dtype=float), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_pieces_mirrors_and_copies_of_a_take_share_its_split(source, tmp_path, seed):
    joints = humanml3d_joints(bvh.read(source / "take001.bvh"))
    np.save(source / "long.npy", np.concatenate([joints, joints[::-1]] * 5)[:450])
    append(source / "captions.tsv", "long\tpaces about\n")
    for number in range(1, 9):
        shutil.copy(source / f"take{number:03}.bvh", source / f"copy{number}.BVH")
        append(source / "captions.tsv", f"Copy{number}.bvh\tanother caption\n")
    made = build_dataset(tmp_path, [source], seed=seed, val_share=0.3, test_share=0.3)
    split_of = {name: split for split in SPLITS for name in ids(made, split)}
    assert len(split_of) == 2 * (20 + 8 + 3)
    assert len({split_of[f"{mirror}long_p{n}"] for n in (1, 2, 3) for mirror in ("", "M")}) == 1
    assert sum(len(np.load(made / f"new_joint_vecs/long_p{n}.npy")) for n in (1, 2, 3)) == 449
    assert all(split_of[f"copy{n}"] == split_of[f"Mtake{n:03}"] for n in range(1, 9))


def test_start_and_end_cut_a_take(source, tmp_path):
    table = (source / "captions.tsv").read_text().replace("id\tcaption", "id\tcaption\tstart\tend")
    (source / "captions.tsv").write_text(
        table + "take001\tsets off\t0.5\t2\ntake001\tstarts\t0.5\t2\n"
    )
    made = build_dataset(tmp_path, [source])
    assert len(np.load(made / "new_joint_vecs/take001_p1.npy")) == 30
    assert len((made / "texts/take001_p1.txt").read_text().splitlines()) == 2
    assert "take001" in ids(made, "all")


def test_bad_clips_are_listed_with_their_reasons_and_the_rest_go_on(source, tmp_path):
    (source / "take001.bvh").write_text("not a capture")
    (source / "take002.bvh").rename(source / "=uncaptioned.bvh")
    np.save(source / "brief.npy", humanml3d_joints(bvh.read(source / "take003.bvh"))[:9])
    append(source / "captions.tsv", "brief\ttwitches\n")
    made = build_dataset(tmp_path, [source])
    reasons = dict(line.split("\t") for line in (made / "rejected.tsv").read_text().splitlines())
    assert "not BVH" in reasons.pop("take001")
    assert reasons == {
        "id": "reason",
        "'=uncaptioned": "it has no caption",
        "brief": "it has 8 frames at 20 fps, and min_frames is 20",
        "take002": "it has no file",
    }
    assert len(ids(made, "all")) == 36


def test_a_source_that_is_wrong_as_a_whole_stops_the_run(source, takes, tmp_path):
    named = {"path": str(source), "captions": str(source / "captions.tsv")}
    with pytest.raises(UserError, match=r"would both be clip take001.*`prefix`"):
        build_dataset(tmp_path, [takes, source])
    for path in sorted(source.glob("*.bvh"))[:11]:
        path.write_bytes(b"\x00\xff")
    with pytest.raises(
        UserError, match=r"sources.1 .* 11 of its 20 captioned files are unreadable"
    ):
        build_dataset(tmp_path, [takes, named | {"prefix": "b_"}])
    (source / "captions.tsv").write_text("id,caption\n1,walks\n")
    with pytest.raises(UserError, match=r"No id of .*captions.tsv \(1\) names a file"):
        build_dataset(tmp_path, [source])
    assert not (tmp_path / "dataset").exists()


def change_clip(folder, change):
    path = folder / "new_joint_vecs" / f"{ids(folder, 'train')[0]}.npy"
    np.save(path, change(np.load(path)))


def with_nan(clip):
    clip[3, 7] = np.nan
    return clip


def move_a_mirror(folder):
    mirror, *rest = ids(folder, "train")
    (folder / "train.txt").write_text("\n".join(rest))
    append(folder / "test.txt", mirror)


DAMAGE = {
    "nan": (lambda f: change_clip(f, with_nan), r"Mtake\d+.npy holds NaN .* frame 3, channel 7"),
    "shape": (
        lambda f: change_clip(f, lambda clip: clip[:, :251]),
        r"Mtake\d+.npy has the shape \[\d+, 251\]",
    ),
    "cut": (
        lambda f: (f / "new_joint_vecs/take001.npy").write_bytes(b""),
        r"take001.npy is cut short",
    ),
    "missing": (lambda f: (f / "texts/take001.txt").unlink(), r"texts/take001.txt is missing"),
    "no caption": (
        lambda f: (f / "texts/take001.txt").write_text("\n"),
        r"take001.txt has no caption",
    ),
    "bad line": (lambda f: append(f / "texts/take001.txt", "just words\n"), r"take001.txt, line 2"),
    "zero std": (lambda f: np.save(f / "Std.npy", np.arange(263.0)), r"Std.npy: channel 0 is 0"),
    "other mean": (lambda f: np.save(f / "Mean.npy", np.ones(263)), r"Mean.npy does not describe"),
    "other std": (lambda f: np.save(f / "Std.npy", np.ones(263)), r"Std.npy does not describe"),
    "overlap": (
        lambda f: append(f / "test.txt", ids(f, "train")[0]),
        r"in train.txt and again in test.txt",
    ),
    "mirror apart": (move_a_mirror, r"in train.txt and its mirror Mtake\d+ in test.txt"),
    "copy": (
        lambda f: change_clip(f, lambda _: np.load(f / f"new_joint_vecs/{ids(f, 'test')[0]}.npy")),
        r"\(test.txt\) is a copy of Mtake\d+ \(train.txt\)",
    ),
    "empty split": (lambda f: (f / "val.txt").write_text(""), r"val.txt lists 0 clips"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_dataset_is_caught_with_its_file_and_place(foreign, damage):

    change, message = DAMAGE[damage]
    run(job := Job("verify", step_config(1), foreign), dataset=foreign)
    change(foreign)
    with pytest.raises(UserError, match=message):
        run(job, dataset=foreign)


def test_a_brought_dataset_keeps_its_segments_and_loses_only_nan_and_overlong_clips(
    foreign, tmp_path
):
    spoilt, long, segmented = ids(foreign, "train")[:3]
    change_clip(foreign, with_nan)
    path = foreign / f"new_joint_vecs/{long}.npy"
    np.save(path, np.tile(np.load(path), (12, 1)))
    append(foreign / f"texts/{segmented}.txt", "steps#step/VERB#0.5#1.75\n")
    verified = Artifact.open(verify_dataset(tmp_path / "samples", foreign))
    data = MotionData(verified)
    assert set(ids(foreign, "train")) - {sample.id for sample in data.splits["train"]} == {
        spoilt,
        long,
    }
    assert f"{spoilt}.npy holds NaN" in verified.manifest.notices[0]
    _, segment = (sample for sample in data.splits["train"] if sample.id == segmented)
    assert_allclose(data.clip(segment), np.load(foreign / f"new_joint_vecs/{segmented}.npy")[10:35])


def test_segment_times_follow_kits_own_frame_rate(foreign, tmp_path):
    for path in (*foreign.glob("new_joint_vecs/*"), foreign / "Mean.npy", foreign / "Std.npy"):
        np.save(path, np.load(path)[..., :251])
    (foreign / f"texts/{ids(foreign, 'val')[0]}.txt").write_text("steps#step/VERB#0#2\n")
    assert (
        MotionData(Artifact.open(verify_dataset(tmp_path / "samples", foreign)))
        .splits["val"][0]
        .length
        == 25
    )


def test_a_dataset_of_ours_that_was_edited_is_refused(dataset, tmp_path):
    edited = shutil.copytree(dataset, tmp_path / "edited")
    change_clip(edited, lambda clip: clip + np.float32(1e-3))
    with pytest.raises(UserError, match=r"Mtake\d+.npy is missing, or has changed"):
        verify_dataset(tmp_path / "samples", edited)


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize("name", ["Mean.npy", "Std.npy"])
def test_statistics_that_are_a_tenth_off_are_flagged(foreign, name, factor):
    np.save(foreign / name, np.load(foreign / name) * factor)
    with pytest.raises(UserError, match=f"{name} does not describe"):
        run(Job("verify", step_config(1), foreign), dataset=foreign)


@pytest.mark.parametrize("count", [6, 12])
def test_our_statistics_and_those_of_all_clips_are_never_flagged(source, tmp_path, count):
    rows = (source / "captions.tsv").read_text().splitlines()
    (source / "captions.tsv").write_text("\n".join([rows[0], *rows[-count:]]))
    made = shutil.copytree(build_dataset(tmp_path, [source]), tmp_path / "copy")
    assert not Artifact.open(verify_dataset(tmp_path / "samples", made)).manifest.notices
    (made / "manifest.json").unlink()
    everything = map(np.load, made.glob("new_joint_vecs/*"))
    Statistics(*statistics(everything, HUMANML3D)).save(made)
    run(Job("verify", step_config(1), made), dataset=made)
