"""Each kind of encoder learns each task, and its export gives the same in stock transformers."""

import json

import pytest
from transformers import AutoTokenizer

from finetuned import predict_on_the_card, rows_of
from harness import Steps
from made_up_encoders import KINDS, ON_THE_HUB
from made_up_tasks import classes, write_rows, write_table
from surefoot.artifacts import Artifact
from surefoot.encoder.finetuning import tokenizer_for
from surefoot.encoder.loading import save_tokenizer
from surefoot.finetuning.tasks.tagging import Tagging
from surefoot.use.predicting import Request, label_table

pytestmark = pytest.mark.lengthy
TRAINING = {
    "steps": 100,
    "batch_size": 16,
    "learning_rate": 4e-3,
    "repeats": 2,
    "rate_factors": [[1, 1]],
    "max_len": 40,
}
LEAST = {"classification": 0.9, "regression": 0.9, "tagging": 0.9, "answering": 0.4}


def by_the_card(predict, task, row):
    if task == "tagging":
        return json.dumps(predict(json.loads(row["tokens"])))
    return predict(*(row[name] for name in ("text", "context", "question") if name in row))


def assert_predict_and_the_card_agree(folder, task, tmp_path):
    tested = rows_of(folder / "predictions.csv")
    inputs = [name for name in ("text", "tokens", "context", "question") if name in tested[0]]
    table = write_rows(
        tmp_path / "new.csv", [[row[name] for name in inputs] for row in tested], inputs
    )
    label_table(Request(model=folder / "classifier", table=table, out=tmp_path / "out.csv"))
    read = float if task == "regression" else str
    wanted = [read(row["predicted"]) for row in tested]
    wanted = pytest.approx(wanted, rel=1e-5) if task == "regression" else wanted
    assert [read(row["predicted"]) for row in rows_of(tmp_path / "out.csv")] == wanted
    predict = predict_on_the_card(folder / "classifier")
    assert [by_the_card(predict, task, row) for row in tested] == wanted


@pytest.mark.parametrize("task", LEAST)
@pytest.mark.parametrize("kind", KINDS)
def test_a_task_is_learnt_and_predict_and_the_cards_code_agree(kind, task, steps_of, tmp_path):
    finetune = TRAINING | {"task": task, "table": str(write_table(task, tmp_path))}
    verdict = Artifact.open(folder := steps_of(kind, finetune=finetune).make("judge_encoder")).facts
    assert verdict["rows"]["pretrained"][verdict["protocol"]["headline"]]["mean"] > LEAST[task]
    assert ("baseline" in verdict["rows"], verdict["gain"]) == (False, {})
    assert_predict_and_the_card_agree(folder, task, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("task", LEAST)
@pytest.mark.parametrize("name", ON_THE_HUB)
def test_predict_and_the_card_agree_for_a_released_model(name, task, steps_of, tmp_path):
    finetune = TRAINING | {"steps": 6, "batch_size": 4, "learning_rate": 1e-4, "task": task}
    steps = steps_of(name, finetune=finetune | {"table": str(write_table(task, tmp_path))})
    assert_predict_and_the_card_agree(steps.make("judge_encoder"), task, tmp_path)


@pytest.mark.parametrize("kind", ["distilbert", "roberta"])
def test_test_rows_that_the_corpus_or_our_own_starting_model_saw_do_not_count(
    kind, steps_of, text, tmp_path
):
    seen = [(line, "A") for line in text.read_text().splitlines()[13:18]]
    table = write_rows(
        tmp_path / "train.csv", [(t, "AB"[n % 2]) for n, (t, _) in enumerate(classes())]
    )
    new = [(f"{t} zz", "AB"[n % 2]) for n, (t, _) in enumerate(classes(260)[200:])]
    finetune = {
        "table": str(table),
        "test_table": str(write_rows(tmp_path / "test.csv", seen + new)),
    }
    first = steps_of(kind, train={}, finetune=finetune, corpus={"files": str(text), "held_out": 0})
    again = {"model": {"path": str(first.make("export_encoder") / "model")}, "finetune": finetune}
    for steps in (first, Steps(tmp_path / "again", {"encoder": again})):
        assert Artifact.open(steps.make("find_seen_rows_encoder")).facts["seen"] == len(seen)


@pytest.mark.parametrize("kind", KINDS)
def test_a_taggers_words_get_the_pieces_that_they_have_in_running_text(kind, released, tmp_path):
    save_tokenizer(tokenizer_for(released[kind], Tagging([])), tmp_path)
    by_word, running = map(AutoTokenizer.from_pretrained, (tmp_path, released[kind]))
    words = by_word(["the", "doctor"], is_split_into_words=True).input_ids
    assert words == running(" the doctor").input_ids
