"""An export gives in transformers, and by its model card, what it gave in surefoot."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch

from finetuned import MAX_LEN, predict_on_the_card, predicted, verdict_of
from made_up_tasks import as_conll, sentences
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.disk import read_json
from surefoot.finetuning.labelled import Example
from surefoot.finetuning.model_card import write_card
from surefoot.finetuning.tasks import TASKS
from surefoot.use.predicting import Predictor
from surefoot.xlnet.export import described

pytestmark = pytest.mark.lengthy


def in_transformers(folder, name):
    import transformers

    model, found = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    assert not any(found.values())
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_transformers_gives_our_classes_probabilities_and_numbers(study, task):
    folder, rows = verdict_of(study, task)
    model, tokenizer = in_transformers(folder / "classifier", "AutoModelForSequenceClassification")
    texts = [row["text"] for row in rows]
    logits = model(**tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits
    if task == "regression":
        ours = [float(row["predicted"]) for row in rows]
        assert ours == pytest.approx(logits[:, 0].tolist(), abs=0.01)
        assert ours == pytest.approx([float(row["label"]) for row in rows], abs=40)
    else:
        names = list(model.config.id2label.values())
        assert [row["predicted"] for row in rows] == [names[n] for n in logits.argmax(1)]
        ours = [[float(row[f"probability_{name}"]) for name in names] for row in rows]
        np.testing.assert_allclose(ours, logits.softmax(1), atol=1e-5)


def test_transformers_gives_our_tags(study):
    folder, rows = verdict_of(study, "tagging")
    model, tokenizer = in_transformers(folder / "classifier", "AutoModelForTokenClassification")
    fitting = 0
    for row in rows:
        words, tags, ours = (json.loads(row[c]) for c in ("tokens", "predicted", "probabilities"))
        given = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        assert len(tags) == len(words)
        if given.input_ids.shape[1] <= MAX_LEN:
            firsts = [given.word_ids().index(word) for word in range(len(words))]
            theirs, best = model(**given).logits[0, firsts].softmax(1).max(1)
            assert tags == [model.config.id2label[number] for number in best.tolist()]
            assert ours == pytest.approx(theirs.tolist(), abs=1e-5)
            fitting += 1
    assert 5 < fitting < len(rows)


def test_transformers_gives_our_answers_over_the_same_windows(study):
    folder, rows = verdict_of(study, "answering")
    model, tokenizer = in_transformers(folder / "classifier", "AutoModelForQuestionAnswering")
    assert type(model).__name__ == "XLNetForQuestionAnsweringSimple"
    most_windows = 0
    for row in rows:
        room = MAX_LEN - 3 - len(tokenizer.tokenize(row["question"]))
        given = tokenizer(
            row["context"], row["question"], truncation="only_first", stride=room // 2,
            return_overflowing_tokens=True, return_offsets_mapping=True,
        )  # fmt: skip
        spans = []
        for window, offsets in enumerate(given.offset_mapping):
            inputs = {k: torch.tensor([given[k][window]]) for k in tokenizer.model_input_names}
            found, count = model(**inputs), given.sequence_ids(window).count(0)
            starts, ends = (
                x[0].softmax(0).tolist() for x in (found.start_logits, found.end_logits)
            )
            spans += [
                (starts[first] * ends[last], row["context"][offsets[first][0] : offsets[last][1]])
                for last in range(count)
                for first in range(last + 1)
            ]
        probability, answer = max(spans)
        assert row["predicted"] == answer.strip()
        assert float(row["probability"]) == pytest.approx(probability, abs=1e-5)
        most_windows = max(most_windows, len(given.input_ids))
    assert most_windows > 1


@pytest.mark.parametrize("task", TASKS)
def test_the_example_on_the_card_gives_the_answers_of_predict(study, task, tmp_path):
    folder, tested = verdict_of(study, task)
    if task == "tagging":
        words = (json.loads(row["tokens"]) for row in tested)
        inputs = [["{}, {} {}.".format(*each)] for each in words] + [["北京 3.5"], ["(Jo's)..."]]
    elif task == "answering":
        inputs = [[row["context"], row["question"]] for row in tested]
        inputs += [[f"{text} {text}", f"{question} {text}"] for text, question in inputs[:5]]
    else:
        inputs = [[row["text"], other["text"]] for row, other in pairwise(tested)]
        inputs += [[row["text"], ""] for row in tested]
    header = {"tagging": ["text"], "answering": ["context", "question"]}.get(
        task, ["text", "text2"]
    )
    rows = predicted(folder / "classifier", tmp_path, inputs, header)
    ours = [row["predicted"] for row in rows]
    predict = predict_on_the_card(folder / "classifier")
    theirs = [predict(*filter(None, each)) for each in inputs]
    if task == "regression":
        assert list(map(float, ours)) == pytest.approx(theirs, abs=0.01)
    elif task == "tagging":  # The example reads one window.
        _, tokenizer = in_transformers(folder / "classifier", "AutoModelForTokenClassification")
        fit = [n for n, (text,) in enumerate(inputs) if len(tokenizer(text).input_ids) <= MAX_LEN]
        assert [json.loads(ours[n]) for n in fit] == [theirs[n] for n in fit]
        assert len({str(theirs[n]) for n in fit}) > 3
    else:
        assert ours == theirs


def test_the_pipeline_joins_a_words_pieces_into_the_entity_that_predict_finds(
    study, text_branch, tmp_path
):
    from transformers import pipeline

    made = [[*each[:4], (",", "O"), ("dalmont", "B-LOC"), (".", "O")] for each in sentences()]
    (table := tmp_path / "a.conll").write_text(as_conll(made))
    model = study("tagging", table, max_len=64).make("judge") / "classifier"
    text = "the doctor, dalmont."
    (row,) = predicted(model, tmp_path, [[text]], ["text"])
    found = pipeline("token-classification", str(model), aggregation_strategy="simple")(text)
    entities = [[text[each["start"] : each["end"]], each["entity_group"]] for each in found]
    assert entities == json.loads(row["entities"]) == [["the doctor", "PER"], ["dalmont", "LOC"]]


def test_a_tagger_of_the_first_format_is_read_where_it_has_learnt_its_tags(study, tmp_path):
    model = shutil.copytree(verdict_of(study, "tagging")[0] / "classifier", tmp_path / "old")
    tagged = {}
    for version in (2, 1):
        predictor = Predictor(Artifact.open(model))
        (window,) = predictor.task.windows(Example("market\t,", "", None), predictor.tokenizer, 9)
        tagged[version] = window.places[:, 2].tolist()
        manifest = read_json(model / "manifest.json")
        manifest["facts"].pop("format_version", None)
        (model / "manifest.json").write_text(json.dumps(manifest))
    assert tagged == {2: [0, 2], 1: [0, 1]}


def test_the_card_of_a_baseline_claims_no_pretraining(study, tmp_path):
    steps = study("classification")
    verdict = read_json(steps.make("judge") / "metrics.json")
    cards = {}
    for arm in ("pretrained", "baseline"):
        verdict["protocol"]["exported"]["arm"] = arm
        write_card(
            tmp_path,
            described(Artifact.open(steps.make("pretrain"))),
            step_config(1, base_model="a/b"),
            verdict,
        )
        cards[arm] = (tmp_path / "README.md").read_text()
    assert ["Pretraining steps" in card for card in cards.values()] == [True, False]
    assert "random weights, and had no pretraining" in cards["baseline"]
