"""A small study that has finished, and a copy of it for each test."""

import shutil

import pytest

from harness import Study
from small_study import configure
from surefoot.demo.text import write_stories


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    study = configure(Study(tmp_path_factory.mktemp("finished")))
    (study.folder / "text").mkdir()
    write_stories(text := study.folder / "text/stories.txt")
    # Snakemake itself compares the content of files up to 1 MB.
    text.write_text("\n\n".join(text.read_text().split("\n\n")[:40]) + "\n" * 1_100_000)
    study.run()
    return study


@pytest.fixture
def study(finished, tmp_path):
    return Study(shutil.copytree(finished.folder, tmp_path / "study", symlinks=True))
