"""The search over learning rates, for the pretrained model and for its baseline."""

import pytest

from harness import run_step
from surefoot.artifacts import Artifact
from surefoot.disk import read_json
from surefoot.errors import UserError
from surefoot.runner.callbacks import Callback, watched_by

pytestmark = pytest.mark.lengthy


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
