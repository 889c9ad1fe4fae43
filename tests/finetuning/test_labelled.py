"""The fine-tuning table, and the verdict on it."""

import csv

import numpy as np
import openpyxl
import pytest

from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.finetuning.intervals import compare_arms
from surefoot.finetuning.label_tables import read_tables
from surefoot.finetuning.tasks.classification import Classification

ROWS = [(f'"Téxt" {n}, said; he', ("spam", "ham", "eggs")[n % 3]) for n in range(60)]


def read_labelled(path, settings):
    return read_tables({"train": path}, settings).labelled


def read(path, rows, header=("text", "label"), above=(), **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows([*above, header, *rows])
    return read_labelled(path, FinetuneSettings())


def test_a_table_as_people_save_it_gives_the_same_splits(tmp_path):
    clean = read(tmp_path / "a.tsv", ROWS, delimiter="\t")
    assert [len(rows) for rows in clean.splits.values()] == [42, 6, 12]
    untidy = [
        (
            label.upper() if n < 3 else f" {label}",
            n,
            text.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
        )
        for n, (text, label) in enumerate(ROWS)
    ]
    header, title = ("Class", "id", "Sentence"), [["My survey"], []]
    assert read(tmp_path / "b.csv", [*untidy[::-1], ()], header, title, delimiter=";") == clean
    (tmp_path / "typed.tsv").write_text("text\tlabel\n" + "".join(f"{t}\t{y}\n" for t, y in ROWS))
    assert read_labelled(tmp_path / "typed.tsv", FinetuneSettings()) == clean
    book = openpyxl.Workbook()
    for row in (("TEXT", "LABEL"), *ROWS):
        book.active.append(row)
    book.save(tmp_path / "c.xlsx")
    assert read_labelled(tmp_path / "c.xlsx", FinetuneSettings()) == clean


def test_equal_texts_stay_in_one_split(tmp_path):
    again = [(text.upper(), "ham") for text, _ in ROWS]
    splits = read(tmp_path / "a.csv", ROWS + again).splits
    texts = [{example.text.lower() for example in rows} for rows in splits.values()]
    assert (sum(map(len, texts)), sum(map(len, splits.values()))) == (60, 120)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([*ROWS, ("", "ham")], "line 62, has no text"),
        ([(text, "same") for text, _ in ROWS], "has 1 label"),
        ([(text, n / 7) for n, (text, _) in enumerate(ROWS)], "Labels must be classes"),
        ([], "has no rows with label"),
    ],
)
def test_a_table_that_is_no_classification_task_is_refused(tmp_path, rows, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path / "a.csv", rows)


def test_macro_f1_gives_a_rare_class_its_full_weight():
    scores = Classification([]).scores(np.array([[0, 0], [0, 0], [0, 0], [1, 0]]))
    assert scores == pytest.approx({"accuracy": 0.75, "macro_f1": (6 / 7 + 0) / 2, "matthews": 0})


@pytest.mark.parametrize("rows_a_unit", [1, 25])
def test_luck_rarely_passes_for_a_gain_even_when_repeats_agree_and_rows_go_together(rows_a_unit):
    rng, units, gains = np.random.default_rng(0), np.arange(200) // rows_a_unit, []
    for _ in range(200):
        right = rng.uniform(size=(2, 200))[:, units, None]
        arms = {"pretrained": np.array([right[0]] * 2), "baseline": np.array([right[1]] * 2)}
        gain = compare_arms(lambda rows: {"share": rows.mean()}, arms, units.tolist())[1]["share"]
        gains.append(abs(gain["mean"]) > gain["ci95"])
    assert 3 <= sum(gains) <= 18  # 5% of them are 10.


def test_longer_texts_get_fewer_rows_a_batch_unless_the_user_names_a_size():
    assert [FinetuneSettings().rows_for(tokens) for tokens in (20, 80, 128, 512)] == [16, 16, 10, 8]
    assert FinetuneSettings(batch_size=32).rows_for(128) == 32
