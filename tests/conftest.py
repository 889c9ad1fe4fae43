"""What all tests share: the reference data, and the switch for long checks."""

import os
from pathlib import Path

import pytest

from surefoot import ROOT


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long checks")


def pytest_collection_modifyitems(config, items):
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
