"""An author runs and packs a study of private data, and a stranger checks it."""

import csv
import getpass
import hashlib
import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest
import safetensors.numpy

from harness import TINY_MOTION, TINY_XLNET, Study, surefoot
from installing import Installation
from made_up_tasks import classes, write_rows
from surefoot import ROOT
from surefoot.artifacts import Artifact
from surefoot.disk import checksum, files_under, read_json, write_json
from surefoot.disk.self_checksums import fill_in
from surefoot.errors import UserError
from surefoot.images.environments import cache
from surefoot.sharing.archive import SUMS, Pack, writing_pack
from surefoot.sharing.verifying import audit_of, audit_of_pack

CITATION = "Made up for a test, 2027"
FINETUNE = {"repeats": 2, "steps": 10, "rate_factors": [[1, 1], [1, 10]], "dropout": 0.1}


@pytest.fixture(scope="module")
def data(tmp_path_factory, stories, takes):
    folder = tmp_path_factory.mktemp("private") / getpass.getuser()
    shutil.copytree(takes, folder / "takes")
    (folder / "text").mkdir()
    shutil.copy(stories, folder / "text/stories.txt")
    write_rows(folder / "rows.csv", classes(120))
    return folder


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
def pack(authors):
    return authors.folder / "study.zip"


@pytest.fixture
def copy(authors, tmp_path):
    return Study(shutil.copytree(authors.folder, tmp_path / "copy", symlinks=True))


@pytest.fixture
def text_data(data, tmp_path):
    """Without the captures, only the text branch is checked."""
    return shutil.copytree(data, tmp_path / "data", ignore=shutil.ignore_patterns("takes"))


def reproduced(pack, out, *options, **variables):
    done = surefoot(
        "reproduce", pack, "--out", out, *options, **{"OMP_NUM_THREADS": "1"} | variables
    )
    assert (out / "reproduction.json").exists(), done.stderr
    return done, read_json(out / "reproduction.json")


def statuses(table, *steps):
    return {row["status"] for row in table["rows"] if not steps or row["step"] in steps}


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def flip(path, rng):
    content = bytearray(original := path.read_bytes())
    # Half of the flips hit the end, where a file has its own checksum and a zip its directory.
    start = max(0, len(content) - 150) if rng.random() < 0.5 else 0
    content[rng.randrange(start, len(content))] ^= 1 << rng.randrange(8)
    path.chmod(0o644)
    path.write_bytes(content)
    return original


def test_a_sound_study_its_public_folders_and_its_pack_are_verified(authors, pack, tmp_path):
    shutil.copytree(authors.results / "xlnet/finetune", tmp_path / "alone")
    shutil.unpack_archive(pack, tmp_path / "unpacked")
    folders = ("", "xlnet/finetune", "motion", "motion/model", "motion/evaluator")
    for each in (*(authors.results / name for name in folders), pack, *tmp_path.iterdir()):
        assert "is sound" in authors.surefoot("verify", each)
    subprocess.run(["sha256sum", "--check", "--quiet", SUMS], cwd=tmp_path / "unpacked", check=True)


def test_an_edited_score_and_an_edited_weight_are_each_named(copy, tmp_path):
    metrics = copy.read(score := "xlnet/finetune/metrics.json")
    metrics["rows"]["pretrained"]["accuracy"]["mean"] = 0.912
    write_json(copy.results / score, metrics)
    with (copy.results / (weights := "xlnet/model/model.safetensors")).open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"edit")
    done = surefoot("verify", "results", cwd=copy.folder)
    assert done.returncode == 1
    assert re.findall(r"results/(\S+) has changed", done.stderr) == [score, weights]
    alone = shutil.copytree(copy.results / "xlnet/finetune", tmp_path / "alone")
    assert f"{alone}/metrics.json has changed" in surefoot("verify", alone).stderr
    assert weights in surefoot("pack", "results", "--out", "x.zip", cwd=copy.folder).stderr
    assert not (copy.folder / "x.zip").exists()


def test_a_result_whose_input_is_gone_or_is_another_breaks_the_chain(copy):
    (model,) = copy.results.glob("store/train_vae/*/")
    made = Artifact.open(model).manifest
    made.model_copy(update={"facts": made.facts | {"more": 1}}).write(model)
    shutil.rmtree(next(copy.results.glob("store/corpus/*/")))
    causes = " ".join(audit_of(copy.results).faults.values())
    assert "is not the result of vae that" in causes
    assert "is missing, and tokenizer was made from it" in causes


def test_a_page_or_a_table_that_shows_other_numbers_is_named_despite_its_checksum(copy):
    shown = f"{copy.read('motion/metrics.json')['rows']['stage3']['fid']['mean']:.2f}"
    page = copy.results / "report.html"
    page.write_text(
        re.sub(rf"<span>{shown[:-1]}\d*</span>", "<span>0.001</span>", page.read_text())
    )
    fill_in(page)
    sheet = copy.results / "xlnet/finetune/metrics.csv"
    sheet.write_text(re.sub(r"(?m)^pretrained,[^,]+", "pretrained,0.912", sheet.read_text()))
    made = Artifact.open(sheet.parent).manifest
    made.checksums["metrics.csv"] = checksum(sheet)
    made.write(sheet.parent)
    assert "does not show the stored" in audit_of(copy.results).faults[page]
    alone = shutil.copytree(sheet.parent, copy.folder / "alone")
    assert "does not show the stored" in audit_of(alone).faults[alone / "metrics.csv"]


def test_one_flipped_bit_in_any_result_is_named(copy):
    rng, kinds = random.Random(0), {}
    for path in sorted(files_under(copy.results)):
        top = path.relative_to(copy.results).parts[0]
        if top not in ("logs", "work") and path.name[0] != "." and path.stat().st_size:
            kinds.setdefault((top, path.suffix, path.name == "manifest.json"), []).append(path)
    records = [*copy.results.glob("store/*.json"), *copy.results.glob("store/files/*")]
    for path in (*records, *(rng.choice(each) for each in kinds.values())):
        original = flip(path, rng)
        assert path in audit_of(copy.results).faults
        path.write_bytes(original)
    assert not audit_of(copy.results).faults


def test_one_flipped_bit_anywhere_in_a_pack_is_caught(pack, tmp_path):
    rng, own = random.Random(0), Path(shutil.copy(pack, tmp_path))
    for _ in range(16):
        original = flip(own, rng)
        try:
            faults = audit_of_pack(Pack(own)).faults
        except UserError as error:
            faults = [error]
        assert any(str(own) in str(each) for each in faults)
        own.write_bytes(original)


def members(pack):
    with ZipFile(pack) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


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


def test_trained_again_from_data_under_other_names_all_is_identical(data, pack, tmp_path):
    (found := tmp_path / "downloads").mkdir()
    for number, path in enumerate(files_under(data)):
        shutil.copy(path, found / f"file{number}")
    done, table = reproduced(pack, out := tmp_path / "a reader's", "--data", found, "--full")
    assert (done.returncode, statuses(table)) == (0, {"identical"}), done.stdout
    assert {row["step"] for row in table["rows"] if row["kind"] == "score"} == {
        "export",
        "judge",
        "evaluate",
    }
    assert (table["code"], table["machines"]) == ([], [])
    assert "is sound" in surefoot("verify", out / "results").stdout
    plan = subprocess.run(
        ["./run", "snakemake", "-n"], cwd=out, capture_output=True, text=True, check=True
    )
    assert "Nothing to be done" in plan.stdout + plan.stderr


def test_with_other_threads_and_instructions_all_is_within_tolerance(data, pack, tmp_path):
    other = {"ATEN_CPU_CAPABILITY": "default", "OMP_NUM_THREADS": "2"}
    done, table = reproduced(pack, tmp_path / "again", "--data", data, **other)
    assert (done.returncode, statuses(table)) == (0, {"identical", "within tolerance"}), done.stdout
    assert "DEFAULT here" in done.stdout
    assert "threads: 1 there, 2 here" in done.stdout


def test_without_the_data_no_score_is_computed_and_that_is_a_failure(pack, tmp_path):
    done, table = reproduced(pack, tmp_path / "again")
    assert (done.returncode, statuses(table)) == (1, {"not checked"})
    assert "for lack of the data" in done.stdout


def test_a_changed_line_of_the_corpus_is_named(pack, text_data, tmp_path):
    (story := text_data / "text/stories.txt").write_text("Added.\n" + story.read_text())
    done, table = reproduced(pack, tmp_path / "again", "--data", text_data)
    assert (done.returncode, table["first_difference"]) == (1, "xlnet.corpus.files")
    assert f"{story} has other content" in done.stdout


def forged(pack, folder, change):
    """Changes an unpacked pack, and then mends every checksum and digest, as a forger would."""
    shutil.unpack_archive(pack, folder)
    change(store := folder / "results/store")
    manifests = sorted(store.rglob("manifest.json"), key=lambda path: -len(path.parts))
    for path in manifests * 2:
        made = Artifact.open(path).manifest
        made.checksums |= {name: checksum(path.parent / name) for name in made.files}
        made.input_digests = {at: Artifact.open(store / at).digest for at in made.input_digests}
        if path.parent.name not in ("huggingface", "classifier"):
            made.write(path.parent)
    with writing_pack(out := folder.with_suffix(".zip")) as writer:
        for path in files_under(folder):
            if path.name != SUMS:
                writer.add(str(path.relative_to(folder)), path)
    return out


def test_a_forged_score_and_a_forged_model_pass_verify_and_not_reproduce(pack, text_data, tmp_path):
    def change(store):
        (model,) = store.glob("pretrain/*/")
        loss, results = Artifact.open(model).facts["metrics"]["val_loss"], store.parent
        for path in (*store.glob("export/*/metrics.json"), results / "xlnet/metrics.json"):
            replace_in(path, repr(loss), "1.234")
        for path in (model / "manifest.json", model / "history.json"):
            replace_in(path, repr(loss), "1.234")
        replace_in(results / "report.html", f"{loss:.3f}", "1.234")
        fill_in(results / "report.html")
        for path in store.glob("finetune/*/model.safetensors"):
            weights = safetensors.numpy.load_file(path)
            weights["logits_proj.bias"][0] += 5
            safetensors.numpy.save_file(weights, path, {"format": "pt"})

    false = forged(pack, tmp_path / "false", change)
    assert "is sound" in surefoot("verify", false).stdout
    done, table = reproduced(false, tmp_path / "again", "--data", text_data)
    different = {
        (row["step"], row["name"]) for row in table["rows"] if row["status"] == "different"
    }
    assert (done.returncode, table["first_difference"]) == (1, "pretrain")
    assert different >= {("export", "val_loss"), ("finetune_pretrained_1", "")}
    assert statuses(table, "corpus", "finetune_pretrained_0") == {"identical"}
    assert statuses(table, "evaluate") == {"not checked"}


def test_a_patched_loss_is_told_by_the_run_the_report_and_reproduce_which_never_runs_it(
    data, tmp_path
):
    surefoot("init", study := tmp_path / "study").check_returncode()
    config = {"seeds": [0, 1], "xlnet": TINY_XLNET | {"corpus": {"files": f"{data}/text"}}}
    (study / "config.yaml").write_text(json.dumps(config))
    model, ran = study / ".surefoot/scripts/surefoot/xlnet/model.py", tmp_path / "ran"
    replace_in(model, 'reduction="none")', 'reduction="none", label_smoothing=0.1)')
    model.write_text(f"{model.read_text()}\nopen({str(ran)!r}, 'w').close()\n")

    def run(*command):
        done = subprocess.run(
            ["./run", *command], cwd=study, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert re.search(r"Made by edited code .*pretrain", run("snakemake", "--cores=2"))
    assert "Made by edited code" in (study / "results/runs/seed1/report.html").read_text()
    assert Artifact.open(study / "results/runs/seed1/xlnet/model").manifest.is_release is False
    run("surefoot", "pack", "results", "--out", pack := tmp_path / "study.zip")
    ran.unlink()
    done, table = reproduced(pack, tmp_path / "again", "--data", data / "text")
    assert (done.returncode, table["first_difference"]) == (1, "seed0.pretrain")
    assert "the loss at training step 1 is" in done.stdout
    assert "differs from the pack's in scripts/surefoot/xlnet/model.py." in done.stdout
    assert not ran.exists()


@pytest.mark.parametrize("name", ["../outside", "results/../../outside", "{}/outside"])
def test_no_name_in_a_pack_leads_out_of_the_folder(name, pack, tmp_path):
    name, found = name.format(tmp_path), members(pack)
    found[SUMS] += f"{hashlib.sha256(b'x').hexdigest()}  {name}\n".encode()
    with ZipFile(odd := tmp_path / "odd.zip", "w") as archive:
        for each, content in (found | {name: b"x"}).items():
            archive.writestr(each, content)
    done = surefoot("reproduce", odd, "--out", tmp_path / "again")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [odd])
    assert "a name that surefoot never writes" in done.stderr


def test_a_packs_config_names_no_file_outside_and_no_program(pack, text_data, tmp_path):
    def with_config(name, **settings):
        def change(store):
            record = read_json(store / "study.json")
            record["config"] |= settings
            write_json(store / "study.json", record)
            fill_in(store / "study.json")

        return forged(pack, tmp_path / name, change)

    outside = with_config("reads", xlnet={"corpus": {"files": str(text_data)}})
    assert "outside its folder" in surefoot("reproduce", outside, "--out", tmp_path / "a").stderr
    odd = with_config("runs", results="../elsewhere", resources={"xlnet": {"python": "pack/x"}})
    reproduced(odd, tmp_path / "b")
    assert not re.search("elsewhere|python", (tmp_path / "b/config.yaml").read_text())


def test_a_study_on_another_studys_models_is_packed_without_its_paths(authors, data, tmp_path):
    (tmp_path / "link").symlink_to(authors.results / "xlnet/records")
    brought = {name: {"path": f"{authors.results}/motion/{name}"} for name in ("vae", "evaluator")}
    text = {
        "records": {"path": "../link"},
        "tokenizer": {"path": f"{authors.results}/xlnet/tokenizer"},
    }
    study = Study(tmp_path / "second").configure(
        xlnet=TINY_XLNET | text,
        motion=TINY_MOTION | brought | {"dataset": {"path": f"{authors.results}/motion/dataset"}},
    )
    study.run()
    study.surefoot("pack", "results", "--out", pack := tmp_path / "second.zip", "--with-data")
    paths = [str(each).encode() for each in (data.parent, authors.folder, tmp_path)]
    assert not [n for n, each in members(pack).items() if any(path in each for path in paths)]
    done, table = reproduced(pack, tmp_path / "again")
    assert (done.returncode, statuses(table)) == (0, {"identical"}), done.stdout


@pytest.mark.slow
def test_a_pack_with_images_and_data_needs_no_network_and_no_cache(authors, stock, tmp_path):
    pack = tmp_path / "whole.zip"
    authors.surefoot("pack", "results", "--out", pack, "--with-data", "--with-images")
    stranger = ["unshare", "--map-user=65534", "--map-group=65534", "--net", "env", "USER=reader"]
    stranger += [f"HOME={tmp_path}", f"SUREFOOT_CACHE={tmp_path}/cache"]
    stock.run(*stranger, "surefoot", "reproduce", pack, "--out", "again", "--full", cwd=tmp_path)
    assert statuses(read_json(tmp_path / "again/reproduction.json")) == {"identical"}
