import math
import pickle
import shutil

import numpy as np
import pytest
import torch

from harness import run_step
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.sections.motion import MatchingTraining
from surefoot.errors import UserError
from surefoot.evaluator import metrics
from surefoot.evaluator.embedding import Evaluator
from surefoot.evaluator.protocol import Replication
from surefoot.evaluator.training import Matching
from surefoot.evaluator.words import WordVectors
from surefoot.mocap.samples import MotionData


@pytest.fixture
def evaluator(motion_branch):
    return Evaluator.of(Artifact.open(motion_branch.evaluator))


@pytest.fixture
def data(samples):
    return MotionData(Artifact.open(samples))


def test_a_model_that_always_gives_the_same_motion_scores_chance():
    texts = np.random.default_rng(0).normal(size=(64, 8))
    ranks, _ = metrics.matching(texts, np.ones((64, 8)), 32)
    assert ranks.tolist() == [*range(32)] * 2


def test_one_nan_motion_spoils_every_score_instead_of_passing_for_a_match(evaluator, data):
    draw = Replication(evaluator, data, "test", 0)
    assert all(map(math.isfinite, draw.score(draw.clips).values()))
    assert all(map(math.isnan, draw.score([*draw.clips[:-1], draw.clips[-1] * np.nan]).values()))


def test_a_true_pair_is_never_pushed_apart(evaluator, data):
    task = Matching(evaluator, data, MatchingTraining(batch_size=3), 0, learn_words=True)
    assert {task.batch(step, range(3)).shift for step in range(30)} == {1, 2}


def test_crops_follow_the_benchmark(data):
    sample, rng = data.splits["train"][0], np.random.default_rng(0)
    shortfalls = [sample.length // 4 * 4 - len(data.window(sample, rng)) for _ in range(600)]
    assert set(shortfalls) == {0, 4}
    assert np.mean(shortfalls) == pytest.approx(4 / 3, abs=0.2)


def test_a_token_with_two_slashes_is_a_word_with_a_tag():
    words = WordVectors.of(["sos", "eos", "unk", "and/or"], np.zeros((4, 2)))
    assert words.encode([["and/or/NOUN"]]).rows[0, :3].tolist() == [0, 3, 1]


def test_a_word_index_cannot_run_code(motion_branch, tmp_path):
    folder = shutil.copytree(motion_branch.evaluator, tmp_path / "words")
    (folder / "our_vab_idx.pkl").write_bytes(pickle.dumps({"sos": print}))
    with pytest.raises(UserError, match=r"asks for builtins.print"):
        WordVectors.read(folder)


def bring(out, path, word_vectors=None):
    wanted = step_config(1, path=path, word_vectors=word_vectors)
    return Artifact.open(run_step("motion.bring_evaluator", out, wanted))


def test_an_evaluator_of_ours_keeps_its_digest_when_it_is_brought(motion_branch, tmp_path):
    assert (
        bring(tmp_path / "out", motion_branch.evaluator).digest
        == Artifact.open(motion_branch.evaluator).digest
    )


def test_an_official_evaluator_scores_and_a_broken_one_is_refused(
    motion_reference, samples, tmp_path
):
    official, meta = tmp_path / "t2m/text_mot_match/model", tmp_path / "t2m/Comp_v6_KLD01/meta"
    for folder in (official, meta):
        folder.mkdir(parents=True)
    shutil.copyfile(motion_reference / "evaluator/finest.tar", official / "finest.tar")
    np.save(meta / "mean.npy", np.zeros(263))

    def verify(std):
        np.save(meta / "std.npy", std)
        brought = bring(tmp_path / "out", tmp_path / "t2m", motion_reference / "evaluator/glove")
        inputs = {"dataset": samples, "evaluator": brought.folder}
        return Artifact.open(
            run_step("motion.verify_evaluator", tmp_path / "check", step_config(1), **inputs)
        )

    assert "untagged" in verify(np.ones(263)).manifest.notices[0]
    with pytest.raises(UserError, match="not finite"):
        verify(np.full(263, np.nan))
    with pytest.raises(UserError, match=r"reads 263 features"):
        verify(np.full((2, 263), 1.0))
    torch.save({"movement_enc": {}}, official / "finest.tar")
    with pytest.raises(UserError, match="not an evaluator in the official layout"):
        verify(np.ones(263))
