"""Two variants, two seeds and two tasks give one table, by the user's own route."""

import csv
import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from scipy import stats

from harness import TINY_XLNET, Study
from made_up_tasks import write_table
from surefoot.config.dotted import merged
from surefoot.disk import checksum
from surefoot.wording.scores import shown

VARIANTS = {"usual": {}, "slow 0.1": {"xlnet.train.learning_rate": 0.0001}}
HEADLINES = {"places": "accuracy", "sizes": "pearson"}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    study, tasks = Study(tmp_path_factory.mktemp("grid")), []
    for name, task in zip(HEADLINES, ("classification", "regression"), strict=True):
        table = write_table(task, tmp_path_factory.mktemp(task))
        tasks.append({"name": name, "task": task, "table": str(table), "epochs": 0.2})
    xlnet = merged(TINY_XLNET, {"finetune": {"rate_factors": [[1, 1]]}})
    study.config = {
        "xlnet": merged(xlnet, {"finetune": tasks}),
        "variants": VARIANTS,
        "seeds": [0, 1],
    }
    study.plan = study.configure(**study.config).run("--dry-run")
    study.run()
    return study


def test_the_table_agrees_with_each_runs_metrics_and_fits_the_page(grid, in_latex):
    table, text = grid.read("comparison.json"), in_latex(grid.results / "comparison.tex")
    with (grid.results / "comparison.csv").open() as file:
        sheet = {line["row"]: line for line in csv.DictReader(file)}
    assert (
        list(sheet) == list(table["rows"]) == [*sorted(VARIANTS), "unigram", "baseline", "linear"]
    )
    assert (grid.results / "comparison.tex").read_text().count(r"\begin{tabular}") == 1
    for task, metric in HEADLINES.items():
        for variant, arm, row in (
            *((v, "pretrained", v) for v in VARIANTS),
            ("usual", *["baseline"] * 2),
        ):
            runs = (
                f"runs/{variant}-seed{seed}/xlnet/finetune/{task}/metrics.json" for seed in "01"
            )
            means = [grid.read(run)["rows"][arm][metric]["mean"] for run in runs]
            score = table["rows"][row][f"{task}.{metric}"]
            assert (score["mean"], score["sd"], score["n"]) == pytest.approx(
                (np.mean(means), np.std(means, ddof=1), 2)
            )
            margin = stats.t.ppf(0.975, 1) * stats.sem(means)
            assert score["high"] == pytest.approx(min(1, np.mean(means) + margin))
            assert float(sheet[row][f"{task}.{metric}_mean"]) == score["mean"]
            assert shown(score).replace("-", "\u2212").replace(" ", "") in text.replace(" ", "")


def test_the_tasks_share_one_pretraining_and_one_table(grid, in_latex, browse):
    assert len(list(grid.results.glob("store/pretrain/[!.]*"))) == 4
    run = "runs/usual-seed0"
    both, one = (grid.read(f"{run}/xlnet/finetune/{n}metrics.json") for n in ("", "sizes/"))
    assert both["gain"]["sizes.pearson"] == one["gain"]["pearson"]
    text = in_latex(grid.results / run / "xlnet/finetune/metrics.tex")
    assert all(words in text for words in ("places", "sizes", "gain"))
    page = browse(grid.results / run / "report.html", width=390)
    table = Path(grid.config["xlnet"]["finetune"][1]["table"])
    assert f"{table} {checksum(table)[:16]}" in page["text"]
    assert all(f"The labelled table of {task} had" in page["text"] for task in HEADLINES)
    assert (page["overflows"], page["smallest"] >= 9) == ([], True)


def test_the_page_links_to_each_report_offers_the_table_and_calls_poor_runs_poor(
    grid, browse, on_paper
):
    page = browse(grid.results / "report.html", width=390)
    reports = {Path(unquote(urlparse(link).path)) for link in page["links"]}
    assert reports == set(grid.results.glob("runs/*/report.html"))
    assert (len(reports), len(page["downloads"])) == (4, 3)
    assert "All of these runs are poor." in page["text"]
    assert "validation Pearson's r on sizes" in page["text"]
    assert (page["overflows"], page["smallest"] >= 9) == ([], True)
    assert "Variants and baselines" in on_paper(grid.results / "report.html")


def test_compare_writes_the_same_table_and_keeps_a_users_file(grid, tmp_path):
    (tmp_path / "v1.2.csv").write_text("mine")
    screen = grid.surefoot("compare", "results", "--out", tmp_path / "v1.2.html")
    assert max(len(line) for line in screen.splitlines() if str(tmp_path) not in line) <= 100
    (kept,) = set(tmp_path.glob("*csv*")) - {tmp_path / "v1.2.csv"}
    assert kept.read_text() == "mine"
    theirs = (tmp_path / "v1.2.csv").read_text()
    assert theirs == (grid.results / "comparison.csv").read_text()
    assert all((tmp_path / f"v1.2{suffix}").exists() for suffix in (".json", ".tex"))
    runs = sorted(grid.results.glob("runs/usual*"))
    assert "Your" not in grid.surefoot("compare", *runs, "--out", tmp_path / "v1.2.html")


def test_a_dry_run_ends_with_a_short_account(grid):
    assert len(grid.plan.splitlines()) < 15
    assert all(words in grid.plan for words in ("Kept: nothing", "pretrain (4)", "unknown until"))
    longer = merged(grid.config, {"xlnet": {"train": {"steps": 600}}})
    plan = " ".join(grid.configure(**longer).run("--dry-run").split())
    grid.configure(**grid.config)
    tokens = grid.read("xlnet/records/manifest.json")["facts"]["training_tokens"]
    assert f"Data: {tokens:,} training tokens" in plan
    assert f"pretrain 600 steps ({600 * 2 * 16 / tokens:.1f} epochs)" in plan
    assert re.search(r"Kept: [^.]*gather_records.* about .* of jobs and .* earlier rehearsal", plan)


def test_a_task_that_leaves_the_list_leaves_no_scores_behind(grid, tmp_path):
    xlnet = grid.config["xlnet"] | {"finetune": grid.config["xlnet"]["finetune"][:1]}
    assert "finetune" not in grid.configure(**grid.config | {"xlnet": xlnet}).planned()
    grid.run()
    folder = grid.results / "runs/usual-seed0/xlnet/finetune"
    assert (list(folder.glob("sizes/*")), (folder / "places/classifier").is_dir()) == ([], True)
    assert "sizes" not in (grid.results / "comparison.csv").read_text()
