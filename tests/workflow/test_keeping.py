"""Whatever is done to a finished study, nothing is lost, redone or stale."""

import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request

from harness import PATIENCE, Study, contents, jobs_in
from small_study import MODEL, configure, model_of, stored
from surefoot import ROOT, __version__
from surefoot.artifacts import Artifact


def test_a_report_into_the_results_folder_deletes_nothing(study):
    before = contents(study.results).keys()
    study.surefoot("report", "results", "--out", "results/")
    assert contents(study.results).keys() == before


def test_ctrl_c_after_a_change_keeps_the_model_and_undoing_the_change_redoes_nothing(study):
    first, before = model_of(study), study.checkpoints()
    configure(study, train__learning_rate=0.001, train__steps=10**6)
    with study.stopped(signal.SIGINT, lambda: study.checkpoints() - before):
        steps = {step["name"]: step for step in study.status()["steps"]}
        assert [steps[name]["status"] for name in ("records", "pretrain", "export")] == [
            "done", "running", "queued",
        ]  # fmt: skip
        configure(study, train__learning_rate=0.002)
        running = study.checkpoints() - before
        study.surefoot("clean", "--yes")
        assert running <= study.checkpoints()
    assert (
        "pretrain will start again from training step 1, as xlnet.train.steps was 100"
        in study.screen
    )
    assert model_of(study) == first
    assert jobs_in(configure(study).run()) <= {"fill_in", "report"}  # `clean` took the former.
    assert model_of(study) == first
    assert study.checkpoints() - before


def test_a_refused_setting_is_named_by_status_and_undoing_it_redoes_nothing(study):
    before = contents(study.results / "xlnet")
    assert configure(study, tokenizer__vocab_size=50_000).attempt()[0] == 1
    steps = {step["name"]: step for step in study.status()["steps"]}
    assert (steps["tokenizer"]["status"], steps["pretrain"]["status"]) == ("failed", "out of date")
    assert "vocab_size" in steps["tokenizer"]["message"]
    assert steps["pretrain"]["changes"] == ["xlnet.tokenizer.vocab_size was 120, and is 50000"]
    assert "Nothing to be done" in configure(study).run()
    study.surefoot("clean", "--yes")
    assert all(link.exists() for link in study.results.glob("logs/*.log"))
    assert contents(study.results / "xlnet") == before


def test_touching_copying_moving_or_respelling_the_corpus_redoes_nothing(study, tmp_path):
    (study.folder / "text/stories.txt").touch()
    assert "Nothing to be done" in configure(study, corpus__files=["text"]).run()
    study = Study(shutil.copytree(study.folder, tmp_path / "copy", copy_function=shutil.copyfile))
    (study.folder / "text").rename(study.folder / "books")
    assert "Nothing to be done" in configure(study, corpus__files=["books/"]).run()


def test_deleting_work_or_a_public_path_redoes_nothing(study):
    before, model = stored(study), model_of(study)
    for name in ("results/work", "results/xlnet/model", ".snakemake"):
        shutil.rmtree(study.folder / name)
    assert jobs_in(study.run("results/xlnet/model/model.safetensors")) == set()
    assert "Nothing to be done" in study.run()
    assert (stored(study), model_of(study)) == (before, model)


def test_an_upgrade_with_a_new_key_redoes_nothing_and_one_with_a_new_default_does(study, tmp_path):
    checkout = shutil.copytree(
        ROOT, tmp_path / "new", ignore=shutil.ignore_patterns(".*", "results")
    )
    settings = checkout / "scripts/surefoot/config/sections/base.py"
    snakefile = f"-s{checkout}/Snakefile"
    source, clip = settings.read_text(), "    clip: Clip = 1.0\n"
    settings.write_text(source.replace(clip, f"{clip}    noise: float = 0.0\n"))
    # This copy is no release, and the report is written again to say so.
    assert jobs_in(study.run(snakefile)) == {"report"}
    settings.write_text(source.replace(clip, clip.replace("1.0", "2.0")))
    assert "as xlnet.train.clip was 1, and is 2." in study.run(snakefile, "--dry-run")


def test_an_older_file_of_the_same_size_is_noticed_and_named(study):
    text = study.folder / "text/stories.txt"
    text.write_text(text.read_text().swapcase())
    os.utime(text, (0, 0))
    assert {"corpus", "pretrain"} < study.planned(MODEL) < study.planned()
    lines = [" ".join(line.split()) for line in study.surefoot("status").splitlines()]
    assert "pretrain out of date text/stories.txt has changed" in lines


def test_a_copy_without_snakemakes_records_trains_on_and_keeps_the_earlier_model(study):
    shutil.rmtree(study.folder / ".snakemake")
    first = Artifact.open(study.results / "xlnet/model")
    (notes := first.folder / "notes.txt").write_text("mine")
    screen = configure(study, train__steps=200).run()
    assert "pretrain goes on after training step 80" in screen
    assert (
        "resuming after training step 80 of 200"
        in (study.results / "logs/pretrain.log").read_text()
    )
    assert (study.read("xlnet/metrics.json")["steps"], notes.read_text()) == (200, "mine")

    (kept,) = study.status()["kept"]
    assert kept["changes"] == ["xlnet.train.steps was 100, and is 200"]
    assert kept["settings"]["xlnet.train.steps"] == 100
    assert kept["scores"]["val_loss"] == first.facts["metrics"]["val_loss"]
    assert Artifact.open(study.folder / kept["folder"]).digest == first.digest
    assert len(list(study.results.glob("logs/tensorboard/pretrain/*/events.*"))) == 2

    before = contents(study.results)
    assert f"kB  {kept['folder']}  (pretrain)" in study.surefoot("clean")
    assert contents(study.results) == before
    study.surefoot("clean", "results", "--yes")
    assert (study.status()["kept"], notes.read_text()) == ([], "mine")
    assert "Nothing to be done" in study.run()
    assert "goes on after training step 160" in configure(study, train__steps=300).run("--dry-run")


def test_under_another_schedule_the_plan_says_what_starts_again(study):
    plan = configure(study, train__steps=200, train__decay_method="poly").run("--dry-run")
    last = plan.partition("Kept:")[0].splitlines()[-1]
    assert "pretrain will start again from training step 1" in last
    assert "decay_method: wsd" in last


def test_a_job_runs_the_code_that_its_run_began_with(study, tmp_path):
    checkout = shutil.copytree(
        ROOT, tmp_path / "new", ignore=shutil.ignore_patterns(".*", "results")
    )
    run = configure(study, train__steps=101).start(MODEL, f"-s{checkout}/Snakefile")
    while run.poll() is None and "rehearse_xlnet" not in (study.folder / "screen.txt").read_text():
        time.sleep(0.02)
    (checkout / "scripts/surefoot/steps/text/pretrain.py").write_text("raise SystemExit(1)")
    assert run.wait(PATIENCE) == 0, (study.folder / "screen.txt").read_text()
    made = study.read("xlnet/model/manifest.json")
    assert (made["revision"], made["settings"]["train"]["steps"]) == (__version__, 101)


def test_verbose_gives_snakemakes_own_account(study):
    shutil.rmtree(study.results / "xlnet/model")
    assert "localrule publish:" in study.run("--verbose")


def test_tensorboard_shows_a_run_for_each_key(study):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [ROOT / "run", "tensorboard", f"--port={port}", "--host=127.0.0.1"]
    key = study.read("xlnet/model/manifest.json")["provenance"]["key"]
    with subprocess.Popen(
        command, cwd=study.folder, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            assert any("Press CTRL+C" in line for line in server.stderr)
            direct, runs = urllib.request.build_opener(urllib.request.ProxyHandler({})), b"[]"
            deadline = time.monotonic() + PATIENCE
            while runs == b"[]" and time.monotonic() < deadline:
                runs = direct.open(f"http://127.0.0.1:{port}/data/runs").read()
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert runs.decode() == f'["pretrain/{key}"]'
