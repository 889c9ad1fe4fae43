"""Timelines, paths and edits through the Python interface, with a barely trained model."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import surefoot
from surefoot import UserError
from surefoot.animation.travel import alignment, moved
from surefoot.mocap.features import recover_joints
from surefoot.mocap.skeleton import HUMANML3D, LONGEST_CLIP
from surefoot.motion_lm.generation import directing, paths
from surefoot.motion_lm.generation.directing import Part
from surefoot.motion_lm.model import MotionModel
from surefoot.selftest.pretend_gpu import DEVICE, PretendGpu
from surefoot.use import inputs

CORNER = [[3, 1], [3, 4], [0, 4]]


def features(model, path):
    return inputs.as_features(model.read(path), HUMANML3D)


def spans(joints):
    """All distances within each pose, which no move along the floor changes."""
    return np.linalg.norm(joints[:, None] - joints[:, :, None], axis=-1)


def test_each_latent_of_a_timeline_follows_the_text_of_its_time(inner, monkeypatch):
    def predictor(self, asked, read, counts, noise):
        """The flow towards the number that each window's text names."""
        named = [int(text) for text in asked]
        assert 8 * max(counts) <= LONGEST_CLIP
        goal = torch.tensor(np.repeat(named, counts))[:, None]
        return lambda noisy, step: (noisy - goal) / ((step + 1) / 1000)

    monkeypatch.setattr(MotionModel, "exchange", lambda self, _, __, slots: slots["caption"])
    monkeypatch.setattr(MotionModel, "predictor", predictor)
    seen, parts = [], [Part("3", 32), Part("9", 400), Part("6", 21)]
    made = directing.directed(inner, parts, np.random.default_rng(0), lambda x: seen.append(x) or x)
    assert len(made) == 453
    assert seen[-1][:, 0].tolist() == pytest.approx(
        [3, 3, 3, 5, 7, *[9] * 48, 8, 7, 6, 6], abs=1e-3
    )


@pytest.mark.parametrize("prediction", ["flow", "x0", "epsilon"])
def test_each_kind_of_prediction_implies_the_clean_latents(inner, monkeypatch, prediction):
    monkeypatch.setattr(head := inner.network.head, "prediction", prediction)
    clean, noise = torch.randn(2, 1, 5, generator=torch.Generator().manual_seed(0))
    exact = {"flow": noise - clean, "x0": clean, "epsilon": noise}[prediction]
    for step, signal, spread in head.schedule(4):
        noisy = head.add_noise(clean, torch.tensor([step]), noise)
        assert head.clean_latents(noisy, exact, signal, spread) == pytest.approx(clean, abs=1e-3)


def test_a_text_keeps_the_given_clips_and_joins_them_without_a_jump(inner, model, takes):
    first, second = (features(model, takes / f"take0{n}.bvh") for n in (15, 19))
    new = directing.inpainted(inner, first[:5], Part("bows", 21), second, np.random.default_rng(0))
    assert len(new) == 21
    # This VAE has hardly trained, and its frames jitter. No seam may stand out from that.
    whole = np.concatenate([first[4:5], new, second[:1]])[:, HUMANML3D.positions]
    steps = np.abs(np.diff(whole, axis=0)).max(1)
    assert max(steps[0], steps[-1]) <= steps[1:-1].max()
    assert len(model.between(first, second, 150, text="bows")) == len(first) + 150 + len(second)
    assert not np.array_equal(*(model.extend(first, 16, text=t) for t in ("bows", "runs")))


@pytest.mark.parametrize(("start", "end"), [(10, 27), (0, 20), (25, None), (0, None)])
def test_an_edit_changes_its_span_and_nothing_else(model, clip, start, end):
    end = end or len(clip)
    edited = model.edit(clip, start / 20, end / 20, "bows")
    assert edited[:start] == pytest.approx(clip[:start], abs=1e-4)
    assert spans(edited[end:]) == pytest.approx(spans(clip[end:]), abs=1e-4)
    assert edited[end:, :, 1] == pytest.approx(clip[end:, :, 1], abs=1e-4)
    assert np.abs(spans(edited[start:end]) - spans(clip[start:end])).max() > 0.05
    for seam in {start, end} - {0, len(clip)}:
        usual = np.abs(np.diff(clip, axis=0)).max()
        assert np.abs(edited[seam] - edited[seam - 1]).max() < usual + 0.03


def test_the_root_is_on_the_path_at_its_times_and_faces_along_it(model):
    walk = model.generate("walks", path=np.column_stack([CORNER, [0, 3, 6]]))
    assert len(walk) == 121
    assert walk[[0, 30, 90, 120], 0, ::2] == pytest.approx(
        np.array([[3, 1], [3, 2.5], [1.5, 4], [0, 4]]), abs=0.1
    )
    facing = paths.on_floor(walk[:, 1] - walk[:, 2]) / 1j
    assert np.angle(facing[[10, 110]], deg=True) == pytest.approx([0, -90], abs=20)


def free(*velocities, climbs=False):
    return [paths.FreeMotion(velocity, climbs) for velocity in velocities]


@pytest.mark.parametrize("climbs", [False, True])
def test_a_walk_on_a_path_keeps_to_the_floor_unless_its_text_climbs(
    inner, clip, monkeypatch, climbs
):
    rising = np.resize(inputs.as_features(clip, HUMANML3D), (120, HUMANML3D.width))
    heights = [3, *range(HUMANML3D.positions.start + 1, HUMANML3D.positions.stop, 3)]
    rising[:, heights] += np.linspace(0, 0.6, 120)[:, None]
    monkeypatch.setattr(paths, "directed", lambda *_: rising)
    route = paths.Route.of(np.array([0, 6 + 0j]), None, free(*np.ones(120), climbs=climbs))
    walk = paths.along(inner, [Part("walks", 120)], route, np.random.default_rng(0))
    assert paths.ground_level(walk).max() == pytest.approx(0.55 * climbs, abs=0.08)


def test_guidance_brings_floating_feet_down(inner):
    latents = torch.randn(10, inner.codec.vae.shape.latent, generator=torch.manual_seed(0))
    heights = [HUMANML3D.positions.start + 3 * joint - 2 for joint in HUMANML3D.contacts]
    mean = inner.codec.statistics.mean.copy()
    mean[heights] += 1
    codec = replace(inner.codec, statistics=replace(inner.codec.statistics, mean=mean))

    def height(climbs):
        route = paths.Route.of(np.array([0, 4 + 0j]), None, free(*np.ones(80), climbs=climbs))
        steered = paths._guidance(replace(inner, codec=codec), route)(latents)
        (made,) = codec.decode([steered.numpy() / inner.usage.latent_scale], [80])
        return paths.ground_level(recover_joints(made, HUMANML3D)).mean()

    assert height(climbs=False) < height(climbs=True)


def test_a_path_without_times_waits_for_a_part_that_stands_and_turns_for_one_that_backs():
    route = paths.Route.of(np.array([0, 4 + 0j]), None, free(*np.repeat([1, 0, -1 + 0j], 60)))
    assert route.places[[0, 80, 100, -1]].real == pytest.approx([0, 2, 2, 4], abs=0.03)
    assert np.cos(route.facing[[20, 160]]) == pytest.approx([1, -1])


def test_guidance_brings_the_decoded_root_nearer_to_the_paths_speed(inner):
    route = paths.Route.of(np.array([0, 8 + 0j]), None, free(*np.ones(80)))
    parts = [Part("walks", 80)]
    unguided, guided = (
        directing.directed(inner, parts, np.random.default_rng(0), steer)[:, 2].mean() - 0.1
        for steer in (None, paths._guidance(inner, route))
    )
    assert abs(guided) < 0.75 * abs(unguided)


def test_directing_mixes_no_devices(stages, clip):
    def directed(model):
        return model.timeline([("walks", 1), ("bows", 2)], path=CORNER), model.edit(
            clip, 0.5, 1, "bows"
        )

    inner = MotionModel.of(stages["stage3"])
    on_cpu = directed(surefoot.TrainedModel(inner))
    with PretendGpu() as gpu:
        inner.network.to(DEVICE)
        on_gpu = directed(surefoot.TrainedModel(inner))
    assert gpu.synchronisations
    assert np.concatenate(on_gpu) == pytest.approx(np.concatenate(on_cpu), abs=1e-4)


def test_a_model_of_one_latent_says_that_it_cannot_be_directed(inner, monkeypatch):
    shape = inner.codec.vae.shape.model_copy(update={"architecture": "mld"})
    monkeypatch.setattr(inner.codec.vae, "shape", shape)
    with pytest.raises(UserError, match="whole motion in one latent"):
        surefoot.TrainedModel(inner).timeline([("walks", 2)])


@pytest.mark.parametrize("text", [None, "bows"])
@pytest.mark.parametrize("frames", [1, 30])
def test_joined_and_continued_clips_keep_their_joints_even_a_single_pose(model, clip, text, frames):
    first, second = clip[:frames], clip[-frames:]
    whole, longer = model.between(first, second, 16, text=text), model.extend(first, 16, text=text)
    assert (len(whole), len(longer)) == (2 * frames + 16, frames + 16)
    for given, kept in (
        (first, whole[:frames]),
        (second, whole[-frames:]),
        (first, longer[:frames]),
    ):
        gaps = moved(given, *alignment(given[0], kept[0])) - kept
        assert np.abs(gaps - gaps[0, 0]).max() < 0.001
    for seam in (frames, frames + 16):
        assert np.linalg.norm(whole[seam] - whole[seam - 1], axis=1).mean() < 0.15


def test_a_turn_that_the_path_does_not_make_is_made_on_the_spot_and_the_text_decides_its_side():
    walks, turns = paths.FreeMotion(1.0, False), paths.FreeMotion(0.5, False, -1)
    straight = paths.Route.of(np.array([0, 4 + 0j]), None, [walks] * 80 + [turns] * 60)
    assert (straight.stands[:70].any(), straight.stands[95:].all()) == (False, True)
    to_the_right = paths.Route.of(np.array([0, 4.5, 4.5 - 1j]), None, [walks] * 80 + [turns] * 60)
    assert not to_the_right.stands.any()
