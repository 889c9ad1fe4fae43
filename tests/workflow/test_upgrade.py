"""Studies of release 7a8df68 open whole. What was sound stays, and what was wrong is named."""

import json
import re
import shutil
import tarfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import yaml

from harness import Study, contents, jobs_in
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged, nested
from surefoot.disk import checksum
from surefoot.files.drawn_splits import DRAWN
from surefoot.workflow.plan import Plan

VAE = "results/motion/vae/manifest.json"


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "7a8df68.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return lambda name: Study(tmp_path / name)


def change(study, key, value):
    config = yaml.safe_load((study.folder / "study.yaml").read_text())
    return study.configure(**merged(config, nested(key, value)))


def models(study):
    found = (*study.results.glob("motion/*/manifest.json"), study.results / "xlnet/model")
    made = [Artifact.open(path) for path in found if path.exists()]
    return {each.folder.name + each.manifest.kind: each.manifest.checksums for each in made}


def means(study):
    rows = study.read("xlnet/finetune/metrics.json")["rows"]
    return {(row, m): round(s["mean"], 12) for row in rows for m, s in rows[row].items()}


def test_a_sound_study_retrains_nothing_and_can_train_on(released):
    study = released("finished")
    before, whole = models(study), contents(study.results)
    assert "is sound" in study.surefoot("verify", "results")
    scores = means(study)
    plan = study.run("--dry-run", "--printshellcmds")
    assert ("will start again" in plan, "rule pretrain:" in plan) == (False, False)
    assert "A run first reads your files again (corpus, read_labels)" in plan
    assert contents(study.results) == whole
    study.surefoot("clean", "--yes")

    screen = study.run()
    cheap = r"corpus|read_labels|import_mocap|encode|write_records|dataset|export|judge|report"
    cheap += "|find_seen_rows|rehearse|evaluate"
    assert {job for job in jobs_in(screen) if not re.match(cheap, job)} == set()
    assert (models(study), means(study)) == (before, scores)
    assert not list(study.results.glob("[xm]*/**/*.bak*"))
    assert {p.stat().st_nlink for p in study.results.glob("motion/dataset/texts/*")} == {1}
    status = study.status()
    assert ({step["status"] for step in status["steps"]}, status["kept"]) == ({"done"}, [])
    study.surefoot("clean", "--yes")
    assert "Nothing to be done" in study.run()
    study.surefoot("pack", "results", "--out", "study.zip")
    assert "is sound" in study.surefoot("verify", "study.zip")
    change(study, "xlnet.train.steps", 20).run("results/xlnet/model/manifest.json")
    assert (
        "resuming after training step 2 of 20" in (study.results / "logs/pretrain.log").read_text()
    )


@pytest.mark.parametrize(("error", "is_kept"), [(1e-6, True), (0.01, False)])
def test_the_releases_dataset_is_kept_if_it_differs_by_rounding_alone(released, error, is_kept):
    study, name = released("finished"), "new_joint_vecs/take004.npy"
    # Another processor rounds otherwise, and a toe in the wrong place moves the features further.
    theirs = np.load(study.results / "motion/dataset" / name) + np.float32(error)
    for stored in study.results.glob("store/build_dataset/[!.]*"):
        (stored / name).unlink()
        np.save(stored / name, theirs)
        manifest = study.read(f"{stored}/manifest.json")
        manifest["checksums"][name] = checksum(stored / name)
        (stored / "manifest.json").write_text(json.dumps(manifest))
    screen = study.run("motion_dataset")
    assert re.search("import_mocap.* is made again, as the earlier surefoot .* misread", screen)
    assert np.array_equal(np.load(study.results / "motion/dataset" / name), theirs) == is_kept


@pytest.mark.parametrize("share", [0, 0.01])
def test_a_fine_tuning_at_the_earlier_default_length_is_kept_unless_it_cut_a_text(released, share):
    study = released("finished")
    config = yaml.safe_load((study.folder / "study.yaml").read_text())
    del config["xlnet"]["finetune"]["max_len"]
    with chdir(study.folder):
        plan = Plan(config)
        tuned = {
            node: then
            for node, then in plan.upgrade.rekeying.as_released(plan.graphs[0]).items()
            if node.rule in ("finetune", "choose_rates")
        }
        # The release's runs, as they would lie had its config not set the key.
        stored = next(study.results.glob("store/*/*/probabilities.json")).parent
        for then in tuned.values():
            assert then.flat_settings["xlnet.finetune.max_len"] == 128
            manifest = study.read(f"{stored}/manifest.json")
            manifest["facts"]["truncated_share"] = share
            folder = shutil.copytree(stored, study.results / "store" / then.address)
            (folder / "manifest.json").write_text(json.dumps(manifest))
        plan.upgrade.rekeying.foresee(plan.graphs)
    assert {node.key in plan.store.elsewhere for node in tuned} == {not share}
    assert any(
        "cut its texts at 128" in each for each in plan.upgrade.rekeying.doubts.values()
    ) == bool(share)


def test_a_study_that_stated_the_earlier_default_precision_retrains_nothing(released):
    study = change(released("finished"), "xlnet.train.precision", "fp32")
    assert {"pretrain", "finetune", "choose_rates"}.isdisjoint(study.planned())


def test_an_unfinished_baseline_resumes_under_its_new_key(released):
    study = released("unfinished")
    (saved,) = study.results.glob("store/finetune/.*.resume/finetune_baseline_*")
    name = saved.name.partition("-")[0]
    assert "pretrain" not in jobs_in(study.run("xlnet"))
    assert (
        "resuming after training step 100 of 300"
        in (study.results / f"logs/{name}.log").read_text()
    )


def test_an_inherited_draw_stops_the_study_once_and_can_be_kept_or_let_go(released, tmp_path):
    study = released("inherited")
    before, drawn = models(study), study.read(f"motion/dataset/{DRAWN}")
    status, screen = study.attempt(VAE)
    assert (status, models(study)) == (1, before), screen
    assert "To let them go, run the same command again" in screen
    other = Study(shutil.copytree(study.folder, tmp_path / "other", symlinks=True))

    key, path = re.search(
        r"To keep the split and the models, set (\S+) to (\S+)\.\n", screen
    ).groups()
    assert "vae" not in jobs_in(change(study, key, path).run(VAE))
    assert (models(study), study.read(f"motion/dataset/{DRAWN}")) == (before, drawn)

    assert "vae" in jobs_in(other.run(VAE))
    shutil.rmtree(study.results)
    change(study, key, None).run("motion_dataset")
    assert other.read(f"motion/dataset/{DRAWN}") == study.read(f"motion/dataset/{DRAWN}") != drawn


def test_a_model_that_trained_on_its_held_out_file_is_named_and_trained_again(released):
    study = released("leaky")
    assert "leaks" in " ".join(
        Artifact.open(*study.results.glob("store/corpus/[!.]*")).manifest.notices
    )
    screen = study.run("xlnet")
    assert re.search("corpus is made again, as the earlier surefoot .* held-out copies", screen)
    assert re.search("Made again, and different: .*pretrain", screen)
    assert "leaks" not in screen


def test_an_export_of_weights_that_were_trained_again_is_named_and_made_again(released):
    study = released("stale")
    model, export = (
        study.results / f"xlnet/{n}/model.safetensors" for n in ("model", "huggingface")
    )
    weights = checksum(model)
    assert checksum(export) != weights
    screen = study.run()
    assert "fill_in is made again, as it rests on an earlier result of pretrain." in screen
    reading = {"corpus", "write_records_0_of_1", "rehearse_xlnet"}
    assert jobs_in(screen) == reading | {"export", "fill_in", "report"}
    assert checksum(export) == checksum(model) == weights


@pytest.mark.parametrize("first_is_upgraded", [False, True])
def test_a_study_that_brings_anothers_records_retrains_nothing(released, first_is_upgraded):
    study = released("brought")
    manifest = study.folder / "first/results/xlnet/records/manifest.json"
    before = manifest.read_bytes()
    if first_is_upgraded:
        Study(study.folder / "first").run("records", "--forcerun", "gather_records")
    assert (manifest.read_bytes() != before) == first_is_upgraded
    assert jobs_in(study.run()) == {"export", "report"}
    manifest.write_text(manifest.read_text().replace('"revision": "', '"revision": "later '))
    assert "Nothing to be done" in study.run()
