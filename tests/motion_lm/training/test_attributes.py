"""The classifier that reads a caption's attributes, and how the head is told of them."""

import pytest
import torch

from surefoot.mocap.describing.attributes import SLOTS, VALUES
from surefoot.motion_lm.network.attributes import (
    REACH,
    AttributeClassifier,
    AttributeEmbedding,
    Captions,
)
from surefoot.runner.sequences import PackedSequences


def layout(attributes, latents):
    """Returns what the embedding's layer reads for each latent of one motion."""
    embedding = AttributeEmbedding(VALUES, 8)
    embedding.each = torch.nn.Identity()
    odds = AttributeClassifier(4, 0, VALUES).targets([attributes])
    return embedding(odds[None], PackedSequences.of([latents]))[1][0]


@pytest.mark.parametrize(
    ("attribute", "middles"),
    [
        ("first legs 1 times", [7]),
        ("first legs 3 times", [2, 7, 12]),
        ("last arms 5 times", [1, 4, 7, 10, 13]),
    ],
)
def test_each_repeat_is_marked_in_the_middle_of_its_share(attribute, middles):
    assert layout([attribute], 15)[:, -1 - REACH].nonzero().flatten().tolist() == middles


def test_the_first_action_reaches_the_first_half_and_the_last_the_second():
    told = layout(["first legs kick", "last legs jump"], 20)
    kicks, jumps = (told[:, VALUES.index(kind)] for kind in ("kick", "jump"))
    assert (kicks > jumps).tolist() == [True] * 10 + [False] * 10


def test_a_captions_attributes_do_not_depend_on_the_others_in_its_batch():
    torch.manual_seed(0)
    classifier, tokens = AttributeClassifier(6, 2, VALUES), torch.randn(12, 6)
    together = classifier(Captions(tokens, PackedSequences.of([3, 9])))
    assert together.shape == (2, len(SLOTS), len(VALUES))
    torch.testing.assert_close(
        together[:1], classifier(Captions(tokens[:3], PackedSequences.of([3])))
    )
