"""Each task learns, and is scored as its reference scores it."""

import re
import string
from collections import Counter

import numpy as np
import pytest
import torch

from finetuned import predict_on_the_card, rows_of, verdict_of
from harness import run_step
from made_up_tasks import as_squad, paragraphs
from surefoot.artifacts import Artifact, Machine
from surefoot.disk import read_json
from surefoot.finetuning.labelled import Example, Labelled
from surefoot.finetuning.tasks import TASKS
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.selftest.pretend_gpu import PretendGpu
from surefoot.text.encoding import Encoder
from surefoot.xlnet.export import tokenizer_of

pytestmark = pytest.mark.lengthy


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
