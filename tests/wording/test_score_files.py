"""Intervals stay within their scores' ranges, and tables within the page."""

import csv

import numpy as np
import pytest

from surefoot.wording.score_files import write_scores
from surefoot.wording.scores import HEADINGS, described, shown, students_margin


def test_an_interval_ends_where_the_scores_range_does():
    wild = described("precision", values := [0, 0.706], students_margin(values))
    assert students_margin(values) == pytest.approx(4.485, abs=1e-3)
    assert (shown(wild), wild["n"]) == ("0.353 [0.000, 1.000]", 2)
    assert wild["sd"] == pytest.approx(np.std(values, ddof=1))
    assert (
        shown(described("task.matthews", [0.1, 0.5], 9, is_change=True)) == "0.300 [-2.000, 2.000]"
    )
    assert shown(described("caption_unseen_r_precision_3", [0.98], 0.1)) == "0.980 [0.880, 1.000]"
    assert shown(described("fid", [0.1], 0.3)) == "0.100 [0.000, 0.400]"
    assert shown(described("accuracy", [0.5, 0.6], 0.1)) == "0.550 ± 0.100"


def test_a_rows_name_stays_text_in_a_spreadsheet_and_in_latex(in_latex, tmp_path):
    rows = {r"=a_b\c%": {"fid": described("fid", [1], 0.25)}, "[x] & $y": {}}
    write_scores(tmp_path / "m.json", {"rows": rows}, "50% of #1")
    assert (tmp_path / "m.csv").read_text().splitlines()[1].startswith(r"'=a_b\c%,1.0,0.25,")
    text = in_latex(tmp_path / "m.tex")
    assert ("50% of #1" in text, r"b\c%" in text) == (True, True)


def test_the_largest_table_fits_a4_and_loses_no_cell(in_latex, tmp_path):
    rng, names = np.random.default_rng(0), ["W" * 60, *(f"rate=0.{n}-seed{n}" for n in range(63))]
    scores = [
        {
            m: described(m, rng.uniform(0, 90, 3).tolist(), 5, is_change=True)
            for m in HEADINGS
            if m in wide
        }
        for wide in [("fid", "mm_dist", "multimodality", "foot_sliding", "mpjpe_mm", "cider")] * 65
    ]
    scores[0]["matthews"] = described("matthews", [-0.9, -0.8], 0.5)
    result = {"rows": dict(zip(names, scores, strict=False)), "gain": scores[-1]}
    write_scores(tmp_path / "m.json", result, "A title")
    text = in_latex(tmp_path / "m.tex")
    assert all(words in text for words in ("A title", "gain", "n = 3"))
    cells = (each for row in scores for metric, each in row.items() if metric != "matthews")
    assert all(shown(each).replace(" ", "") in text.replace(" ", "") for each in cells)
    with (tmp_path / "m.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["row"], last["fid_n"]) == ("gain", "3")
    assert float(last["fid_sd"]) == scores[-1]["fid"]["sd"]
