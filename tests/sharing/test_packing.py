"""A pack gives away nothing private, and other programs can read it."""

import csv
import getpass
import re
from pathlib import Path

from harness import surefoot
from installing import Installation
from made_up_tasks import classes
from packs import CITATION, members, replace_in
from surefoot import ROOT
from surefoot.disk import checksum
from surefoot.images.environments import cache


def test_a_pack_holds_no_sentence_no_caption_and_no_path_of_this_machine(authors, data, pack):
    with (data / "takes/captions.tsv").open() as table:
        captions = [row["caption"] for row in csv.DictReader(table, delimiter="\t")]
    sentences = [line for line in (data / "text/stories.txt").read_text().splitlines() if line]
    private = {*captions, *sentences, *(text for text, _ in classes(120))}
    paths = map(str, (data.parent, authors.folder, ROOT, cache(), f"/{getpass.getuser()}/"))
    # The code holds the generator of this made-up data.
    found = members(pack)
    results = b"\n".join(each for name, each in found.items() if not name.startswith("code/"))
    assert [each for each in (*private, *paths) if each.encode() in results] == []
    assert not [
        name for name in found if re.search(r"predictions|tfrecords$|/texts/.|examples.json", name)
    ]
    assert b"<blockquote>" not in found["results/report.html"]
    assert b"<blockquote>" in (authors.results / "report.html").read_bytes()


def test_with_data_a_pack_holds_it_and_still_no_path(authors, data, tmp_path):
    authors.surefoot("pack", "results", "--out", whole := tmp_path / "whole.zip", "--with-data")
    found = members(whole)
    assert (data / "rows.csv").read_bytes() in found.values()
    assert not [name for name, each in found.items() if str(data.parent).encode() in each]
    assert "is sound" in authors.surefoot("verify", whole)


def test_the_same_study_gives_the_same_bytes_from_another_folder(copy, pack):
    copy.run()
    copy.surefoot("pack", "results", "--out", "study.zip")
    assert checksum(copy.folder / "study.zip") == checksum(pack)


def test_a_pack_replaces_no_other_file(authors, tmp_path):
    (thesis := tmp_path / "thesis.zip").write_text("mine")
    assert "would be lost" in surefoot("pack", authors.results, "--out", thesis).stderr
    assert thesis.read_text() == "mine"


def test_an_outside_reader_accepts_the_crate(pack, tmp_path):
    # That release of rocrate has the context of RO-Crate 1.1.
    reader = Installation.of(tmp_path, "roc-validator==0.13.0", "rocrate==0.13.0")
    reader.run("python", Path(__file__).with_name("validate_crate.py"), pack, cwd=tmp_path)


def test_licences_and_citations_reach_the_crate_and_the_cards_and_retrain_nothing(copy, pack):
    crate = members(pack)["ro-crate-metadata.json"].decode()
    assert all(each in crate for each in ("CC-BY-4.0", "CC0", CITATION))
    for card in ("xlnet/huggingface", "xlnet/finetune/classifier"):
        assert f"CC-BY-4.0. Cite: {CITATION}" in (copy.results / card / "README.md").read_text()
    assert "CC0" in (copy.results / "motion/README.md").read_text()
    replace_in(copy.folder / "study.yaml", "CC-BY-4.0", "MIT")
    assert copy.planned() <= {"export", "judge", "write_report", "rehearse_xlnet"}
