"""A stranger computes a pack's results again."""

import hashlib
import json
import re
import shutil
import subprocess
from zipfile import ZipFile

import pytest
import safetensors.numpy

from harness import TINY_MOTION, TINY_XLNET, Study, surefoot
from packs import members, replace_in
from surefoot.artifacts import Artifact
from surefoot.disk import checksum, files_under, read_json, write_json
from surefoot.disk.self_checksums import fill_in
from surefoot.sharing.archive import SUMS, writing_pack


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
