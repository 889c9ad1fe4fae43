"""The classifier that reads a caption's attributes, and how the head is told of them."""

from types import SimpleNamespace

import pytest
import torch

from surefoot.config.sections.motion import HeadSettings
from surefoot.mocap.describing.attributes import SLOTS, VALUES
from surefoot.motion_lm.network.attributes import (
    REACH,
    AttributeClassifier,
    AttributeEmbedding,
    Captions,
)
from surefoot.motion_lm.network.diffusion import DiffusionHead
from surefoot.motion_lm.network.guidance import guided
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


@pytest.mark.parametrize(
    ("odds", "share_of_left"), [((0.5, 0.5), 0.5), ((0.85, 0.15), 1), ((0.1, 0.6), 0)]
)
def test_a_motion_takes_one_side_which_is_drawn_only_if_its_caption_leaves_it_open(
    odds, share_of_left
):
    sides, lots = [VALUES.index("left"), VALUES.index("right")], torch.linspace(0, 1, 10)
    read = torch.full((1, len(lots), len(SLOTS), len(VALUES)), 0.3)
    read[..., sides] = torch.tensor(odds)
    told = AttributeClassifier(4, 0, VALUES).on_one_side(read, lots)
    assert (told[..., sides].amin(-1) == 0).all()
    torch.testing.assert_close(told.sum(-1), read.sum(-1))
    assert (told[..., sides[0]] > 0).float().mean() == share_of_left


@torch.no_grad()
def test_guidance_by_attributes_never_enlarges_a_motion_and_ends_at_low_noise():
    torch.manual_seed(0)
    settings = HeadSettings(head_width=64, head_blocks=1, attribute_layers=1, prediction="flow")
    vae = SimpleNamespace(latent=4, architecture="convolutional")
    head = DiffusionHead(settings, 8, vae, 6, VALUES).eval()
    states, noise, tokens = torch.randn(2, 4, 8), torch.randn(9, 4), torch.randn(9, 6)

    def predicted(scale, step):
        lengths = [3, 4] if scale == 1 else [3, 4, 1, 1]
        captions = Captions(tokens[: sum(lengths)], PackedSequences.of(lengths))
        packing = PackedSequences.of([4, 5])
        return guided(head, states, 0 * states[0], scale, packing, captions, noise)(noise, step)

    push, clean = predicted(2, 999) - predicted(1, 999), noise - predicted(1, 999)
    for own, of_clean in zip(push.split([4, 5]), clean.split([4, 5]), strict=True):
        assert own.abs().max() > 0.01
        assert (own * of_clean).sum().abs() < 1e-4
    torch.testing.assert_close(predicted(2, 300), predicted(1, 300))
