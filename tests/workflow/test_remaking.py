"""A result that is made again is really computed, and what rests on it follows."""

import shutil
import signal

from harness import jobs_in
from made_up_tasks import classes, write_rows
from small_study import MODEL, configure, model_of
from surefoot.artifacts import Artifact
from surefoot.disk import checksum

ROUNDS_OTHERWISE = {"ATEN_CPU_CAPABILITY": "default"}
FINETUNE = {"table": "table.csv", "max_len": 16, "repeats": 2, "rate_factors": [[1, 1]]}


def statuses(study):
    return {step["name"]: step for step in study.status()["steps"]}


def assert_all_shows_the_public_model(study):
    model = Artifact.open(study.results / "xlnet/model")
    exported = checksum(study.results / "xlnet/huggingface/model.safetensors")
    assert exported == model.manifest.checksums["model.safetensors"]
    assert study.read("xlnet/metrics.json")["val_loss"] == model.facts["metrics"]["val_loss"]
    assert model.digest[:12] in (study.results / "report.html").read_text()
    assert {(s["status"], s["message"]) for s in statuses(study).values()} == {("done", "")}


def test_a_model_that_was_deleted_and_comes_out_differently_is_exported_and_reported_anew(study):
    first = model_of(study)
    for name in ("store/pretrain", "xlnet/model"):
        shutil.rmtree(study.results / name)
    study.run(MODEL, **ROUNDS_OTHERWISE)
    assert model_of(study) != first
    export = statuses(study)["export"]
    assert export["status"] == "out of date"
    assert export["changes"] == ["it rests on an earlier result of pretrain"]
    screen = study.run()
    assert "export is made again, as it rests on an earlier result of pretrain." in screen
    assert jobs_in(screen) == {"export", "fill_in", "report"}
    assert_all_shows_the_public_model(study)


def test_forcing_trains_from_step_1_and_what_rests_on_an_identical_model_stays(study):
    first = model_of(study)
    assert study.planned("--forcerun", "pretrain") == {"export", "fill_in", "write_report"}
    screen = study.run("--forcerun", "pretrain")
    assert jobs_in(screen) == {"pretrain"}
    assert "export: still holds" in screen
    assert "Made again, and identical: pretrain." in screen
    log = (study.results / "logs/pretrain.log").read_text()
    assert ("step 20:" in log, "resuming" in log + screen) == (True, False)
    assert (model_of(study), study.status()["kept"]) == (first, [])
    assert "Nothing to be done" in study.run()
    assert "goes on after training step 80" in configure(study, train__steps=200).run("--dry-run")


def test_forcing_everything_names_what_differs_and_keeps_the_earlier_results(study):
    first = Artifact.open(study.results / "xlnet/model")
    screen = study.run("--forceall", **ROUNDS_OTHERWISE)
    identical, different = (
        set(screen.partition(f"Made again, and {word}: ")[2].partition(".\n")[0].split(", "))
        for word in ("identical", "different")
    )
    assert {"corpus", "tokenizer", "write_records_0_of_1", "records"} < identical
    assert {"pretrain", "export"} <= different
    assert_all_shows_the_public_model(study)
    assert not list(study.results.glob("xlnet/**/*.bak*"))

    (kept,) = study.status()["kept"]
    assert Artifact.open(study.folder / kept["folder"]).digest == first.digest
    assert f"{kept['folder']}  (replaced)" in study.surefoot("clean", "--yes")
    assert not list(study.results.glob("store/replaced/*"))
    assert "Nothing to be done" in study.run()


def test_a_public_file_or_a_target_can_be_forced(study):
    assert study.planned("--force", MODEL) == {"pretrain"}
    assert study.planned("--force", "tokenizer") == {"make_tokenizer"}


def test_the_old_model_stays_while_a_forced_training_is_unfinished(study):
    first, before = model_of(study), study.checkpoints()
    log = study.results / "logs/pretrain.log"
    log.resolve().unlink()
    has_begun = lambda: log.exists() and "step 20:" in log.read_text()  # noqa: E731
    with study.stopped(signal.SIGKILL, has_begun, "--forcerun", "pretrain"):
        assert statuses(study)["pretrain"]["status"] == "running"
    assert (model_of(study), before & study.checkpoints()) == (first, set())
    assert "Nothing to be done" in study.run()
    study.surefoot("clean", "--yes")
    assert "goes on after training step 80" in configure(study, train__steps=200).run("--dry-run")


def test_a_paused_fine_tuning_does_not_resume_from_weights_that_were_replaced(study):
    write_rows(study.folder / "table.csv", classes(60))
    configure(study, finetune=FINETUNE | {"steps": 10**6, "save_steps": 20})
    log = study.results / "logs/finetune_pretrained_0.log"
    pattern = "store/finetune/.*.resume/finetune_pretrained_0-*/step-*"
    # The baselines would never end, and keep their cores.
    arguments = "xlnet", "--cores=4"
    with study.stopped(signal.SIGKILL, lambda: any(study.results.glob(pattern)), *arguments):
        paused = {path.parent for path in study.results.glob(pattern)}
    assert (
        "it will resume after training step" in statuses(study)["finetune_pretrained_0"]["message"]
    )
    study.run("--force", MODEL, **ROUNDS_OTHERWISE)
    assert statuses(study)["finetune_pretrained_0"]["step"] is None
    assert f"{min(paused).relative_to(study.folder)}  (checkpoints)" in study.surefoot("clean")

    def has_saved_anew():
        return {path.parent for path in study.results.glob(pattern)} - paused

    with study.stopped(signal.SIGKILL, has_saved_anew, *arguments):
        assert "resuming" not in log.read_text()
    assert "finetune_pretrained_0: resuming" not in study.screen


def test_status_and_the_report_name_the_results_of_another_image(study):
    image = study.read("xlnet/model/manifest.json")["image"]
    assert (
        "another image"
        not in study.surefoot("status") + (study.results / "report.html").read_text()
    )
    (config := study.folder / "study.yaml").write_text(f"{config.read_text()}containers: false\n")
    assert statuses(study)["pretrain"]["other_image"] == image
    assert f"made in another image than today's ({image})" in study.surefoot("status")
    assert jobs_in(study.run()) == {"report"}
    assert (
        f"another image than today's ({image}): pretrain"
        in (study.results / "report.html").read_text()
    )
