"""An author runs and packs a study of private data."""

import getpass
import shutil

import pytest

from harness import TINY_MOTION, TINY_XLNET, Study
from made_up_tasks import classes, write_rows
from packs import CITATION

FINETUNE = {"repeats": 2, "steps": 10, "rate_factors": [[1, 1], [1, 10]], "dropout": 0.1}


@pytest.fixture(scope="session")
def data(tmp_path_factory, stories, takes):
    folder = tmp_path_factory.mktemp("private") / getpass.getuser()
    shutil.copytree(takes, folder / "takes")
    (folder / "text").mkdir()
    shutil.copy(stories, folder / "text/stories.txt")
    write_rows(folder / "rows.csv", classes(120))
    return folder


@pytest.fixture(scope="session")
def authors(tmp_path_factory, data):
    corpus = {"files": [f"{data}/text/*.txt"], "licence": "CC-BY-4.0", "citation": CITATION}
    source = {"path": f"{data}/takes", "captions": f"{data}/takes/captions.tsv", "licence": "CC0"}
    study = Study(tmp_path_factory.mktemp("authors")).configure(
        xlnet=TINY_XLNET | {"corpus": corpus, "finetune": FINETUNE | {"table": f"{data}/rows.csv"}},
        motion=TINY_MOTION | {"dataset": {"sources": [source]}},
    )
    study.run()
    study.surefoot("pack", "results", "--out", "study.zip")
    return study


@pytest.fixture(scope="session")
def pack(authors):
    return authors.folder / "study.zip"


@pytest.fixture
def copy(authors, tmp_path):
    return Study(shutil.copytree(authors.folder, tmp_path / "copy", symlinks=True))
