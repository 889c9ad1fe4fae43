"""Paths and settings as people type them are read as they are meant, or refused with the cause."""

import shlex
import subprocess

import pytest

from harness import TINY_XLNET, Study, jobs_in, surefoot
from surefoot.images.environments import cache


@pytest.fixture
def typed(tmp_path):
    def with_lines(*lines):
        (tmp_path / "study.yaml").write_text("\n".join(["xlnet: {preset: demo}", *lines, ""]))
        return Study(tmp_path)

    return with_lines


def test_a_study_under_a_colon_is_refused_for_that(tmp_path):
    surefoot("init", folder := tmp_path / "run 12:30")
    done = subprocess.run(["./run", "snakemake"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, "has a colon in its path" in done.stderr) == (1, True)


def test_a_dotted_override_is_answered_with_the_form_that_works(typed):
    status, screen = typed().attempt("--dry-run", "--config", "xlnet.train.steps=21")
    assert (status, screen.count("\n")) == (1, 1)
    (form,) = shlex.split(screen.partition("Write ")[2].rstrip(".\n"))
    assert '"steps":21' in typed().run("--dry-run", "--printshellcmds", "--config", form)


def test_null_in_an_override_is_no_value(typed):
    study = typed("motion: {preset: demo, text_model: {hub: a/b}}")
    assert "download" in study.planned()
    assert "download" not in study.planned("--config", "motion={text_model: {hub: null}}")


@pytest.mark.parametrize(
    ("line", "options", "words"),
    [
        ("", ["--config", "seed"], "has no value"),
        ("", ["--config", "results=1.10"], "Write results=./1.10"),
        ("results: $HOME/runs", [], "none is expanded"),
        ("results: 2024_01_05", [], "would be read as 20240105. Put it in quotes."),
        ("variants: {no: {}, 0.10: {}}", [], "would be read as False"),
        ("seed: 012", [], "would be read as 10. Leave out the leading 0."),
        ("results: scratch/runs", [], "leads through the link scratch"),
    ],
)
def test_what_would_be_misread_is_refused(typed, tmp_path, line, options, words):
    (tmp_path / "scratch").symlink_to("unmounted")
    status, screen = typed(line).attempt("--dry-run", *options)
    assert (status, words in screen, "Traceback" in screen) == (1, True, False), screen


def test_names_that_yaml_keeps_need_no_quotes(typed):
    plan = typed("results: 2024", "seed: 07", "variants: {0.1: {}, 'no': {}}").run("-np")
    assert "2024/store/pretrain" in plan


def test_a_tilde_after_an_equals_sign_is_the_home(study, tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_CACHE", str(cache()))
    monkeypatch.setenv("HOME", str(tmp_path))
    study.surefoot("report", "--out=~/page.html")
    assert ((tmp_path / "page.html").exists(), (study.folder / "~").exists()) == (True, False)
    assert "named twice" in surefoot("compare", "results", "./results/", cwd=study.folder).stderr


def test_a_path_through_a_link_and_back_is_read_as_a_shell_reads_it(tmp_path, stories):
    for name in ("elsewhere/inner", "elsewhere/text", "study", "temporary"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "elsewhere/text/a.txt").write_bytes(stories.read_bytes())
    (tmp_path / "study/sub").symlink_to(tmp_path / "elsewhere/inner")
    study = Study(tmp_path / "study")
    study.configure(xlnet=TINY_XLNET | {"corpus": {"files": "sub/../text"}})
    # Apptainer would otherwise show all of /tmp.
    hidden = {"TMPDIR": str(tmp_path / "temporary"), "APPTAINER_NO_MOUNT": "tmp"}
    assert "corpus" in jobs_in(study.run("tokenizer", **hidden))


def test_a_page_goes_into_a_folder_that_is_yet_to_be_made(study):
    study.surefoot("report", "--out", "pages/")
    assert (study.folder / "pages/report.html").is_file()
