import re
import subprocess

import pytest

from surefoot.images import environments
from surefoot.images.locks import ENVIRONMENTS, direct_dependencies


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
    for spec in (*direct_dependencies(name, "conda"), *direct_dependencies(name, "pip")):
        package = re.match(r"[\w-]+", spec)[0]
        assert re.search(rf"^{package}==", locked, re.MULTILINE), "run: ./run lock"
