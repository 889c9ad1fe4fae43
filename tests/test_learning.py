"""Each model learns, and XLNet's training computes what it always has."""

import json
from pathlib import Path
from statistics import fmean

import pytest

from harness import MotionBranch, Steps, losses_of
from surefoot.artifacts.manifest import Artifact
from surefoot.config.keys import merged

CURVE = Path(__file__).with_name("xlnet_losses.json")
"""Of release 0.1.0. Another curve means another result, and so a new version of the step."""


def test_a_tiny_xlnet_follows_the_stored_loss_curve(text_branch, tmp_path):
    stored = json.loads(CURVE.read_text())
    trained = text_branch.pretrain(tmp_path / "model", **stored["train"])
    assert losses_of(trained) == pytest.approx(stored["losses"], rel=1e-4)


def test_xlnet_beats_unigram_frequencies_and_then_learns_a_table(text_branch, stories, tmp_path):
    lines = sorted(set(stories.read_text().splitlines()) - {""})
    having = [line for line in lines if " and " in line]
    lacking = [line for line in lines if " and " not in line][::7]
    rows = [f"{line}\t{line in having}\n" for line in (*having, *lacking)]
    (table := tmp_path / "table.tsv").write_text("".join(["text\tlabel\n", *rows]))
    longer = {
        "train": {"steps": 200, "save_steps": 200, "learning_rate": 0.02},
        "finetune": {"table": str(table), "steps": 100, "learning_rate": 0.01},
    }
    steps = Steps(text_branch.folder, merged(text_branch.config, {"xlnet": longer}))
    model, labelled, classifier = (
        Artifact.open(steps.make(name)).facts
        for name in ("pretrain", "read_labels", "finetune_pretrained_0")
    )
    assert model["metrics"]["val_loss"] < model["metrics"]["unigram_entropy"] - 0.3
    assert labelled["majority_accuracy"] < 0.6 < 0.9 < classifier["validation"]["accuracy"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, samples):
    steps = {"steps": 60, "learning_rate": 4e-3}
    longer = {
        "vae": steps | {"steps": 200},
        "text_model": steps,
        "evaluator": {"movement": steps, "matching": steps},
        "stages": {"stage1": steps | {"steps": 100}},
    }
    return MotionBranch(tmp_path_factory.mktemp("trained"), samples, **longer)


@pytest.mark.parametrize(
    ("name", "history", "score"),
    [
        ("vae", "history", "feature_error"),
        ("text_model", "history", "val_loss"),
        ("evaluator", "movement_history", "val_loss"),
        ("evaluator", "history", "val_loss"),
    ],
)
def test_each_motion_model_does_better_on_held_out_clips_than_after_three_steps(
    motion_branch, trained, name, history, score
):
    before, after = (
        json.loads((branch.make(name) / f"{history}.json").read_text())["validations"][-1][1][score]
        for branch in (motion_branch, trained)
    )
    assert after < 0.8 * before


def test_a_stages_loss_falls(trained):
    losses = losses_of(Artifact.open(trained.make("stage1")))
    assert fmean(losses[-10:]) < 0.8 * fmean(losses[:10])
