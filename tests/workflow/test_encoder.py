"""A study of a hub encoder, by the user's own route: run, report, predict, pack and reproduce."""

import json
import shutil
import zipfile

import pytest

from harness import Study, jobs_in, surefoot
from made_up_encoders import write_encoder
from made_up_tasks import classes, corpus, write_rows, write_table

ENCODER = {
    "model": {"hub": "lab/tiny"},
    "corpus": {"files": ["text.txt"], "held_out_files": {"other": "other.txt"}},
    "train": {"steps": 20, "seq_len": 24, "batch_size": 4, "learning_rate": 3e-3},
    "finetune": [
        {"name": "years", "task": "regression", "table": "regression.csv", "steps": 4, "repeats": 2}
    ],
    "minimal_pairs": {"table": "pairs.csv"},
}


@pytest.fixture
def study(hub, tmp_path):
    hub.models["lab/tiny"] = write_encoder(tmp_path / "tiny", "roberta")
    (folder := tmp_path / "study").mkdir()
    (folder / "text.txt").write_text(corpus())
    (folder / "other.txt").write_text("Zebras quiz my jumpy vixen, by far.\n" * 9)
    write_table("regression", folder)
    pairs = [(f"<b>{label}", text, text[::-1]) for text, label in classes(12)]
    write_rows(folder / "pairs.csv", pairs, ("group", "good", "bad"))
    return Study(folder).configure(encoder=ENCODER, resources={"encoder": {"threads": 1}})


def test_another_kind_of_model_is_refused_before_any_weight_is_fetched(study, hub, tmp_path):
    (hub.models["lab/tiny"] / "config.json").write_text('{"model_type": "llama"}')
    status, screen = study.attempt()
    assert status
    assert (
        "encoder.model.hub: 'lab/tiny' cannot be used. By its config.json, its kind is 'llama'"
        in screen
    )
    assert not list(tmp_path.glob("hub/**/*.safetensors"))


def test_a_study_runs_is_reported_and_reproduces_from_its_pack(study, tmp_path):
    screen = study.run()
    assert {"rehearse_encoder", "pretrain_encoder", "finetune_encoder_years_baseline_1"} <= jobs_in(
        screen
    )
    metrics = study.read("encoder/metrics.json")
    assert f"The encoder's held-out loss is {metrics['val_loss']:.3f} nats, the starting" in screen
    assert study.read("encoder/minimal_pairs/metrics.json")["rows"].keys() == {
        "pretrained",
        "start",
        "unigram",
    }
    assert "years.pearson" in study.read("encoder/finetune/metrics.json")["gain"]
    page = (study.results / "report.html").read_text()
    assert ("from the released model" in page, "<th>&lt;b&gt;" in page) == (True, True)
    assert study.planned() == set()
    study.surefoot(
        "predict", "results/encoder/finetune/years/classifier", "regression.csv", "--out=new.csv"
    )
    assert "predicted" in (study.folder / "new.csv").read_text()

    study.surefoot("pack", "results", "--out=../study.zip")
    with zipfile.ZipFile(tmp_path / "study.zip") as pack:
        texts = [pack.read(name) for name in pack.namelist() if not name.startswith("code/")]
    for secret in (corpus().splitlines()[0], classes(1)[0][0], "Zebras", str(tmp_path)):
        assert not any(secret.encode() in each for each in texts), secret
    shutil.move(study.folder, tmp_path / "data")
    done = surefoot("reproduce", "study.zip", "--out=again", "--data=data", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = json.loads((tmp_path / "again/reproduction.json").read_text())["rows"]
    assert {row["status"] for row in rows} == {"identical"}


def test_variants_of_a_released_model_as_it_is_are_compared(study, hub):
    hub.is_mirror = True
    encoder = {name: ENCODER[name] for name in ("model", "minimal_pairs")}
    study.configure(
        encoder=encoder, variants={"all": {}, "few": {"encoder.minimal_pairs.sample": 2}}
    )
    study.run()
    table = study.read("comparison.json")
    assert "encoder's minimal pairs.accuracy" in table["rows"]["few"]
    assert table["warnings"][0].startswith("Minimal pairs do not compare")
    assert (study.results / "runs/few/encoder/model/model.safetensors").exists()
