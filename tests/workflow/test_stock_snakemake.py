"""Snakemake from PyPI runs a study, with no `./run`."""

import json
import re
import subprocess

import pytest
import yaml

from harness import TINY_XLNET, jobs_in
from installing import Installation
from surefoot import ROOT
from surefoot.config.dotted import merged
from surefoot.config.sections.motion import Stages
from surefoot.images.environments import (
    CONDA_FORGE_ONLY,
    conda_downloads,
    installer_variables,
    micromamba,
    only_builder_of,
)


@pytest.fixture
def folder(stock, tmp_path):
    stock.run("surefoot", "init", "my study", cwd=tmp_path)
    (tmp_path / "my study/config.yaml").write_text(yaml.safe_dump({"xlnet": TINY_XLNET}))
    return tmp_path / "my study"


def errors_in(screen):
    assert "Traceback" not in screen
    return [line for line in screen.splitlines() if not line.startswith(("Using ", "Building "))]


def test_a_bare_snakemake_runs_a_study_with_a_rule_of_the_users_own(stock, folder):
    manual = (ROOT / "docs/rules.md").read_text()
    with (folder / "Snakefile").open("a") as snakefile:
        snakefile.write(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    screen = stock.run("snakemake", "--cores", "all", cwd=folder)
    assert {"write_records_0_of_1", "pretrain", "report"} < jobs_in(screen)
    assert json.loads((folder / "results/xlnet/model/manifest.json").read_text())["image"]

    for steps in (6, 7):
        config = {"xlnet": merged(TINY_XLNET, {"train": {"steps": steps}})}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        assert "rule loss:" in stock.run("snakemake", "--dry-run", "loss.txt", cwd=folder)
        stock.run("snakemake", "--cores", "all", "loss.txt", cwd=folder)
        metrics = json.loads((folder / "results/xlnet/metrics.json").read_text())
        assert metrics["steps"] == steps
        assert f'"val_loss": {metrics["val_loss"]}' in (folder / "loss.txt").read_text()
    again = subprocess.check_output(["./run", "snakemake", "-n", "loss.txt"], cwd=folder, text=True)
    assert "Nothing to be done" in again


def test_a_bare_snakemake_plans_the_demo_in_the_checkout(stock):
    for options in ([], ["--profile", "profiles/slurm"], ["--snakefile", "workflow/Snakefile"]):
        assert "rule stage3:" in stock.run(
            "snakemake", "--dry-run", "-p", "--forceall", *options, cwd=ROOT
        )


def test_a_missing_apptainer_is_one_line_with_a_way_out(stock, folder):
    status, screen = stock.attempt("snakemake", "--cores", "all", cwd=folder, apptainer=False)
    assert status == 1
    assert errors_in(screen)[-1].startswith("error: Apptainer is not on PATH.")
    (folder / "config.yaml").write_text(yaml.safe_dump({"xlnet": TINY_XLNET, "containers": False}))
    status, screen = stock.attempt("snakemake", "tokenizer", "-c2", cwd=folder, apptainer=False)
    assert (status, "tokenizer" in jobs_in(screen)) == (0, True), screen


def test_so_are_missing_libraries(folder, tmp_path):
    alone = Installation.of(tmp_path, "snakemake")
    status, screen = alone.attempt("snakemake", "--dry-run", cwd=folder)
    (line,) = errors_in(screen)
    assert status == 1
    install = re.search(r"Run `pip (install [^`]*)`", line)[1].split()
    subprocess.run(
        ["uv", "pip", *install, "--python", tmp_path / "venv"],
        env=installer_variables(),
        check=True,
    )
    assert "rule pretrain:" in alone.run("snakemake", "--dry-run", "-p", cwd=folder)


def test_so_is_an_old_python_whose_other_workflows_still_run(folder, tmp_path):
    create = micromamba(), "create", "--yes", "--quiet", "--prefix", tmp_path / "old"
    with only_builder_of(conda_downloads()):
        subprocess.run(
            [*create, *CONDA_FORGE_ONLY, "python=3.11"], env=installer_variables(), check=True
        )
    old = Installation.of(tmp_path, "snakemake", ROOT, python=tmp_path / "old/bin/python")
    status, screen = old.attempt("snakemake", "--dry-run", cwd=folder)
    (line,) = errors_in(screen)
    assert (status, "needs Python 3.12 or newer" in line) == (1, True)
    (tmp_path / "Snakefile").write_text("rule other:\n    shell: 'true'\n")
    old.run("snakemake", "--cores", "1", cwd=tmp_path)


@pytest.mark.slow
def test_a_bare_snakemake_trains_and_scores_both_branches_on_real_data(stock, folder, shared):
    clips = shared / "data/humanml3d-cmu"
    source = {
        "path": str(clips),
        "captions": str(clips / "captions.tsv"),
        "split_column": "take_split",
    }
    stages = {name: {"steps": 30, "guidance": 2} for name in Stages.model_fields}
    config = {
        "xlnet": {"corpus": {"files": str(shared / "data/text/novels")}, "train": {"steps": 100}},
        "motion": {
            "dataset": {"sources": source},
            "evaluator": {"contrastive": {"steps": 200}},
            "vae": {"steps": 200},
            "text_model": {"steps": 30},
            "stages": stages | {"stage1": {"steps": 200, "guidance": 2}},
            "scoring": {"replications": 2, "multimodality": "none"},
        },
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    print(stock.run("snakemake", "--cores", "all", cwd=folder))
    xlnet, motion = (json.loads((folder / f"results/{b}/metrics.json").read_text()) for b in config)
    assert xlnet["val_loss"] < xlnet["unigram_entropy"]
    precision = {row: scores["r_precision_3"]["mean"] for row, scores in motion["rows"].items()}
    assert min(precision["real"], precision["stage3"]) > precision["shuffled"]
    assert "Nothing to be done" in stock.run("snakemake", "--cores", "all", cwd=folder)
