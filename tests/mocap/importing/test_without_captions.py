"""Captures that have no table are described, and used."""

import csv
import shutil

import pytest

from harness import TINY_MOTION, Study, build_dataset
from surefoot.artifacts import Artifact
from surefoot.captions.mirroring import mirror_caption


def captions_in(dataset, name):
    lines = (dataset / f"texts/{name}.txt").read_text().splitlines()
    return [line.partition("#")[0] for line in lines]


def ids(dataset, *splits):
    return [name for split in splits for name in (dataset / f"{split}.txt").read_text().split()]


@pytest.fixture(scope="module")
def bare(tmp_path_factory, takes):
    folder = tmp_path_factory.mktemp("bare")
    for path in takes.glob("*.bvh"):
        shutil.copy(path, folder)
    next(iter(sorted(folder.iterdir()))).rename(folder / "Walk_Fwd_01.bvh")
    return folder


@pytest.fixture(scope="module")
def described(tmp_path_factory, bare):
    return build_dataset(tmp_path_factory.mktemp("described"), [{"path": str(bare)}])


def test_every_clip_is_described_and_a_name_adds_what_it_says(described, bare):
    assert len(ids(described, "train", "val", "test")) == 2 * len(list(bare.iterdir()))
    *descriptions, name = captions_in(described, "Walk_Fwd_01")
    assert name == "walk forward"
    assert all("a person" in each for each in descriptions)
    made = Artifact.open(described)
    assert made.facts["is_model_labelled"]
    assert any("also validated and tested on them" in each for each in made.manifest.notices)


def test_a_mirror_image_is_described_with_the_other_sides(described):
    own = [name for name in ids(described, "train") if not name.startswith("M")]
    pairs = [(captions_in(described, n)[0], captions_in(described, f"M{n}")[0]) for n in own]
    sided = [(one, other) for one, other in pairs if " left " in f"{one} "]
    assert sided
    assert all(mirror_caption(one) in (other, None) for one, other in sided)


def test_the_table_of_descriptions_can_be_edited_and_brought_back(described, bare, tmp_path):
    table = (described / "descriptions_0.tsv").read_text().replace("\twalk forward\t", "\tstruts\t")
    (mine := tmp_path / "mine.tsv").write_text(table)
    again = build_dataset(tmp_path, [{"path": str(bare), "captions": str(mine)}])
    assert ids(again, "test") == ids(described, "test")
    expected = {*captions_in(described, "Walk_Fwd_01")[:-1], "struts"}
    assert set(captions_in(again, "Walk_Fwd_01")) == expected


def test_descriptions_never_stand_in_for_peoples_captions(takes, bare, tmp_path):
    rows = (takes / "captions.tsv").read_text().splitlines()
    (table := tmp_path / "half.tsv").write_text("\n".join(rows[::2]) + "\n")
    sources = [{"path": str(takes), "captions": str(table)}, {"path": str(bare), "prefix": "bare_"}]
    mixed = build_dataset(tmp_path, sources)
    assert not [name for name in ids(mixed, "val", "test") if "bare_" in name]
    assert [name for name in ids(mixed, "train") if "bare_" in name]
    assert "is_model_labelled" not in Artifact.open(mixed).facts
    # The copy of a held-out take is not trained on either.
    assert not {f"bare_{name}" for name in ids(mixed, "val", "test")} & set(ids(mixed, "train"))
    with (mixed / "descriptions_1.tsv").open() as file:
        assert {row["split"] for row in csv.DictReader(file, delimiter="\t")} == {"train"}


@pytest.mark.lengthy
def test_a_study_without_captions_trains_a_model_and_says_what_it_was_tested_on(bare, tmp_path):
    stages = {name: each | {"described_share": 0.5} for name, each in TINY_MOTION["stages"].items()}
    motion = TINY_MOTION | {"dataset": {"sources": {"path": str(bare)}}, "stages": stages}
    study = Study(tmp_path).configure(motion=motion)
    study.run()
    metrics, page = study.read("motion/metrics.json"), (study.results / "report.html").read_text()
    assert metrics["protocol"]["model_labelled"]
    assert "model-labelled from the joints" in page
    kinds, left_out = (
        metrics["obedience"].keys() - {"mean"},
        metrics["protocol"]["obedience_left_out"],
    )
    assert len(kinds) + len(left_out) == 10
    assert "Does it do what a prompt says?" in page
    assert bool(left_out) == ("Obedience is not measured for" in page)
