"""A model that was trained with lists of opposite words keeps them, and its motions."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from harness import Steps
from surefoot.artifacts import Artifact
from surefoot.captions import reading
from surefoot.captions.annotations import Annotation
from surefoot.disk import read_json
from surefoot.evaluator.opening import open_evaluator
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.network import guidance


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(
        Path(__file__).with_name("released") / "7a8df68.tar.xz", folder, filter="data"
    )
    return folder


@pytest.fixture(scope="module")
def model(released):
    return MotionModel.of(Artifact.open(released / "model"))


def assert_same_motions(model, released):
    answers = np.load(released / "answers.npz")
    made = model.generate(answers["prompts"].tolist(), [24, 24], np.random.default_rng(0))
    assert_allclose(list(made), answers["motions"], atol=1e-4)


def test_a_released_model_and_evaluator_give_what_they_gave(released, model):
    assert_same_motions(model, released)
    answers, evaluator = (
        np.load(released / "answers.npz"),
        open_evaluator(Artifact.open(released / "evaluator")),
    )
    embedded = evaluator.embed_texts(list(map(Annotation.of, answers["prompts"].tolist())))
    assert_allclose(embedded, answers["texts"], atol=1e-4)


def test_it_trains_on_and_then_holds_its_lists_itself(released, dataset, tmp_path, monkeypatch):
    motion = {name: {"path": str(released / name)} for name in ("model", "evaluator")}
    stages = {"stage3": {"steps": 2, "batch_size": 4, "replay_share": 0, "guidance": 2}}
    steps = Steps(
        tmp_path, {"motion": motion | {"dataset": {"path": str(dataset)}, "stages": stages}}
    )
    brought, trained = steps.make("bring_model"), steps.make("stage3")
    assert len(read_json(trained / "text_encoder/reading.json")["opposites"]) == 4
    assert "text_encoder/reading.json" in Artifact.open(trained).manifest.checksums
    monkeypatch.delattr(reading, "OF_FORMAT_2")
    assert_same_motions(MotionModel.of(Artifact.open(brought)), released)


def test_a_captions_opposite_has_the_other_side_and_order_and_nothing_else(model):
    captions = "lifts the left arm", "walks, then sits", "walks and waves"
    states = model.text_encoder.states(captions)
    side, order, neither = map(model.text_encoder.reading.opposed, captions, states)
    assert side[:, -4].sum() == -states[0][:, -4].sum() < 0
    assert_array_equal(side[:, :-4], states[0][:, :-4])
    assert_array_equal(order, states[1][::-1])
    assert_array_equal(neither, states[2])


def test_guidance_against_the_opposite_is_bounded_and_spares_other_prompts(model, monkeypatch):
    model = replace(model, usage=replace(model.usage, guidance=3))
    prompt, texts = model.usage.prompts["motion"], ("lifts the left arm", "walks and waves")
    asked = [model.exchange(prompt, "<motion>", {"caption": text}) for text in texts]
    noisy = torch.randn(8, model.codec.vae.shape.latent, generator=torch.manual_seed(0))

    @torch.no_grad()
    def predicted(strength):
        monkeypatch.setattr(guidance, "OPPOSITE_GUIDANCE", strength)
        return model.predictor(asked, [], [4, 4], noisy)(noisy, 999.0)

    of_a_side, of_none = (predicted(2) - predicted(0)).split(4)
    assert of_none.abs().max() < 1e-4 < of_a_side.abs().max()
    strongest = (predicted(1e6) - predicted(0))[:4].square().mean().sqrt()
    assert strongest == pytest.approx(guidance.STRONGEST_PUSH, rel=1e-3)
