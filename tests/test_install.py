"""The wheel, under the oldest Python that it promises, and the study that it makes."""

import re
import shutil
import subprocess

import pytest

from surefoot import ROOT, __version__
from surefoot.cli.__main__ import COMMANDS
from surefoot.images.environments import (
    conda_downloads,
    installer_variables,
    micromamba,
    only_builder_of,
)


def run(*command, cwd, status=0):
    variables = {k: v for k, v in installer_variables().items() if not k.startswith("PYTHON")}
    done = subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    only_conda_forge = "--override-channels", "--channel=conda-forge"
    create = micromamba(), "create", "--yes", "--prefix", folder / "venv", *only_conda_forge
    with only_builder_of(conda_downloads()):
        run(*create, "python=3.11", "pip", cwd=folder)
    run("uv", "build", "--out-dir", folder, ROOT, cwd=folder)
    run(folder / "venv/bin/pip", "install", *folder.glob("*.whl"), cwd=folder)
    return folder


def test_every_command_has_help_with_an_example_and_needs_no_heavy_library(installed):
    surefoot = installed / "venv/bin/surefoot"
    assert not re.search(
        "torch|tensorflow|numpy", run(installed / "venv/bin/pip", "list", cwd=installed)
    )
    for command in ([], *([each.__name__] for each in COMMANDS)):
        assert "Example: " in run(surefoot, *command, "--help", cwd=installed)
        assert run(surefoot, *command, "--version", cwd=installed).strip() == __version__
    assert "--nonsense" in run(surefoot, "verify", "x", "--nonsense", cwd=installed, status=2)
    assert "x does not exist" in run(surefoot, "verify", "x", cwd=installed, status=1)


def test_a_study_runs_its_own_config_once_the_installation_is_gone(installed, tmp_path):
    study = tmp_path / "my study"
    run(installed / "venv/bin/surefoot", "init", study, cwd=tmp_path)
    config = study / "config.yaml"
    config.write_text(config.read_text().replace("results: results", "results: mine"))
    assert "would be lost" in run(
        installed / "venv/bin/surefoot", "init", study, cwd=tmp_path, status=1
    )
    shutil.rmtree(installed / "venv")
    run("./run", "snakemake", "tokenizer", "--cores=2", cwd=study)
    assert (
        f'"revision": "{__version__}"' in (study / "mine/xlnet/tokenizer/manifest.json").read_text()
    )
    assert (study / ".surefoot/VERSION").read_text() == f"{__version__}\n"


def test_the_version_stands_in_one_file():
    files = [*ROOT.glob("*.*"), *ROOT.glob("scripts/**/*.py"), *ROOT.glob("[ce]*/*.*")]
    stating = [f for f in files if f.is_file() and f'"{__version__}"'.encode() in f.read_bytes()]
    assert stating == [ROOT / "scripts/surefoot/__init__.py"]
    assert "\nversion:" not in (ROOT / "CITATION.cff").read_text()
