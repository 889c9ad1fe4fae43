"""Variants, seeds and fine-tuning, each added to a study that has finished."""

import csv
import json
import os
import re
import shutil
import subprocess

import pytest
import torch

from harness import TINY_XLNET, Study, surefoot
from surefoot import ROOT
from surefoot.config.dotted import merged
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.variants import runs_of
from surefoot.report.results import Results
from surefoot.wording.quantities import duration

RATES = {"slow": {"xlnet.train.learning_rate": 0.001}, "usual": {}}
RUNS = ["slow-seed0", "slow-seed1", "usual-seed0", "usual-seed1"]
GRID = {"xlnet": TINY_XLNET, "variants": RATES, "seeds": [0, 1]}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("grid")).configure(**GRID)
    study.screen = study.run()
    return study


@pytest.fixture
def study(grid):
    yield grid
    grid.configure(**GRID)


def test_two_rates_and_two_seeds_write_their_records_once(grid):
    assert len(re.findall(r"write_records\w*: done", grid.screen)) == 1
    runs = [grid.results / "runs" / name for name in RUNS]
    assert len({next(run.glob("xlnet/records/*/train*")).stat().st_ino for run in runs}) == 1
    assert not [path for path in (grid.results / "runs").rglob("*") if path.is_symlink()]
    assert (grid.results / "xlnet/records/corpus_info.json").exists()
    assert len({(run / "xlnet/model/model.safetensors").read_bytes() for run in runs}) == 4
    made = [json.loads((run / "xlnet/model/manifest.json").read_text()) for run in runs]
    assert [(m["settings"]["train"]["learning_rate"], m["seed"]) for m in made] == [
        (0.001, 0), (0.001, 1), (0.004, 0), (0.004, 1),
    ]  # fmt: skip
    assert "Nothing to be done" in grid.run()


def test_adding_removing_or_renaming_variants_retrains_no_other(study):
    variants = [
        {"name": "new", "xlnet": {"train": {"steps": 7}}},
        {"name": "renamed", **RATES["slow"]},
    ]
    planned = study.configure(**GRID | {"variants": variants}).run("-np")
    assert [planned.count(f"rule {rule}:") for rule in ("pretrain", "write_records")] == [2, 0]
    assert not study.configure(xlnet=TINY_XLNET).planned("xlnet")


def test_compare_shows_what_differs_and_overlays_the_curves(grid, browse, tmp_path):
    done = surefoot("compare", grid.results, cwd=tmp_path)
    differing = done.stdout.partition("Scores")[0].strip().splitlines()
    assert [line.split()[-2:] for line in differing] == [
        ["seed", "xlnet.train.learning_rate"],
        *([seed, rate] for rate in ("0.001", "0.004") for seed in "01"),
    ], done.stderr
    assert "warning" not in done.stdout
    page = browse(grid.results / "report.html")
    assert page["pictures"] == {"drawn": 1, "broken": 0}
    assert all(name in page["text"] for name in RUNS)
    for shown in (done.stdout, page["text"]):
        assert re.search(
            r'(slow|usual)" has the lowest held-out loss.*over the seeds', " ".join(shown.split())
        )


def test_a_variants_mistakes_are_named_with_it():
    config = {
        "xlnet": {"preset": "demo"},
        "variants": {"a": {"xlnet.train.step": 1}, "b": {"results": "x"}},
    }
    with pytest.raises(ConfigError) as failure:
        runs_of(resolve(config), config)
    assert [m.setting for m in failure.value.mistakes] == [
        "variants.a.xlnet.train.step",
        "variants.b.results",
    ]


def test_a_table_is_fine_tuned_on_without_retraining_and_transformers_agrees(
    study, stories, browse
):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    lines = sorted(set(stories.read_text().split("\n")) - {""})[::3][:150]
    lines = [" ".join(line.split()[::-1]) for line in lines]  # Pretraining must not have seen them.
    rows = [
        (f"={line}", lines[n // 2] * (n % 3), "<b>long" if len(line) > 45 else "short")
        for n, line in enumerate(lines)
    ]
    with (study.folder / "{1} <x>.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "text2", "label"), *rows])
    finetune = {"table": "{1} <x>.csv", "steps": 60, "max_len": 48, "learning_rate": 0.01}
    study.configure(xlnet=merged(TINY_XLNET, {"finetune": finetune}))
    assert "pretrain" not in study.planned()
    screen = study.run()
    costs = Results.of(study.results).steps["rehearse_xlnet"].facts
    first, second = (costs[f"finetune_pretrained_{repeat}"]["seconds"] for repeat in (0, 1))
    whole = costs["pretrain"]["seconds"] + 2 * first + 2 * second
    assert f"in all, about {duration(whole)} of jobs" in screen
    assert screen.index("rehearse_xlnet: done") < screen.index("] finetune_")
    metrics, folder = study.read("xlnet/finetune/metrics.json"), study.results / "xlnet/finetune"
    for row in ("pretrained", "baseline", "linear"):
        assert list(metrics["rows"][row]) == ["accuracy", "macro_f1", "matthews"]
    with (folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        ours = list(csv.DictReader(file))
    assert all(row["text"].startswith("'=") for row in ours)
    model = AutoModelForSequenceClassification.from_pretrained(folder / "classifier")
    texts = [(row["text"][1:], row["text2"]) if row["text2"] else row["text"][1:] for row in ours]
    batch = AutoTokenizer.from_pretrained(folder / "classifier")(
        texts, padding=True, truncation=True, return_tensors="pt"
    )
    with torch.no_grad():
        theirs = [model.config.id2label[n] for n in model(**batch).logits.argmax(1).tolist()]
    assert theirs == [row["predicted"] for row in ours]
    assert set(theirs) == {"<b>long", "short"}
    assert "Its labels are &#60;b&#62;long, short." in (folder / "classifier/README.md").read_text()
    report = browse(study.results / "report.html")["text"]
    assert ("<b>long, short" in report, "60 steps of 16 rows" in report) == (True, True)
    assert ("baseline, chosen" in report, "logistic regression gives" in report) == (True, True)

    with (study.folder / "new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("A", "text2"), *((r["text"][1:], r["text2"]) for r in ours)])
    study.surefoot("predict", folder / "classifier", "new.csv", "--columns.text=A", "--out=a/b.csv")
    with (study.folder / "a/b.csv").open(encoding="utf-8-sig") as file:
        assert [row["predicted"] for row in csv.DictReader(file)] == theirs


def test_another_workflow_uses_ours_as_a_module(tmp_path):
    manual = (ROOT / "docs/running.md").read_text()
    snakefile = re.search(r"```python\n(module .*?)```", manual, re.S)[1]
    (tmp_path / "Snakefile").write_text(snakefile.replace(".surefoot", str(ROOT)))
    (tmp_path / "my.yaml").write_text(json.dumps({"other": 1, "surefoot": {"xlnet": TINY_XLNET}}))
    command = [ROOT / "run", "snakemake", "-s", "Snakefile", "--cores=2", "--configfile=my.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "size.txt").read_text().endswith("spiece.model\n")
    assert (tmp_path / "results/outline.json").exists()
    assert "Done in" in done.stderr.splitlines()[-2]
    (tmp_path / "old.txt").write_bytes("Größe\n".encode("latin-1"))
    (tmp_path / "my.yaml").write_text('{"surefoot": {"xlnet": {"corpus": {"files": "old.txt"}}}}')
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "is not utf-8 text" in done.stderr.splitlines()[-1]) == (1, True)
    assert (tmp_path / "results/xlnet/tokenizer/spiece.model").exists()


def test_captures_with_odd_names_in_the_studys_own_folder_are_imported_once(takes, tmp_path):
    study = Study(shutil.copytree(takes, tmp_path / "study"))
    names = {b"a{1}": "a{1}", b"<x>": "<x>", b"b\xfcckt": "bückt"}
    with (study.folder / "captions.tsv").open("a", encoding="utf-8") as table:
        for take, (name, written) in zip(
            sorted(study.folder.glob("*.bvh")), names.items(), strict=False
        ):
            take.rename(take.with_name(os.fsdecode(name + b".bvh")))
            print(written, "moves", sep="\t", file=table)
    source = {"path": ".", "captions": "captions.tsv"}
    study.configure(motion={"preset": "demo", "dataset": {"sources": [source]}}).run(
        "motion_dataset"
    )
    imported = {path.stem for path in study.results.glob("motion/dataset/new_joints/*.npy")}
    assert imported >= set(names.values())
    assert study.planned("motion_dataset") == set()
