"""Test clips that some training has seen do not count, and each model is scored once."""

import shutil

import numpy as np
import pytest

from harness import TINY_MOTION, Steps
from surefoot.artifacts import MANIFEST, Artifact
from surefoot.config.dotted import merged
from surefoot.demo.mocap import write_takes
from surefoot.disk import FINGERPRINTS, read_json
from surefoot.disk.fingerprints import Fingerprints
from surefoot.errors import UserError
from surefoot.mocap.samples import MotionData
from surefoot.mocap.seen import clean, fingerprints_of, matching
from surefoot.motion_lm.scoring import evaluation
from surefoot.wording.verdict import verdict

pytestmark = pytest.mark.lengthy

NO_STEPS = {"stages": {name: {"steps": 0} for name in TINY_MOTION["stages"]}}
BRIEFLY = {"scoring": {"replications": 2, "multimodality": "none"}}


def listed(dataset, split):
    return (dataset / f"{split}.txt").read_text().split()


def with_copies(dataset, folder, ids, *splits):
    """A dataset as users bring it, in whose `splits` these clips stand again, less their starts."""
    shutil.copytree(dataset, folder, ignore=shutil.ignore_patterns(MANIFEST))
    for split, name in ((split, name) for split in splits for name in ids):
        copy = f"{split}_copy_of_{name}"
        np.save(
            folder / f"new_joint_vecs/{copy}.npy",
            np.load(folder / f"new_joint_vecs/{name}.npy")[3:],
        )
        shutil.copyfile(folder / f"texts/{name}.txt", folder / f"texts/{copy}.txt")
        with (folder / f"{split}.txt").open("a") as file:
            print(copy, file=file)
    return folder


def scored(folder, motion):
    steps = Steps(folder, {"motion": merged(BRIEFLY, motion)})
    return steps, Artifact.open(steps.make("evaluate")).facts


@pytest.fixture(scope="module")
def first(tmp_path_factory, dataset):
    """A study on a dataset that has no leak."""
    folder = tmp_path_factory.mktemp("first")
    motion = (
        TINY_MOTION
        | BRIEFLY
        | {"dataset": {"path": str(with_copies(dataset, folder / "data", []))}}
    )
    return folder, *scored(folder, motion)


def bringing(steps, dataset, model=None):
    paths = {
        "dataset": dataset,
        "model": model or steps.make("stage3"),
        "evaluator": steps.make("evaluator"),
    }
    return {"preset": "demo", **NO_STEPS} | {
        key: {"path": str(path)} for key, path in paths.items()
    }


@pytest.fixture(scope="module")
def again(first):
    """That study's model, brought to the same dataset and not trained on."""
    folder, steps, _ = first
    return scored(folder, bringing(steps, folder / "data"))[1]


def test_a_brought_model_that_is_not_trained_on_has_one_row(again):
    assert list(again["rows"])[4:] == ["vae", "stage3"]
    assert again["protocol"]["same_weights"]["stage3"][0] == "brought"
    assert "not lemmatised" in again["protocol"]["caption_references"]
    assert "whole_test_split" not in again
    assert "unknown" not in next(verdict({"evaluate": again}))


def test_test_clips_with_training_frames_move_only_the_whole_splits_scores(
    first, again, dataset, tmp_path, monkeypatch
):
    leaky = with_copies(dataset, tmp_path / "data", listed(dataset, "train")[:4], "test")
    found = scored(tmp_path, bringing(first[1], leaky))[1]
    assert found["rows"] == again["rows"]
    assert found["whole_test_split"]["real"] != again["rows"]["real"]
    assert "leaves out 4 test samples that share frames" in next(verdict({"evaluate": found}))

    monkeypatch.setattr(evaluation, "departures", lambda *_: [])
    official = scored(tmp_path / "official", bringing(first[1], leaky))[1]
    assert official["rows"]["real"] == found["whole_test_split"]["real"]
    assert "As the published protocol has it, that counts 4" in next(
        verdict({"evaluate": official})
    )


def test_takes_that_a_brought_model_trained_on_stay_out_of_validation_and_test(
    first, again, dataset, tmp_path
):
    moved = [name for name in listed(dataset, "train") if name[0] != "M"][:3]
    other = with_copies(dataset, tmp_path / "data", moved, "val", "test")
    kept = [name for name in listed(dataset, "train") if name.removeprefix("M") not in moved]
    (other / "train.txt").write_text("\n".join(kept))
    steps, found = scored(tmp_path, bringing(first[1], other))
    assert (found["protocol"]["seen_by_brought"], found["protocol"]["samples"]) == (
        3,
        again["protocol"]["samples"],
    )
    assert found["rows"]["stage3"]["fid"] == again["rows"]["stage3"]["fid"]
    stage = Artifact.open(steps.make("stage3"))
    assert "Validation leaves out 3 samples" in " ".join(stage.manifest.notices)
    assert Fingerprints.read(stage.folder).is_whole


def test_what_a_model_without_fingerprints_saw_is_called_unknown(first, tmp_path):
    folder, steps, _ = first
    model = Artifact.open(shutil.copytree(steps.make("stage3"), tmp_path / "model"))
    (model.folder / FINGERPRINTS).unlink()
    del model.manifest.checksums[FINGERPRINTS]
    (model.folder / MANIFEST).write_text(model.manifest.model_dump_json())
    found = scored(tmp_path, bringing(steps, folder / "data", model.folder))[1]
    assert "the brought model saw the test takes is unknown" in next(verdict({"evaluate": found}))


def test_a_built_dataset_leaves_out_the_clips_that_it_lists_with_their_mirrors(tmp_path):
    (takes := tmp_path / "takes").mkdir()
    write_takes(takes, takes_of_each=1)
    header, *rows = (takes / "captions.tsv").read_text().splitlines()
    names = list(dict.fromkeys(row.split("\t")[0] for row in rows))
    split_of = dict(zip(names, ["test", "val", "train", "train"] * len(names), strict=False))
    lines = [f"{row}\t{split_of[row.split(chr(9))[0]]}\t\t" for row in rows]
    lines.append(f"{names[2]}\ta part of it\ttest\t0.2\t1.8")
    (takes / "captions.tsv").write_text("\n".join([f"{header}\tsplit\tstart\tend", *lines]))
    source = {"path": str(takes), "captions": str(takes / "captions.tsv")}
    _, found = scored(tmp_path, TINY_MOTION | BRIEFLY | NO_STEPS | {"dataset": {"sources": source}})
    assert found["protocol"]["share_frames_with_training"] == 2
    assert "whole_test_split" in found


def test_a_split_that_training_has_all_seen_is_refused(samples):
    data = MotionData(Artifact.open(samples))
    assert not matching(data, "test", fingerprints_of(data))
    seen = matching(data, "test", fingerprints_of(data, data.all["test"]))
    with pytest.raises(UserError, match="The other 0 are too few to score"):
        clean(data, "test", seen)


def test_the_step_that_validation_chose_is_named(first, tmp_path):
    folder, _, _ = first
    stage = {"steps": 12, "save_steps": 1, "learning_rate": 0.05}
    motion = merged(
        TINY_MOTION | BRIEFLY,
        {"dataset": {"path": str(folder / "data")}, "stages": {"stage3": stage}},
    )
    steps, found = scored(folder, motion)
    validations = read_json(steps.make("stage3") / "history.json")["validations"]
    best = min(validations, key=lambda each: each[1]["distance"])[0]
    assert Artifact.open(steps.make("stage3")).manifest.figures == {
        "steps": 12,
        "chosen_step": best,
    }
    assert f"Validation chose training step {best} of 12 in stage3." in next(
        verdict({"evaluate": found})
    )
