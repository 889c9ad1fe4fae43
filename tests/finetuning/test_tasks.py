"""Each task learns, is scored as its reference scores it, and exports what it predicts."""

import csv
import json
import re
import shutil
import string
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import openpyxl
import pytest
import torch

from harness import Steps, TextBranch, run_step, surefoot
from made_up_tasks import as_conll, as_squad, corpus, paragraphs, sentences, write_rows, write_table
from surefoot.artifacts import Artifact, Machine
from surefoot.artifacts.manifest import step_config
from surefoot.config.dotted import merged
from surefoot.disk import read_json
from surefoot.errors import UserError
from surefoot.finetuning.labelled import Example, Labelled
from surefoot.finetuning.model_card import write_card
from surefoot.finetuning.tasks import TASKS
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.selftest.pretend_gpu import PretendGpu
from surefoot.text.encoding import Encoder
from surefoot.use.predicting import Predictor, Request, label_table
from surefoot.xlnet.export import described, tokenizer_of

pytestmark = pytest.mark.lengthy

MAX_LEN = 14
TRAINING = {"steps": 60, "save_steps": 60, "learning_rate": 0.003, "rate_factors": [[1, 1]]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    (text := tmp_path_factory.mktemp("words") / "words.txt").write_text(corpus())
    shape = {"model": {"d_model": 64, "n_head": 4}, "train": {"init": "original"}}
    words = TextBranch(text.parent, text, tokenizer={"vocab_size": 83}, **shape)

    def steps_of(task, table=None, branch=words, **finetune):
        table = table or write_table(task, tmp_path_factory.mktemp(task))
        finetune = TRAINING | {"task": task, "table": str(table), "max_len": MAX_LEN} | finetune
        return Steps(branch.folder, merged(branch.config, {"xlnet": {"finetune": finetune}}))

    return cache(steps_of)


def verdict_of(study, task):
    """The folder, and the rows of its `predictions.csv`."""
    folder = (study(task, steps=160) if task == "answering" else study(task)).make("judge")
    return folder, rows_of(folder / "predictions.csv")


def rows_of(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def in_transformers(folder, name):
    import transformers

    model, found = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    assert not any(found.values())
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(folder)


def squad_scores(predicted, answers):
    """The rules of SQuAD's evaluation, from their description."""

    def words(text):
        bare = "".join(each for each in text.lower() if each not in string.punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", bare).split()

    def f1(ours, theirs):
        shared = (Counter(ours) & Counter(theirs)).total()
        return 2 * shared / (len(ours) + len(theirs)) if ours and theirs else ours == theirs

    ours, truths = words(predicted), [words(each) for each in answers or [""]]
    return ours in truths, max(f1(ours, truth) for truth in truths)


def reference_scores(task, labels, truth, guess):
    from scipy import stats
    from seqeval import metrics as seqeval
    from torchmetrics.functional import classification, mean_squared_error

    if task == "classification":
        given = torch.tensor(guess), torch.tensor(truth), len(labels)
        return [
            classification.multiclass_accuracy(*given, average="micro"),
            classification.multiclass_f1_score(*given, average="macro"),
            classification.multiclass_matthews_corrcoef(*given),
        ]
    if task == "regression":
        error = mean_squared_error(*torch.tensor([truth, guess], dtype=torch.float64), False)
        ranks = stats.rankdata([truth, guess], axis=1)
        return [np.corrcoef(truth, guess)[0, 1], np.corrcoef(ranks)[0, 1], error]
    if task == "tagging":
        named = [[[labels[tag] for tag in tags] for tags in each] for each in (truth, guess)]
        scorers = seqeval.f1_score, seqeval.precision_score, seqeval.recall_score
        return [scorer(*named) for scorer in scorers]
    both = zip(guess, truth, strict=True)
    return np.mean([squad_scores(said, [text for _, text in real]) for said, real in both], 0)


@pytest.mark.parametrize(
    ("task", "score"),
    [
        ("classification", "accuracy"),
        ("regression", "pearson"),
        ("tagging", "entity_f1"),
        ("answering", "exact_match"),
    ],
)
def test_a_made_up_task_is_learnt(study, task, score):
    folder, _ = verdict_of(study, task)
    rows = read_json(folder / "metrics.json")["rows"]
    assert rows["pretrained"][score]["mean"] > 0.9
    assert list(rows) == [
        "pretrained",
        "baseline",
        *(["linear"] if task == "classification" else []),
    ]


@pytest.mark.parametrize("task", TASKS)
def test_each_score_of_poor_predictions_is_its_reference_scorers(task):
    rng, labels = np.random.default_rng(0), ["O", "B-A", "I-A", "B-B", "I-B", "E-B", "S-A"]
    words = ["The", "a", "cat,", "Cat", "sat", "on-it", "."]

    def phrase():
        return " ".join(rng.choice(words, rng.integers(3)))

    draw = {
        "classification": lambda: int(rng.integers(7)),
        "regression": lambda: round(rng.normal(), 1),
        "tagging": lambda: rng.integers(7, size=6).tolist(),
        "answering": phrase,
    }[task]
    truth, guess = ([draw() for _ in range(200)] for _ in range(2))
    if task == "answering":
        truth = [[(0, phrase()) for _ in range(rng.integers(3))] for _ in truth]
    ours = TASKS[task](labels)
    scores = ours.scores(ours.tallies([Example("", "", label) for label in truth], guess))
    expected = list(map(float, reference_scores(task, labels, truth, guess)))
    assert list(scores.values()) == pytest.approx(expected, abs=1e-6)
    assert all(0 < abs(score) != 1 for score in expected)


def test_the_verdict_holds_the_reference_scores_of_the_stored_predictions(study):
    steps = study("regression")
    truth = [
        row.label for row in Labelled.of(Artifact.open(steps.make("read_labels"))).splits["test"]
    ]
    guesses = (read_json(steps.make(f"finetune_baseline_{n}") / "predictions.json") for n in (0, 1))
    expected = np.mean([reference_scores("regression", [], truth, each) for each in guesses], 0)
    scores = read_json(steps.make("judge") / "metrics.json")["rows"]["baseline"]
    assert [score["mean"] for score in scores.values()] == pytest.approx(expected)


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


def predict_on_the_card(folder):
    (code,) = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    exec(code, names := {"folder": str(folder)})
    return names["predict"]


def predicted(model, folder, rows, header):
    write_rows(folder / "new.csv", rows, header)
    done = surefoot("predict", model, folder / "new.csv", "--out", folder / "out.csv")
    assert done.returncode == 0, done.stderr
    return rows_of(folder / "out.csv")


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


@pytest.mark.parametrize(
    ("answer", "said", "scores"),
    [
        ("两只黑猫", "有两只黑猫。", (0, 8 / 9)),
        ("แมวดำ", "แมว", (0, 0.75)),
        ("3只猫", "「3只猫」", (1, 1)),
    ],
)
def test_an_answer_in_a_script_without_spaces_is_scored_by_character(answer, said, scores):
    task = TASKS["answering"](["answer"])
    assert task.tally(Example("", "", [(0, answer)]), said) == pytest.approx(scores)


def test_predict_reads_python_lists_and_leaves_the_users_numbers(study, tmp_path):
    model, (tagged,) = verdict_of(study, "tagging")[0] / "classifier", sentences(1)
    cells = ["-1.5e-3", "-5%", "+1,234.50", "-", "-1+1"]
    rows = predicted(model, tmp_path, [([w for w, _ in tagged], n) for n in cells], ["tokens", "n"])
    assert json.loads(rows[0]["predicted"]) == [tag for _, tag in tagged]
    assert [row["n"] for row in rows] == [*cells[:-1], "'-1+1"]


def test_a_huge_cell_is_cut_before_it_is_encoded(study):
    folder = verdict_of(study, "classification")[0] / "classifier"
    predictor, text = Predictor(Artifact.open(folder)), "apple market ball "
    (short,), (long,) = (
        predictor.task.windows(Example(text * count, "", None), predictor.tokenizer, MAX_LEN)
        for count in (10, 500_000)
    )
    assert (long.ids.tolist(), long.is_truncated) == (short.ids.tolist(), True)


def test_a_model_learns_that_a_passage_has_no_answer(study, tmp_path):
    (table := tmp_path / "a.json").write_text(as_squad(paragraphs(without_answers=True)))
    made = Artifact.open(study("answering", table, steps=160).make("finetune_pretrained_0"))
    assert made.facts["validation"]["exact_match"] > 0.9
    assert "" in read_json(made.file("predictions.json"))
    folder = study("answering", table, steps=160).make("judge")
    predict, rows = predict_on_the_card(folder / "classifier"), rows_of(folder / "predictions.csv")
    assert [predict(r["context"], r["question"]) for r in rows] == [r["predicted"] for r in rows]


def test_xquad_runs_and_its_windows_hold_its_answers(study, shared, text_branch):
    xquad = shared / "data/tasks/xquad.en.json"
    steps = study(
        "answering", xquad, text_branch, steps=2, max_len=64, test_share=0.04, val_share=0.02
    )
    table = Labelled.of(Artifact.open(steps.make("read_labels")))
    test = table.splits["test"]
    assert sum(map(len, table.splits.values())) == 1190
    answers = read_json(steps.make("finetune_baseline_0") / "predictions.json")
    assert all(answer in row.text for answer, row in zip(answers, test, strict=True))
    task = TASKS["answering"](table.labels)
    tokenizer = tokenizer_of(Encoder.of(Artifact.open(text_branch.tokenizer)))
    perfect = []
    for row in (test := table.splits["train"][::5]):
        windows = task.windows(row, tokenizer, 512)
        logits = [np.zeros((len(window.ids), 2)) for window in windows]
        for window, each in zip(windows, logits, strict=True):
            each[-1 - task.targets(row, window), [0, 1]] = 50
        perfect.append(task.predict(row, windows, logits).label)
    # An answer is lost if it is longer than the longest span, or ends within an unknown token.
    assert task.scores(task.tallies(test, perfect))["exact_match"] > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_a_step_is_the_sum_of_its_rows_and_never_waits_for_the_gpu(study, task, tmp_path):
    steps, waits = study(task), []
    for name in ("pretrain", "read_labels"):
        steps.make(name)
    wanted, inputs = steps.job("finetune_baseline_0", "finetune", steps=3, warmup_steps=1)

    class Watch(Callback):
        def on_step_start(self, loop):
            gpu.synchronisations.clear()

        def on_step_end(self, loop):
            self.task = loop.trainable
            waits.append(gpu.synchronisations.total())

    with PretendGpu() as gpu, watched_by(watch := Watch()):
        run_step("text.finetune", tmp_path / "gpu", wanted, Machine(gpus=1), **inputs)
    assert waits[1:] == [0, 0]
    with watched_by(watch):
        run_step("text.finetune", tmp_path / "cpu", wanted, **inputs)

    def loss(rows):
        batch = watch.task.batch(0, rows)
        return watch.task.loss(type(batch)(*map(torch.as_tensor, batch))).item()

    assert loss(range(16)) == pytest.approx(sum(loss([row]) for row in range(16)), rel=1e-5)


def test_each_side_goes_on_with_the_rates_that_its_own_validation_prefers(study):
    factors = (1e-4, 1e-4), (1, 1), (1e9, 1e9), (1e-4, 1)
    steps = study("classification", rate_factors=factors, steps=30)
    protocol = read_json(steps.make("judge") / "metrics.json")["protocol"]
    for arm in ("pretrained", "baseline"):
        first, second = (Artifact.open(steps.make(f"finetune_{arm}_{n}")) for n in (0, 1))
        scores = [trial["validation"]["macro_f1"] for trial in protocol["trials"][arm]]
        assert scores[1] == first.facts["validation"]["macro_f1"] > max(scores[::2])
        assert protocol["rates"][arm] == {"learning_rate": 0.003, "embedding_rate_factor": 1}
        assert [trial["rates"] for trial in second.facts["trials"]] == [protocol["rates"][arm]]
        assert "diverged with learning_rate 3e+06" in first.manifest.notices[0]
    alone = study("classification", steps=30).make("finetune_baseline_0")
    assert (alone / "model.safetensors").read_bytes() == first.file(
        "model.safetensors"
    ).read_bytes()
    with pytest.raises(UserError, match=r"learning_rate .* is too high"):
        study("classification", rate_factors=((1e9, 1), (1e9, 2))).make("finetune_baseline_0")


def test_a_search_that_is_interrupted_in_its_second_training_ends_the_same(study, tmp_path):
    steps, begun = study("regression", rate_factors=((1e-4, 1), (1, 1)), steps=6, save_steps=2), []
    straight = Artifact.open(steps.make("finetune_baseline_0"))
    wanted, inputs = steps.job("finetune_baseline_0", "finetune")

    class Interrupt(Callback):
        def on_step_start(self, loop):
            begun.append(loop.step)
            if len(begun) == 10:
                raise KeyboardInterrupt

    with watched_by(Interrupt()):
        with pytest.raises(KeyboardInterrupt):
            run_step("text.finetune", tmp_path / "out", wanted, **inputs)
        resumed = Artifact.open(run_step("text.finetune", tmp_path / "out", wanted, **inputs))
    assert (begun[10:], resumed.digest) == ([2, 3, 4, 5], straight.digest)


def test_the_user_learns_when_the_linear_baseline_wins_or_no_rates_were_chosen(study):
    verdict = Artifact.open(study("classification", steps=1).make("judge"))
    linear = verdict.facts["rows"]["linear"]["accuracy"]
    assert (linear["mean"], linear["ci95"], linear["n"]) == (1, 0, 1)
    assert "TF-IDF with logistic regression does better" in verdict.manifest.notices[-2]
    assert verdict.manifest.notices[-1].startswith("Neither side chose its rates")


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
