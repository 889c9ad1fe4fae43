"""Our evaluator and metrics beside the outputs of the benchmark's programs."""

import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from surefoot.captions.annotations import Annotation
from surefoot.evaluator import metrics
from surefoot.evaluator.embedding import Evaluator
from surefoot.evaluator.networks import Encoders, MovementDecoder, MovementEncoder
from surefoot.evaluator.training import autoencoder_losses, matching_losses
from surefoot.evaluator.words import CLASSES, WordVectors
from surefoot.mocap.samples import Statistics
from surefoot.wording.scores import described


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.fixture
def folder(motion_reference):
    return motion_reference / "evaluator"


@pytest.fixture
def theirs(folder):
    return np.load(folder / "forward.npz")


@pytest.fixture
def evaluator(folder):
    encoders = Encoders.from_checkpoint(torch.load(folder / "finest.tar", weights_only=True))
    unchanged = Statistics(np.zeros(263, np.float32), np.ones(263, np.float32))
    return Evaluator(encoders.eval(), unchanged, WordVectors.read(folder / "glove"))


def test_word_vectors_and_text_embeddings_match(folder, theirs, evaluator):
    captions = [
        tuple(line.split()) for line in json.loads((folder / "config.json").read_text())["tokens"]
    ]
    texts = evaluator.words.encode(captions)
    assert_close(evaluator.words.vectors[texts.rows], theirs["word_embs"])
    assert_array_equal(np.eye(CLASSES)[texts.classes], theirs["pos_onehot"])
    assert_array_equal(texts.lengths, theirs["text_lengths"])
    assert_close(
        evaluator.embed_texts([Annotation("", tokens) for tokens in captions]),
        theirs["text_embedding"],
    )


@torch.no_grad()
def test_motion_embeddings_match_in_any_batch(theirs, evaluator):
    clips = [
        clip[:length]
        for clip, length in zip(theirs["motions"], theirs["motion_lengths"], strict=True)
    ]
    assert_close(
        evaluator.encoders.movement_encoder(torch.tensor(theirs["motions"])), theirs["movements"]
    )
    assert_close(evaluator.embed_motions(clips), theirs["motion_embedding"])
    assert_close([evaluator.embed_motions([clip])[0] for clip in clips], theirs["motion_embedding"])


@torch.no_grad()
def test_training_losses_match(folder, theirs):
    weights = torch.load(folder / "decomp.tar", weights_only=True)
    encoder, decoder = MovementEncoder(263, 24, 16).eval(), MovementDecoder(263, 24, 16)
    encoder.load_state_dict(weights["movement_enc"])
    decoder.load_state_dict(weights["movement_dec"])
    frames = torch.tensor(theirs["motions"][:2, :24])
    rebuilt = decoder(latents := encoder(frames))
    assert_close(rebuilt, theirs["decomp_recon"])
    expected = [theirs[f"decomp_loss_{name}"] for name in ("rec", "sparsity", "smooth")]
    assert_close(autoencoder_losses(frames, latents, rebuilt), expected)
    embeddings = (torch.tensor(theirs[f"{side}_embedding"]) for side in ("text", "motion"))
    assert_close(
        matching_losses(*embeddings, 2), [theirs["match_loss_pos"], theirs["match_loss_neg_shift2"]]
    )


def test_a_saved_evaluator_has_the_official_layout(folder, evaluator, tmp_path):
    evaluator.save(tmp_path)
    ours, official = (torch.load(f / "finest.tar", weights_only=True) for f in (tmp_path, folder))
    for name in ("movement_encoder", "text_encoder", "motion_encoder"):
        torch.testing.assert_close(dict(ours[name]), dict(official[name]), rtol=0, atol=0)
    assert WordVectors.read(tmp_path).row_of == evaluator.words.row_of


@pytest.mark.parametrize("case", ["typical", "ragged", "identical", "rank_deficient"])
def test_metrics_match(motion_reference, case):
    expected = json.loads((motion_reference / "metrics/expected.json").read_text())[case]
    given = np.load(motion_reference / "metrics" / f"{case}.npz")
    embedded = {
        name: given[name].astype(np.float64) for name in ("text", "real", "generated", "mm")
    }
    for row in ("real", "generated"):
        ranks, distances = metrics.matching(embedded["text"], embedded[row], 32)
        precision, distance = [(ranks < top).mean() for top in (1, 2, 3)], distances.mean()
        diversity = metrics.mean_pair_distance(
            embedded[row], given["diversity_first"], given["diversity_second"]
        )
        assert_close(precision, expected[row]["r_precision"])
        assert_close([distance, diversity], [expected[row]["mm_dist"], expected[row]["diversity"]])
    assert_close(metrics.fid(embedded["real"], embedded["generated"]), expected["fid"])
    spread = metrics.mean_pair_distance(embedded["mm"], given["mm_first"], given["mm_second"])
    assert_close(spread, expected["multimodality"])


def test_the_confidence_interval_matches(motion_reference):
    case = json.loads((motion_reference / "metrics/expected.json").read_text())[
        "confidence_interval"
    ]
    score = described("fid", case["values"], metrics.margin(case["values"]))
    assert_close([score["mean"], score["ci95"]], [case["mean"], case["half_width"]])
