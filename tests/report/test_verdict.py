"""The report's opening words, and a comparison's conclusion, follow from the scores."""

from types import SimpleNamespace

import pytest

from surefoot.report.conclusion import conclusions
from surefoot.wording.verdict import findings, verdict


def motion(ours, movement=1.0, **earlier):
    scores = {"real": 0.9, "shuffled": 0.1, "frozen": 0.64, **earlier, "stage3": ours}
    rows = {
        row: {"r_precision_3": {"mean": score}, "movement": {"mean": movement}}
        for row, score in scores.items()
    }
    return {"evaluate": {"rows": rows, "protocol": {}}}


def pretraining(loss, start=None, steps=1):
    metrics = {"val_loss": loss, "unigram_entropy": 6.0, "steps": steps}
    return {"pretrain": {"tokenizer": "t", "metrics": metrics}, "score_start": {"val_loss": start}}


def finetuning(gain, linear, ours=0.8, **protocol):
    scores = {"pretrained": ours, "baseline": ours - gain, "linear": linear}
    return {
        "judge": {
            "rows": {
                row: {"accuracy": {"mean": score, "ci95": 0.01}} for row, score in scores.items()
            },
            "gain": {"accuracy": {"mean": gain, "ci95": 0.02}},
            "protocol": {"baseline": "random weights", "test_split": "t", "repeats": 1} | protocol,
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
        (pretraining(6.5), "poor", "worse than word frequencies"),
        (pretraining(3.0, start=3.5), "good", "fitted the model to your text"),
        (pretraining(3.0, start=3.0), "unclear", "no clear difference"),
        (pretraining(3.0, start=2.5), "poor", "made the starting model worse"),
        (pretraining(3.0, steps=0), "ungraded", "as it was brought"),
        (finetuning(0.05, linear=0.7, majority_accuracy=0.8), "poor", "commonest label"),
        (pretraining(None), "unclear", "no score"),
        (finetuning(0.05, linear=0.7), "good", "helped on your table."),
        (finetuning(0.05, linear=0.85), "unclear", "a linear model does as well"),
        (finetuning(0.01, linear=0.7), "unclear", "no clear difference"),
        (finetuning(-0.05, linear=0.7), "poor", "did harm"),
    ],
)
def test_a_model_is_graded_against_its_baselines_and_the_screen_warns_of_a_poor_one(
    facts, grade, words
):
    (found,), (line,) = findings(facts, motion_lead_is_clear=True).values(), verdict(facts)
    assert (found.grade, words in found.headline) == (grade, True)
    assert (words in line) == (grade == "poor")


def test_a_lead_that_could_be_chance_is_not_called_good():
    assert findings(motion(0.66), motion_lead_is_clear=False)["evaluate"].grade == "unclear"


def test_an_earlier_stage_that_scores_higher_is_named():
    (line,) = verdict(motion(0.7, stage1=0.8, stage2_align=0.75))
    assert "The earlier stage1 scores higher, with 0.800." in line


def run_of(facts, variant, seed=0, weights=None):
    stored = SimpleNamespace(checksums={"model.safetensors": weights or f"{variant}{seed}"})
    return SimpleNamespace(
        facts=facts,
        made=dict.fromkeys(facts, SimpleNamespace(manifest=stored)),
        outline=SimpleNamespace(settings={"xlnet": variant, "seed": seed}),
    )


def conclusion(weights=None, **losses):
    runs = {
        f"{variant}-seed{seed}": run_of(pretraining(loss), variant, seed, weights)
        for variant, of_seeds in losses.items()
        for seed, loss in enumerate(of_seeds)
    }
    (found,) = conclusions(runs)
    return found


@pytest.mark.parametrize("lucky", [0.75, 0.99])
def test_a_lucky_test_score_chooses_no_variant(lucky):
    def run(variant, validation, test):
        tuned = {"finetune_pretrained_0": {"validation": {"macro_f1": validation}}}
        return run_of(finetuning(0.05, 0.5, test) | tuned, variant)

    (found,) = conclusions({"lucky": run("lucky", 0.7, lucky), "sound": run("sound", 0.9, 0.8)})
    assert f'So "sound" is chosen. Its test accuracy is 0.800, against {lucky:.3f}.' in found
    assert ("does not hold on the test split" in found) == (lucky > 0.8)


def test_equal_is_called_equal_and_identical_weights_identical():
    equal = conclusion(a=[4.0], b=[4.0 + 3e-9])
    assert equal.endswith('"b-seed0" have the same held-out loss, 4.000, so neither is chosen.')
    assert "have identical weights" in conclusion("the same", a=[4.0], b=[4.0])


def test_the_best_of_poor_runs_is_called_poor():
    assert conclusion(a=[6.1], b=[6.5]).startswith("All of these runs are poor. XLNet predicts")
    assert "poor" not in conclusion(a=[4.0], b=[6.5])


def test_a_comparison_names_the_best_variant_and_weighs_its_lead_against_the_seeds():
    clear = conclusion(slow=[4.5, 4.51, 4.52], fast=[4.0, 4.01, 4.02])
    assert clear.startswith('"fast" has the lowest held-out loss, 4.010, and "slow" comes next')
    assert "The lead is clear: 0.500 ± 0.023, over the seeds." in clear
    assert "could be chance" in conclusion(slow=[4.0, 4.3, 4.6], fast=[3.9, 4.2, 4.5])
    assert "other training seeds is unknown" in conclusion(slow=[4.5], fast=[4.0])
    assert "between 4.000 and 4.200" in conclusion(only=[4.0, 4.2])
