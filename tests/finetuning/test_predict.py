"""`surefoot predict` labels the tables that users have."""

import json

import openpyxl
import pytest

from finetuned import MAX_LEN, predicted, rows_of, verdict_of
from harness import surefoot
from made_up_tasks import as_conll, sentences, write_rows
from surefoot.artifacts import Artifact
from surefoot.finetuning.labelled import Example
from surefoot.finetuning.tasks import TASKS
from surefoot.use.predicting import Predictor, Request, label_table

pytestmark = pytest.mark.lengthy


def test_predict_reads_python_lists_and_leaves_the_users_numbers(study, tmp_path):
    model, (tagged,) = verdict_of(study, "tagging")[0] / "classifier", sentences(1)
    cells = ["-1.5e-3", "-5%", "+1,234.50", "-", "-1+1"]
    rows = predicted(model, tmp_path, [([w for w, _ in tagged], n) for n in cells], ["tokens", "n"])
    assert json.loads(rows[0]["predicted"]) == [tag for _, tag in tagged]
    assert [row["n"] for row in rows] == [*cells[:-1], "'-1+1"]


@pytest.mark.parametrize("task", TASKS)
def test_predict_keeps_every_column_and_repeats_the_verdicts_predictions(study, task, tmp_path):
    folder, before = verdict_of(study, task)
    out = tmp_path / "again.csv"
    label_table(Request(model=folder / "classifier", table=folder / "predictions.csv", out=out))
    for old, new in zip(before, rows_of(out), strict=True):
        assert old.items() < new.items()
        if task == "regression":
            assert float(new["predicted_2"]) == pytest.approx(float(old["predicted"]), abs=0.01)
        else:
            assert new["predicted_2"] == old["predicted"]


def test_predict_reads_a_workbook_with_the_users_headings(study, tmp_path, capsys):
    model, book = verdict_of(study, "classification")[0] / "classifier", openpyxl.Workbook()
    header = "Id", "Review", "Id"
    for row in (["Survey"], header, (1, "apple market  ball", "@x"), (), (2, None, "y")):
        book.active.append(row)
    book.save(table := tmp_path / "new.xlsx")
    out = tmp_path / "out.tsv"
    label_table(Request(model=model, table=table, out=out, columns={"text": "Review"}))
    lines = [line.split("\t") for line in out.read_text("utf-8-sig").splitlines()]
    assert [line[:4] for line in lines] == [
        [*header, "predicted"], ["1", "apple market  ball", "'@x", "MARKET"], ["2", "", "y", ""],
    ]  # fmt: skip
    assert "1 row(s) lack a text" in capsys.readouterr().err


def test_predict_tags_bare_tokens_and_running_text(study, tmp_path):
    model, (tagged,) = verdict_of(study, "tagging")[0] / "classifier", sentences(1)
    (tmp_path / "a.conll").write_text(as_conll([[(word,) for word, _ in tagged]]))
    write_rows(tmp_path / "b.csv", [[" ".join(word for word, _ in tagged)]], ["text"])
    for name in ("a.conll", "b.csv"):
        label_table(Request(model=model, table=tmp_path / name, out=tmp_path / "out.csv"))
        (row,) = rows_of(tmp_path / "out.csv")
        assert json.loads(row["predicted"]) == [tag for _, tag in tagged]
        assert ["the doctor", "PER"] in json.loads(row["entities"])


def test_a_huge_cell_is_cut_before_it_is_encoded(study):
    folder = verdict_of(study, "classification")[0] / "classifier"
    predictor, text = Predictor(Artifact.open(folder)), "apple market ball "
    (short,), (long,) = (
        predictor.task.windows(Example(text * count, "", None), predictor.tokenizer, MAX_LEN)
        for count in (10, 500_000)
    )
    assert (long.ids.tolist(), long.is_truncated) == (short.ids.tolist(), True)


def test_the_command_replaces_no_file_and_takes_only_a_fine_tuned_model(study, tmp_path):
    model = verdict_of(study, "classification")[0] / "classifier"
    table = write_rows(tmp_path / "a.csv", [["a market"]], ["text"])
    for given, out, words in (
        (model, table, "would be lost"),
        (study("classification").make("pretrain"), tmp_path / "b.csv", "not a fine-tuned model"),
    ):
        done = surefoot("predict", given, table, "--out", out)
        assert (done.returncode, words in done.stderr) == (1, True)
    assert rows_of(table) == [{"text": "a market"}]
