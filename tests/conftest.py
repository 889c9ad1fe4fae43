"""What all tests share: the reference data, small made-up data, and what is built from it."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from browser import open_offline, printed, typeset
from harness import MotionBranch, TextBranch, build_dataset, verify_dataset
from installing import Installation
from mock_hub import Hub
from surefoot import ROOT
from surefoot.demo.mocap import write_takes
from surefoot.demo.text import write_stories
from surefoot.workflow.runtime import scratch

# Tests run side by side, and weights repeat only for the same number of threads.
os.environ.pop("SUREFOOT_SITE", None)
os.environ["XDG_CONFIG_HOME"] = os.devnull  # The developer's site file is not the tests'.
os.environ.update(OMP_NUM_THREADS="1", NUMBA_CACHE_DIR=str(scratch() / "numba-tests"))
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # A spinning thread would take another test's core.


LENGTHY = (
    "workflow/*", "slurm/*", "sharing/*",
    "test_pretrained.py", "test_commands.py", "test_environments.py",
    "test_install.py", "test_learning.py", "test_own_software.py", "test_selftest.py",
    "test_odd_configs.py", "test_ownership.py", "test_resuming.py", "generation/*",
)  # fmt: skip
"""Files whose tests run whole workflows, commands or trainings. Elsewhere, a mark says so."""


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long checks")
    parser.addoption("--quick", action="store_true", help="leave out the lengthy tests")


def pytest_collection_modifyitems(config, items):
    # A file of whole runs takes minutes. Started last, it would leave the other cores idle.
    whole_runs = {"motion_lm", "sharing", "slurm", "workflow"}
    items.sort(key=lambda item: whole_runs.isdisjoint(item.path.parts[-3:]))
    if config.getoption("--quick"):
        lengthy = {i for i in items if "lengthy" in i.keywords or any(map(i.path.match, LENGTHY))}
        config.hook.pytest_deselected(items=list(lengthy))
        items[:] = [item for item in items if item not in lengthy]
    for item in items:
        if "slow" in item.keywords and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="a long check: add --slow"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("SUREFOOT_SHARED") or ROOT.parent / "shared").resolve()
    if not (folder / "reference").is_dir():
        pytest.skip(f"the reference data is not in {folder}: set SUREFOOT_SHARED")
    return folder


@pytest.fixture(scope="session")
def xlnet_reference(shared):
    return shared / "reference" / "xlnet"


@pytest.fixture(scope="session")
def motion_reference(shared):
    return shared / "reference" / "motion"


@pytest.fixture(scope="session")
def need():
    def skip_without(program, package):
        if not shutil.which(program):
            pytest.skip(f"needs {program}, from the system package {package}")

    return skip_without


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """What `pip install ".[workflow]"` gives, beside an Apptainer of the system's."""
    return Installation.of(tmp_path_factory.mktemp("stock"), f"{ROOT}[workflow]")


@pytest.fixture(scope="session")
def stories(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "stories.txt"
    write_stories(path)
    path.write_text("\n\n".join(path.read_text().split("\n\n")[:40]) + "\n")
    return path


@pytest.fixture(scope="session")
def text_branch(tmp_path_factory, stories):
    return TextBranch(tmp_path_factory.mktemp("text_branch"), stories).make_records()


@pytest.fixture(scope="session")
def takes(tmp_path_factory):
    write_takes(folder := tmp_path_factory.mktemp("takes"), takes_of_each=1)
    return folder


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, takes):
    return build_dataset(tmp_path_factory.mktemp("dataset"), [takes])


@pytest.fixture(scope="session")
def samples(tmp_path_factory, dataset):
    return verify_dataset(tmp_path_factory.mktemp("verified") / "samples", dataset)


@pytest.fixture(scope="session")
def motion_branch(tmp_path_factory, samples):
    return MotionBranch(tmp_path_factory.mktemp("motion_branch"), samples)


@pytest.fixture(scope="session")
def stages(tmp_path_factory, motion_branch):
    return motion_branch.all_stages(tmp_path_factory.mktemp("stages"))


@pytest.fixture
def browse(need, tmp_path):
    need("chromium", "chromium")
    return partial(open_offline, scratch=tmp_path)


@pytest.fixture
def on_paper(need, browse, tmp_path):
    need("pdftotext", "poppler-utils")
    return partial(printed, scratch=tmp_path)


@pytest.fixture
def in_latex(need, tmp_path):
    need("pdflatex", "texlive-latex-recommended")
    need("pdftotext", "poppler-utils")
    return partial(typeset, scratch=tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It stands in for the real one in every process that the test starts."""
    server = Hub()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.close()
