"""Studies that release 0.1.0 wrote open whole, and nothing in them trains again."""

import json
import os
import re
import tarfile
from pathlib import Path

import pytest
import yaml

from harness import Study, contents, jobs_in
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged, nested
from surefoot.disk import digest_of
from surefoot.files.drawn_splits import splits_of, write_splits

READ_AGAIN = "corpus|encode|write_records|records|read_labels|import_mocap|dataset"
CHEAP = {"export", "find_seen_rows", "fit_linear", "judge", "report"}
"""The steps that run again: they are new, or now keep their files within their artifacts."""
SCORING = {"rehearse_motion", "evaluate"}
"""The release's motion scores counted test clips that training had seen."""


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "3261606.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    # The changelog names these keys for those who want their models to stay.
    for name in ("finished", "variants", "unfinished"):
        change(Study(tmp_path / name), "xlnet.recipe", "original")
    change(Study(tmp_path / "finished"), "motion.recipe", "original")
    change(Study(tmp_path / "finished"), "xlnet.finetune.rate_factors", [[1, 1]])
    drawn = splits_of(Artifact.open(tmp_path / "finished/results/motion/dataset"))
    write_splits(tmp_path / "finished/splits.json", drawn)
    change(Study(tmp_path / "finished"), "motion.dataset.splits", "splits.json")
    return lambda name: Study(tmp_path / name)


def change(study, key, value):
    config = yaml.safe_load((study.folder / "study.yaml").read_text())
    return study.configure(**merged(config, nested(key, value)))


def files_of(folder):
    return {name: data for name, data in contents(folder).items() if "manifest.json" not in name}


def test_a_finished_study_is_migrated_once_and_keeps_every_byte(released):
    study = released("finished")
    before = [files_of(study.results / b) for b in ("xlnet", "motion")]
    whole = contents(study.results)
    assert study.planned() == CHEAP - {"report"} | SCORING | {"write_report"}
    assert contents(study.results) == whole
    assert {step["status"] for step in study.status()["steps"]} == {"done"}
    study.surefoot("report", "--out", "old.html")
    assert "R-precision@3 is" in (study.folder / "old.html").read_text()

    assert {job for job in jobs_in(study.run()) if not re.match(READ_AGAIN, job)} == CHEAP | SCORING
    assert "Of 2 without mirrors, 0 share a take" in (study.results / "report.html").read_text()
    study.surefoot("clean", "--yes")
    assert not list(study.results.glob("work/*/manifest.json"))
    again = study.run()
    assert ("Nothing to be done" in again, "earlier result" in again) == (True, False)
    for branch, files in zip(("xlnet", "motion"), before, strict=True):
        visible = {name: data for name, data in files.items() if not name.startswith(".")}
        now = files_of(study.results / branch)
        kept = {name.removesuffix(".bak"): now[name] for name in sorted(now)}
        for name in [name for name in visible if name.endswith("tokenizer_config.json")]:
            assert json.loads(visible.pop(name)).items() < json.loads(kept[name]).items()
        assert visible.items() <= kept.items()
    assert {path.parent.name for path in study.results.glob("[xm]*/**/*.bak")} == {
        "finetune",
        "motion",
    }
    study.surefoot("predict", "results/xlnet/finetune/classifier", "table.tsv", "--out=new.csv")
    study.surefoot("generate", "results/motion/model", "--text=walks", "--frames=8", "--out=walks")


def test_a_draw_that_a_fresh_one_would_change_stops_the_study_and_is_handed_over(released):
    study = change(released("finished"), "motion.dataset.splits", None)
    status, screen = study.attempt("motion_dataset")
    (offered,) = study.results.glob("store/splits/*.json")
    assert (status, f"to {offered.relative_to(study.folder)}" in screen) == (1, True), screen
    change(study, "motion.dataset.splits", str(offered)).run("motion_dataset")
    assert study.planned() == CHEAP - {"report"} | SCORING | {"write_report"}


def test_the_fair_verdict_fine_tunes_again_and_trains_nothing_else(released):
    study = change(released("finished"), "xlnet.finetune.rate_factors", [[1, 1], [1, 10]])
    assert study.planned("xlnet") - CHEAP == {"rehearse_xlnet", "choose_rates", "finetune"}


def test_no_result_passes_for_that_of_another_step(released):
    study = released("finished")
    # The demo's dataset lists no files, so only its kind tells it from a step without settings.
    manifest = study.read("motion/dataset/manifest.json")
    manifest["settings"]["files"] = digest_of([])
    (study.results / "motion/dataset/manifest.json").write_text(json.dumps(manifest))
    assert study.planned("xlnet") == CHEAP - {"report"}


def test_large_captures_are_read_again_and_keep_their_split_samples_and_models(released):
    study = released("finished")
    samples = Artifact.open(study.results / "work/samples").digest
    with (study.folder / "mocap/uncaptioned.bvh").open("wb") as file:
        file.truncate(50 * 10**6)
    assert "Running verify_dataset again" in study.run("motion_dataset")
    (again,) = map(Artifact.open, study.results.glob("store/verify_dataset/*/manifest.json"))
    assert again.digest == samples
    assert study.planned() == CHEAP - {"report"} | SCORING | {"write_report"}


def test_variants_keep_their_models_and_get_folders_of_their_own(released):
    study = released("variants")
    models = {run: study.results / "runs" / run / "xlnet/model" for run in ("usual", "slow")}
    before = {run: Artifact.open(folder).digest for run, folder in models.items()}
    assert jobs_in(study.run()) == {
        "compare",
        *(f"{r}.{n}" for r in models for n in ("export", "report")),
    }
    study.surefoot("clean", "--yes")
    assert {run: Artifact.open(folder).digest for run, folder in models.items()} == before
    assert not [path for path in (study.results / "runs").rglob("*") if path.is_symlink()]
    assert "Nothing to be done" in study.run()

    (notes := models["slow"] / "notes.txt").write_text("mine")
    config = yaml.safe_load((study.folder / "study.yaml").read_text())
    study.configure(**config | {"variants": {"usual": {}}}).surefoot("clean", "--yes")
    assert contents(study.results / "runs/slow") == {"xlnet/model/notes.txt": notes.read_bytes()}
    assert Artifact.open(models["usual"]).digest == before["usual"]


def test_an_unfinished_study_resumes_from_the_releases_checkpoint(released):
    study = released("unfinished")
    screen = study.run("results/xlnet/model/manifest.json")
    assert jobs_in(screen) == {"rehearse_xlnet", "pretrain"}
    assert (
        "resuming after training step 100 of 300"
        in (study.results / "logs/pretrain.log").read_text()
    )
    assert [step for step, _ in study.read("xlnet/model/history.json")["validations"]] == [
        100,
        200,
        300,
    ]


def test_a_model_of_other_settings_is_kept_for_when_they_return(released):
    study = change(released("finished"), "xlnet.train.learning_rate", 0.5)
    assert "pretrain" in study.planned()
    study.run("tokenizer")
    assert "pretrain" in {model["name"] for model in study.status()["kept"]}
    assert "pretrain" not in change(study, "xlnet.train.learning_rate", 0.004).planned()


@pytest.mark.parametrize("edit", [str, str.swapcase])
def test_where_dates_prove_nothing_the_corpus_is_read_again_and_its_content_decides(released, edit):
    study = released("variants")
    text = (study.folder / "text").rename(study.folder / "books") / "stories.txt"
    text.write_text(edit(text.read_text()))
    os.utime(text, (0, 0))
    assert "Running corpus again" in change(study, "xlnet.corpus.files", "books").run("tokenizer")
    assert ("pretrain" in study.planned()) == (edit is not str)


def test_results_of_a_config_whose_files_are_gone_are_passed_over_aloud(released):
    study = released("finished")
    table = yaml.safe_load((study.folder / "study.yaml").read_text())["xlnet"]["finetune"]["table"]
    (study.folder / table).unlink()
    screen = study.configure(xlnet={"preset": "demo"}).run("-n")
    assert re.search(rf"are passed over, and stay where they are.*{Path(table).name}", screen)
