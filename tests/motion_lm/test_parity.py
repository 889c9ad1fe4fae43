"""Our VAE, backbone and diffusion head beside the outputs of MotionGPT3."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file

from surefoot.config.sections.motion import HeadSettings, VaeShape
from surefoot.motion_lm.network import diffusion
from surefoot.motion_lm.network.backbone import Backbone, BackboneShape, TextModel
from surefoot.motion_lm.network.guidance import guided
from surefoot.motion_lm.network.packing import count_targets, pack
from surefoot.motion_lm.pretrained.originals import backbone_weights
from surefoot.motion_lm.vae.mld import Vae, divergence
from surefoot.runner.sequences import PackedSequences


def assert_close(ours, theirs, tolerance=1e-5):
    assert_allclose(ours, theirs, rtol=0, atol=tolerance)


@pytest.fixture
def reference(motion_reference):
    def load(name):
        arrays = np.load(motion_reference / name / "forward.npz")
        weights = load_file(motion_reference / name / "weights.safetensors")
        return weights, {key: torch.from_numpy(arrays[key]) for key in arrays}

    with torch.no_grad():
        yield load


def test_the_vae_matches(reference):
    weights, theirs = reference("vae")
    shape = VaeShape(
        frames_per_latent=0,
        width=16,
        feed_forward=24,
        layers=5,
        frames_per_token=1,
        log_variance_offset=0,
    )
    vae = Vae(shape, 263).eval()
    vae.load_state_dict(weights)
    mean, log_variance = vae.encode(theirs["features"], theirs["lengths"])
    assert_close(mean[:, 0], theirs["mu"])
    assert_close(log_variance[:, 0], theirs["logvar"])
    assert_close(divergence(mean, log_variance).mean(), theirs["kl"])
    assert_close(mean[:, 0] + (log_variance[:, 0] / 2).exp() * theirs["eps"], theirs["z"])
    assert_close(vae.decode(theirs["z"][:, None], theirs["lengths"], 28), theirs["decoded"])


def backbone_with(weights):
    backbone = Backbone(TextModel(BackboneShape(64, positions=48, width=32, layers=3, heads=4)))
    backbone.load_state_dict(backbone_weights(weights))
    return backbone.eval()


def test_the_backbone_matches_and_padding_is_no_target(reference):
    weights, theirs = reference("mot")
    backbone, lengths = backbone_with(weights), theirs["attention_mask"].sum(1)
    sequences = [
        ids[:length].tolist() for ids, length in zip(theirs["token_ids"], lengths, strict=True)
    ]
    packed = pack(sequences, 64)
    text, motion = backbone(packed, theirs["motion_input_embeddings"])
    places = packed.places // packed.length, packed.places % packed.length
    assert_close(torch.cat([text, motion]), theirs["hidden"][places])
    assert_close(backbone.logits(text), theirs["text_logits"][places][: len(text)])
    assert_close(motion[packed.outputs].view(2, 4, 32), theirs["holder_hidden"])
    loss = backbone.text_loss(packed, text) / count_targets(sequences, 64)
    assert_close(loss, theirs["loss_without_padding"])


def test_the_diffusion_head_and_its_sampler_match(reference):
    weights, theirs = reference("diffusion")
    settings = HeadSettings(head_width=48, prediction="epsilon")
    head = diffusion.DiffusionHead(settings, 32, VaeShape(frames_per_latent=0, width=16)).eval()
    head.load_state_dict({name.removeprefix("net."): weight for name, weight in weights.items()})
    steps, condition = theirs["t"][None], head.cond_embed(theirs["cond"])
    packing = PackedSequences.of([1] * len(condition))
    clean, noise, noisy = (theirs[name].transpose(0, 1) for name in ("x0", "noise", "x_t"))
    assert_close(diffusion.ALPHA_BAR, theirs["alpha_bar"])
    assert sorted(theirs["sampling_timesteps"].tolist()) == diffusion.SAMPLING_STEPS.tolist()
    assert_close(head.add_noise(clean, steps, noise), noisy)
    assert_close(condition, theirs["cond_pooled"][:, 0])
    given = head.conditioning(condition, None, packing)
    assert_close(head(noisy, steps, given, packing)[0], theirs["eps_pred"][:, 0])
    assert_close(head.losses(clean[0], given, steps, noise, packing), theirs["loss_per_sample"])
    for guidance in (1, 3):
        draws = (draw[:, 0] for draw in (theirs["x_start_noise"], *theirs["step_noise"]))
        predict = guided(
            head, theirs["cond"], theirs["null_cond"], guidance, packing, None, clean[0]
        )
        sample = head.sample(predict, draws)
        assert_close(sample, theirs[f"sample_cfg{guidance}"][:, 0], tolerance=1e-3)
