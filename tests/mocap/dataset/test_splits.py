"""The user's own splits, the splits that surefoot draws, and what becomes of long takes."""

import csv
import os
import shutil

import numpy as np
import pytest

from harness import build_dataset, verify_dataset
from surefoot.artifacts import Artifact
from surefoot.config.sections.dataset import DatasetSettings
from surefoot.errors import UserError
from surefoot.files.drawn_splits import DRAWN, read_splits
from surefoot.mocap import features
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.dataset.splits import split_clips
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.importing.clips import Clip, Imported
from surefoot.mocap.samples import SPLITS, UNCAPTIONED, MotionData

NAMES = [f"take{number:03}" for number in range(1, 21)]


@pytest.fixture
def source(takes, tmp_path):
    return shutil.copytree(takes, tmp_path / "source")


def write_table(source, header, rows):
    lines = ("\t".join(map(str, row)) + "\n" for row in (header.split(), *rows))
    (source / "captions.tsv").write_text("".join(lines), encoding="utf-8")


def add_row(source, *cells):
    with (source / "captions.tsv").open("a", encoding="utf-8") as file:
        print(*cells, sep="\t", file=file)


def split_of(dataset):
    lists = {split: (dataset / f"{split}.txt").read_text().splitlines() for split in SPLITS}
    return {name: split for split, names in lists.items() for name in names}


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))[1:]


def notices(dataset):
    return "\n".join(Artifact.open(dataset).manifest.notices)


def joints_of(source, name):
    return humanml3d_joints(bvh.read(source / f"{name}.bvh"))


def test_the_users_split_is_kept_and_its_leak_is_counted(source, tmp_path):
    given = dict(zip(NAMES, ["test"] * 2 + ["val"] * 2 + ["train"] * 16, strict=True))
    rows = [(name, f"does thing {name}", 0, 0, split) for name, split in given.items()]
    rows[4:6] = [
        ("take005", "sets off", 0, 1.05, "train"),
        ("take005", "goes on", 1.05, 2.1, "test"),
        ("take006", "sets off", 0, 1.5, "train"),
        ("take006", "sets off", 0.5, 2, "Testing"),
    ]
    shutil.copy(source / "take007.bvh", source / "again.bvh")
    write_table(source, "id caption start end split", [*rows, ("again", "turns", 0, 0, "dev")])
    made = build_dataset(tmp_path, [source])
    del given["take005"], given["take006"]
    given |= {f"take00{n}_p{p}": ("train", "test")[p - 1] for n in (5, 6) for p in (1, 2)}
    given["again"] = "val"
    assert split_of(made) == given | {f"M{name}": split for name, split in given.items()}
    assert table(made / "leaks.tsv") == [
        ["again", "val", "copy", "take007"],
        ["take005_p2", "test", "take", "take005_p1"],
        ["take006_p2", "test", "take", "take006_p1"],
        ["take006_p2", "test", "frames", "take006_p1"],
    ]
    assert "2 of 4 test and 0 of 3 val clips share a take" in notices(made)
    assert "1 of 4 test and 0 of 3 val clips share frames" in notices(made)
    assert Artifact.open(made).manifest.figures["test_caption"] == 1

    named = {"path": str(source), "captions": str(source / "captions.tsv"), "split_column": "none"}
    own = build_dataset(tmp_path, [named])
    assert not (own / "leaks.tsv").exists()
    assert 'passed over "split"' in notices(own)


def test_a_missing_split_is_drawn_from_training_takes_and_the_given_test_stays(source, tmp_path):
    splits = ["test"] * 3 + ["train"] * 15 + [""] * 2
    write_table(source, "id caption split", zip(NAMES, ["moves"] * 20, splits, strict=True))
    made = build_dataset(tmp_path, [source], mirror=False)
    assert (made / "test.txt").read_text().split() == NAMES[:3]
    assert len((made / "val.txt").read_text().split()) >= 2
    assert len(split_of(made)) == 20
    assert "Your split has no val" in notices(made)


def drawn(count, record, seed=0):
    takes = [Imported(f"t{n}", 0, [Clip(f"t{n}", ["walks"], 40)]) for n in range(count)]
    splits = split_clips(takes, (), DatasetSettings(seed=seed), record, pytest.fail)
    return {name: split for split, names in splits.items() for name in names}


@pytest.mark.parametrize("seed", range(5))
def test_adding_takes_moves_no_earlier_take_however_few_there_were(seed):
    record, before = {}, {}
    for count in range(6, 80):
        now = drawn(count, record, seed)
        assert before.items() <= now.items()
        assert min(list(now.values()).count(split) for split in SPLITS) >= 2
        before = now


def test_with_enough_takes_a_new_study_draws_the_same_and_near_the_shares():
    few, many = drawn(200, {}), drawn(2000, {})
    assert few.items() <= many.items()
    shares = [list(many.values()).count(split) / 2000 for split in SPLITS]
    assert shares == pytest.approx([0.8, 0.05, 0.15], abs=0.02)


def test_a_split_is_a_function_of_the_config_and_the_files_unless_a_draw_is_kept(source, tmp_path):
    rows = table(source / "captions.tsv")
    write_table(source, "id caption", rows[:6])
    small = build_dataset(tmp_path, [source])
    write_table(source, "id caption", rows)
    grown, fresh = (build_dataset(tmp_path / name, [source]) for name in ("", "fresh"))
    assert Artifact.open(grown).digest == Artifact.open(fresh).digest
    assert not split_of(small).items() <= split_of(grown).items()

    kept = build_dataset(tmp_path, [source], splits=str(small / DRAWN))
    assert split_of(small).items() < split_of(kept).items()
    assert "6 of the 20 takes have their split from motion.dataset.splits" in notices(kept)
    again = build_dataset(tmp_path / "fresh", [source], splits=str(kept))
    assert Artifact.open(again).digest == Artifact.open(kept).digest


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("take001,test", "is not JSON"),
        ('{"take001": "test"}', "has no `takes`"),
        ('{"takes": {"take001": "exam"}}', "'take001' has 'exam', which is not a split"),
        ('{"takes": {"walk": "test"}}', "has none of this study's takes"),
        ('{"format_version": 2, "takes": {}}', "is of a later surefoot"),
    ],
)
def test_a_file_of_splits_that_cannot_be_kept_is_refused(source, tmp_path, text, words):
    (tmp_path / "splits.json").write_text(text)
    with pytest.raises(UserError, match=f"motion.dataset.splits: .*{words}"):
        build_dataset(tmp_path, [source], splits=str(tmp_path / "splits.json"))


def test_a_file_of_splits_may_be_edited_by_hand(tmp_path):
    (tmp_path / DRAWN).write_text('{"takes": {"a": "Test", "b": " dev"}}', encoding="utf-8-sig")
    assert read_splits(tmp_path / DRAWN) == {"a": "test", "b": "val"}


def exported_again(source, name, kind):
    original = (source / f"{name}.bvh").read_bytes()
    values = bvh.parse(original.decode()).values
    if kind == "rate":  # It also starts between two of the original's frames.
        times = np.arange(0.4, len(values) - 1, 20 / 30)
        values = np.column_stack([np.interp(times, range(len(values)), v) for v in values.T])
        original = original.replace(b"Frame Time: 0.05", b"Frame Time: 0.033333")
    values = {"precision": values.round(1), "trim": values[9:-7]}.get(kind, values)
    if kind == "mirror":
        np.save(source / f"{kind}_{name}.npy", features.mirror(joints_of(source, name)))
    else:
        (source / f"{kind}_{name}.bvh").write_bytes(bvh.with_motion(original, values))
    return f"{kind}_{name}"


@pytest.mark.parametrize("kind", ["rate", "precision", "trim", "mirror"])
def test_a_second_export_shares_its_takes_split_and_similar_takes_need_not(source, tmp_path, kind):
    for name in NAMES:
        add_row(source, exported_again(source, name, kind), "moves")
    splits = split_of(build_dataset(tmp_path, [source], val_share=0.3, test_share=0.3))
    assert [splits[f"{kind}_{name}"] for name in NAMES] == [splits[name] for name in NAMES]
    assert any(splits[a] != splits[b] for a, b in zip(NAMES[::2], NAMES[1::2], strict=True))


def test_a_long_takes_story_trains_only_the_vae_and_its_style_labels_each_piece(source, tmp_path):
    for name, original in (("story", "take011"), ("style", "take013")):
        joints = joints_of(source, original)
        np.save(source / f"{name}.npy", np.concatenate([joints, joints[::-1]] * 6)[:451])
        (source / f"{original}.bvh").unlink()
    add_row(source, "story", "walks in, sits, then lies down")
    add_row(source, "style", "elderly")
    made = build_dataset(tmp_path, [source])
    data = MotionData(Artifact.open(verify_dataset(tmp_path / "samples", made)))
    captioned = [sample for split in SPLITS for sample in data.splits[split]]
    assert sum(sample.annotations[0].caption == "elderly" for sample in captioned) == 6
    assert "story" not in {data.take_of(sample) for sample in captioned}
    assert [data.take_of(sample) for sample in data.splits[UNCAPTIONED]] == ["story"] * 6
    assert len(data.training_motions) == len(data.splits["train"]) + 6
    assert [row[2:] for row in table(made / "untimed.tsv")] == [
        ["0.0", "7.5", "story_p1"],
        ["7.5", "15.0", "story_p2"],
        ["15.0", "22.5", "story_p3"],
    ]
    assert "a `start` and an `end`" in notices(made)


def test_a_clip_is_mirrored_with_those_of_its_captions_that_can_be(source, tmp_path):
    rows = [(name, "waves the left hand") for name in NAMES[1:]]
    rows += [(name, "hebt den linken Arm") for name in NAMES[:2]]
    write_table(source, "id caption", rows)
    made = build_dataset(tmp_path, [source])
    assert {"Mtake001", "Mtake002"} & set(split_of(made)) == {"Mtake002"}
    (line,) = (made / "texts/Mtake002.txt").read_text().splitlines()
    assert line.startswith("waves the right hand#")
    assert "1 clip(s) have no mirror, as 2 caption(s) are not English" in notices(made)


def test_frame_numbers_count_at_the_files_own_rate(source, tmp_path):
    name = exported_again(source, "take001", "rate")
    rows = [*table(source / "captions.tsv"), (name, "sets off", 15, 60)]
    write_table(source, "id caption start_frame end_frame", rows)
    assert len(np.load(build_dataset(tmp_path, [source]) / f"new_joints/{name}_p1.npy")) == 30


def test_odd_file_names_become_ids_and_reasons(source, tmp_path):
    names = {b"a{1}": "a{1}", b"<x>": "<x>", b"b\xfcckt": "bückt", b"caf\xe9": "café"}
    for original, (name, written) in zip(NAMES, names.items(), strict=False):
        (source / f"{original}.bvh").rename(source / os.fsdecode(name + b".bvh"))
        add_row(source, written, "moves")
    (source / os.fsdecode(b"caf\xe9.bvh")).write_text("damaged")
    made = build_dataset(tmp_path, [source])
    assert {"a{1}", "<x>", "bückt"} <= set(split_of(made))
    assert "not BVH" in dict(table(made / "rejected.tsv"))["café"]
