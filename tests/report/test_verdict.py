"""The report's opening words, and a comparison's conclusion, follow from the scores."""

from types import SimpleNamespace

import pytest

from surefoot.artifacts.verdict import findings, verdict
from surefoot.report.conclusion import conclusions


def motion(ours, movement=1.0):
    scores = {"real": 0.9, "shuffled": 0.1, "frozen": 0.64, "stage3": ours}
    rows = {
        row: {"r_precision_3": {"mean": score}, "movement": {"mean": movement}}
        for row, score in scores.items()
    }
    return {"evaluate": {"rows": rows}}


def pretraining(loss):
    return {"pretrain": {"tokenizer": "t", "metrics": {"val_loss": loss, "unigram_entropy": 6.0}}}


def finetuning(gain, linear):
    scores = {"pretrained": 0.8, "baseline": 0.8 - gain, "linear": linear}
    return {
        "judge": {
            "rows": {row: {"accuracy": {"mean": score}} for row, score in scores.items()},
            "gain": {"accuracy": {"mean": gain, "ci95": 0.02}},
            "protocol": {"baseline": "random weights"},
        }
    }


@pytest.mark.parametrize(
    ("facts", "grade", "words"),
    [
        (motion(0.8), "good", "follows its prompts"),
        (motion(0.54), "poor", "no better than a frozen pose"),
        (motion(0.09), "poor", "does not follow"),
        (motion(0.8, movement=0.2), "poor", "hardly move"),
        (pretraining(4.0), "good", "has learned to predict"),
        (pretraining(5.95), "poor", "little beyond word frequencies"),
        (pretraining(None), "unclear", "no score"),
        (finetuning(0.05, linear=0.7), "good", "helped on your table"),
        (finetuning(0.05, linear=0.85), "unclear", "a linear model does as well"),
        (finetuning(0.01, linear=0.7), "unclear", "no clear difference"),
        (finetuning(-0.05, linear=0.7), "poor", "did harm"),
    ],
)
def test_a_model_is_graded_against_its_baselines_and_the_screen_warns_of_a_poor_one(
    facts, grade, words
):
    (found,), (line,) = findings(facts, motion_lead_is_clear=True), verdict(facts)
    assert (found.grade, words in found.headline) == (grade, True)
    assert (words in line) == (grade == "poor")


def test_a_lead_that_could_be_chance_is_not_called_good():
    assert [each.grade for each in findings(motion(0.66), motion_lead_is_clear=False)] == [
        "unclear"
    ]


def conclusion(**losses):
    runs = {
        f"{variant}-seed{seed}": SimpleNamespace(
            facts=pretraining(loss),
            outline=SimpleNamespace(settings={"xlnet": variant, "seed": seed}),
        )
        for variant, of_seeds in losses.items()
        for seed, loss in enumerate(of_seeds)
    }
    (found,) = conclusions(runs)
    return found


def test_a_comparison_names_the_best_variant_and_weighs_its_lead_against_the_seeds():
    clear = conclusion(slow=[4.5, 4.51, 4.52], fast=[4.0, 4.01, 4.02])
    assert clear.startswith('"fast" has the lowest held-out loss, 4.010, and "slow" comes next')
    assert "The lead is clear: 0.500 ± 0.023, over the seeds." in clear
    assert "could be chance" in conclusion(slow=[4.0, 4.3, 4.6], fast=[3.9, 4.2, 4.5])
    assert "other training seeds is unknown" in conclusion(slow=[4.5], fast=[4.0])
    assert "between 4.000 and 4.200" in conclusion(only=[4.0, 4.2])
