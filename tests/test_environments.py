import os
import re
import subprocess
import sys

import pytest

from surefoot.errors import UserError
from surefoot.images import environments
from surefoot.images.locks import ENVIRONMENTS, direct_dependencies
from surefoot.release import edited_code


def test_a_machine_with_only_python_gets_its_installer(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    fetched = environments.micromamba()
    assert fetched.is_relative_to(tmp_path)
    assert subprocess.check_output([fetched, "--version"], text=True).startswith("2.")


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_lock_pins_every_direct_dependency_and_names_no_address(name):
    environment = environments.Environment(name)
    locked = environment.conda_lock.read_text() + environment.pip_lock.read_text()
    assert "://" not in locked
    for pin in environment.conda_lock.read_text().splitlines():
        assert re.search(r"\[sha256=[0-9a-f]{64}\]$", pin)
    for spec in (*direct_dependencies(name, "conda"), *direct_dependencies(name, "pip")):
        package = re.match(r"[\w-]+", spec)[0]
        assert re.search(rf"^{package}==", locked, re.MULTILINE), "run: ./run lock"


@pytest.mark.parametrize("options", [[], ["--unboxed"]], ids=["image", "environment"])
def test_an_installer_has_condas_downloads_to_itself(options, tmp_path):
    lock = tmp_path / "cache/downloads/conda.lock"
    (mock := tmp_path / "micromamba").write_text(
        f"#!/bin/sh\nflock --nonblock {lock} touch $0.shared || touch $0.alone\nexit 1\n"
    )
    mock.chmod(0o755)
    own = {"SUREFOOT_CACHE": str(tmp_path / "cache"), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [sys.executable, "-m", "surefoot.images", "data", *options]
    done = subprocess.run(command, env=os.environ | own, capture_output=True, check=False)
    assert [path.suffix for path in tmp_path.glob("micromamba.*")] == [".alone"], done.stderr


def test_a_package_with_another_hash_than_its_locks_is_refused(tmp_path, monkeypatch):
    pin = next(
        line for line in environments.Environment("data").conda_lock.open() if "bzip2" in line
    )
    (tmp_path / "odd.conda.txt").write_text(re.sub(r"sha256=\w+", "sha256=" + 64 * "a", pin))
    (tmp_path / "odd.pip.txt").touch()
    monkeypatch.setattr(environments, "LOCKS", tmp_path)
    monkeypatch.setattr(environments.Environment, "prefix", tmp_path / "prefix")
    with pytest.raises(UserError, match="micromamba failed"):
        environments.Environment("odd").install()


def test_the_published_code_is_known_as_a_release():
    assert edited_code() is None, "run: ./run release"
