"""Each model learns, and XLNet's training computes what it always has."""

import json
from pathlib import Path
from statistics import fmean

import pytest

from harness import MotionBranch, Steps, build_dataset, losses_of, verify_dataset
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged

CURVE = Path(__file__).with_name("xlnet_losses.json")
"""Of release 0.1.0. Another curve means another result, and so a new version of the step."""


def test_a_tiny_xlnet_follows_the_stored_loss_curve(text_branch):
    stored = json.loads(CURVE.read_text())
    original = {"xlnet": {"recipe": "original", "train": stored["train"]}}
    steps = Steps(text_branch.folder, merged(text_branch.config, original))
    trained = Artifact.open(steps.make("pretrain"))
    assert losses_of(trained) == pytest.approx(stored["losses"], rel=1e-4)


def test_xlnet_beats_unigram_frequencies_and_then_learns_a_table(text_branch, stories, tmp_path):
    lines = sorted(set(stories.read_text().splitlines()) - {""})
    having = [line for line in lines if " and " in line]
    lacking = [line for line in lines if " and " not in line][::7]
    rows = [f"{line}\t{line in having}\n" for line in (*having, *lacking)]
    (table := tmp_path / "table.tsv").write_text("".join(["text\tlabel\n", *rows]))
    longer = {
        "train": {"steps": 200, "save_steps": 200, "learning_rate": 0.02},
        "finetune": {
            "table": str(table),
            "steps": 100,
            "learning_rate": 0.01,
            "rate_factors": [[1, 1]],
        },
    }
    steps = Steps(text_branch.folder, merged(text_branch.config, {"xlnet": longer}))
    model, labelled, classifier = (
        Artifact.open(steps.make(name)).facts
        for name in ("pretrain", "read_labels", "finetune_pretrained_0")
    )
    assert model["metrics"]["val_loss"] < model["metrics"]["unigram_entropy"] - 0.3
    assert labelled["majority_accuracy"] < 0.6 < 0.9 < classifier["validation"]["accuracy"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory, takes):
    """With a stated split, as scores on two takes depend on which two they are."""
    held_out = {
        "take015": "test",
        "take020": "test",
        "take012": "test",
        "take019": "val",
        "take005": "val",
    }
    header, *rows = (takes / "captions.tsv").read_text().splitlines()
    rows = [f"{row}\t{held_out.get(row.split()[0], 'train')}" for row in rows]
    folder = tmp_path_factory.mktemp("stated")
    (folder / "captions.tsv").write_text("\n".join([f"{header}\tsplit", *rows]))
    source = {"path": str(takes), "captions": str(folder / "captions.tsv")}
    return verify_dataset(folder / "samples", build_dataset(folder, [source]))


@pytest.fixture(scope="module")
def untrained(tmp_path_factory, samples):
    return MotionBranch(tmp_path_factory.mktemp("untrained"), samples)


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
    untrained, trained, name, history, score
):
    before, after = (
        json.loads((branch.make(name) / f"{history}.json").read_text())["validations"][-1][1][score]
        for branch in (untrained, trained)
    )
    assert after < 0.8 * before


def test_a_stages_loss_falls(trained):
    losses = losses_of(Artifact.open(trained.make("stage1")))
    assert fmean(losses[-10:]) < 0.8 * fmean(losses[:10])


@pytest.mark.slow
def test_the_demos_motion_model_beats_a_frozen_pose(tmp_path):
    scores = Artifact.open(Steps(tmp_path, {"motion": {"preset": "demo"}}).make("evaluate"))
    ours, frozen = (scores.facts["rows"][row]["r_precision_3"] for row in ("stage3", "frozen"))
    assert ours["mean"] > frozen["mean"] + 0.1
