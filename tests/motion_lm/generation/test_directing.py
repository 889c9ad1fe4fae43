"""Timelines, paths and edits through the Python interface, with a barely trained model."""

import logging
import subprocess
import sys
import tomllib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image, ImageSequence

import surefoot
from harness import contents
from harness import surefoot as command
from surefoot import ROOT, UserError
from surefoot.animation import picture
from surefoot.animation.own_rig import on_own_rig, own_rig
from surefoot.animation.retargeting import channels
from surefoot.animation.rig import own_joints
from surefoot.animation.travel import alignment, moved
from surefoot.captions.text_encoder import TextEncoder
from surefoot.mocap.features import recover_joints
from surefoot.mocap.skeleton import HUMANML3D, LONGEST_CLIP
from surefoot.motion_lm.generation import directing, paths
from surefoot.motion_lm.generation.directing import Part
from surefoot.motion_lm.model import MotionModel
from surefoot.selftest.pretend_gpu import DEVICE, PretendGpu
from surefoot.selftest.text_encoder import write_text_encoder
from surefoot.use import inputs, tables
from surefoot.use.requests import Options

CORNER = [[3, 1], [3, 4], [0, 4]]


@pytest.fixture(scope="module")
def model(stages):
    return surefoot.load_motion_model(stages["stage3"].folder, "cpu")


@pytest.fixture(scope="module")
def inner(stages):
    return MotionModel.of(stages["stage3"])


@pytest.fixture(scope="module")
def clip(model, takes):
    """A capture on HumanML3D's own skeleton."""
    return own_joints(
        channels(on_own_rig(inputs.as_joints(features(model, takes / "take001.bvh"))), own_rig())
    )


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


def test_a_text_encoders_unknown_words_are_named_or_refused(inner, takes, tmp_path, caplog):
    captions = (takes / "captions.tsv").read_text().splitlines()
    encoder = TextEncoder(write_text_encoder(tmp_path, captions))
    model = surefoot.TrainedModel(replace(inner, text_encoder=encoder))
    with pytest.raises(UserError, match="does not know juggles"):
        model.generate("a person juggles")
    with caplog.at_level(logging.WARNING):
        model.check("Someone is WAVING")
        model.check("a person walked like a zebra")
    assert caplog.messages == [
        "notice: the model does not know zebra in 'a person walked like a zebra'."
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, _: m.generate("一个人走路"), "does not know"),
        (lambda m, _: m.generate("a person"), "finds no action"),
        (lambda m, _: m.generate("walks", 500), "Give it 8 to 196"),
        (lambda m, _: m.timeline([]), "lasts 0 s"),
        (lambda m, _: m.timeline([("walks", 5), ("bows", -1)]), "'bows' has -20 frames"),
        (lambda m, _: m.timeline([("walks", 1e9)]), "up to an hour"),
        (lambda m, _: m.generate("walks", path=[[0, 0]]), "two or more rows"),
        (lambda m, _: m.generate("walks", path=[[0, 0, 1], [1, 1, 1]]), "must rise"),
        (lambda m, _: m.generate("walks", 80, path=[[0, 0], [0, 300]]), "in metres"),
        (lambda m, _: m.generate("walks", 40, path=[[0, 0, 0], [0, 3, 5]]), "The path lasts 5 s"),
        (lambda m, clip: m.edit(clip, 1, 60, "bows"), "does not lie within the clip"),
        (lambda m, _: m.caption("take.bvh"), "`read` makes one of a file"),
        (lambda m, clip: m.save(clip, "motion.fbx"), "convert it in Blender"),
    ],
)
def test_a_mistake_is_named(model, clip, call, words):
    with pytest.raises(UserError, match=words):
        call(model, clip)


@pytest.mark.parametrize("suffix", ["bvh", "glb", "npy"])
def test_a_saved_motion_is_read_back_as_it_was(model, clip, tmp_path, suffix):
    model.save(clip, tmp_path / f"motion.{suffix}")
    limbs = [1, 2, 4, 5, 7, 8, 10, 11, *range(15, 22)]
    assert model.read(tmp_path / f"motion.{suffix}")[:, limbs] == pytest.approx(
        clip[:, limbs], abs=1e-3
    )


def test_a_capture_in_centimetres_is_read_in_metres(model, clip, tmp_path):
    np.save(tmp_path / "cm.npy", 100 * clip)
    assert model.read(tmp_path / "cm.npy") == pytest.approx(clip, abs=1e-3)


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


def test_tables_are_read_as_people_save_them(tmp_path):
    def read(reader, name, text):
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return reader(tmp_path / name, "utf-8")

    prompts = partial(tables.read_prompts, usual=Options())
    lines = read(prompts, "a.txt", "walks, then bows\n\nruns\n")
    assert [each.text.strip() for each in lines] == ["walks, then bows", "runs"]
    rows = read(prompts, "b.txt", "Name\tText\tFrames\nA\twalks\t40.0\n\truns\t\n")
    assert [each[1:] for each in rows] == [
        ("walks", Options(frames=40), "A"),
        ("runs", Options(), ""),
    ]
    (row,) = read(prompts, "b.csv", "Text;Seed;Loop;Root Motion;Out FPS\nwalks;7;Yes;None;29,97\n")
    assert row.options == Options(seed=7, loop=True, root_motion="none", out_fps=29.97)
    with pytest.raises(UserError, match="line 2: its loop is 'often'"):
        read(prompts, "b.csv", "text,loop\nwalks,often\n")
    timeline = "My scene\nText;Seconds\nwalks;2,5\n;\nbows;1\n"
    assert read(tables.read_timeline, "c.csv", timeline) == [("walks", 2.5), ("bows", 1)]
    with pytest.raises(UserError, match="line 6: 'TOTAL' is a sum, and no action"):
        read(tables.read_timeline, "c.csv", f"{timeline}TOTAL;3,5\n")
    assert read(tables.read_path, "d.csv", "Z,X,seconds\n1,-2,\n3,4,\n") == [[-2, 1], [4, 3]]
    with pytest.raises(UserError, match="line 3: its seconds, '', is no number"):
        read(tables.read_path, "e.csv", "x,z,seconds\n1,2,0\n3,4,\n")


@pytest.mark.lengthy
def test_the_commands_write_what_python_gives(stages, model, clip, tmp_path):
    (tmp_path / "prompts.csv").write_text("text,frames,name\nwalks,16,\nwalks,16,\nbows,,hello\n")
    (tmp_path / "scene.csv").write_text("text,seconds\nwalks,2\nbows,1\n")
    (tmp_path / "path.csv").write_text("x,z\n3,1\n3,4\n0,4\n")
    np.save(tmp_path / "clip.npy", clip)
    for options in (
        "--prompts prompts.csv",
        "--timeline scene.csv --path path.csv",
        "--edit clip.npy --span 0.5 1 --text bows",
    ):
        done = command(
            "generate",
            stages["stage3"].folder,
            *options.split(),
            "--format=npy",
            "--out=out",
            cwd=tmp_path,
        )
        assert done.returncode == 0, done.stderr
    expected = {
        "walks_seed0_0": model.generate("walks", 16),
        "walks_seed0_1": model.generate("walks", 16, seed=(0, 1)),
        "hello_seed0_0": model.generate("bows"),
        "scene_seed0_0": model.timeline([("walks", 2), ("bows", 1)], path=CORNER),
        "clip-bows_seed0_0": model.edit(clip, 0.5, 1, "bows"),
    }
    assert contents(tmp_path / "out").keys() == {
        f"{name}.npy{end}" for name in expected for end in ("", ".json")
    }
    for name, joints in expected.items():
        assert np.load(tmp_path / f"out/{name}.npy") == pytest.approx(joints, abs=1e-3)


def required_by(requirements, found):
    for each in map(Requirement, requirements):
        name = canonicalize_name(each.name)
        if name not in found and (not each.marker or each.marker.evaluate({"extra": ""})):
            found.add(name)
            with suppress(metadata.PackageNotFoundError):  # Conda's PyTorch has no CUDA packages.
                required_by(metadata.requires(name) or [], found)
    return found


@pytest.mark.lengthy
def test_the_extra_models_is_all_that_python_needs(stages, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    installed = required_by(project["optional-dependencies"]["models"], set())
    absent = [
        module
        for module, owners in metadata.packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, owners))
        and module not in sys.stdlib_module_names
    ]
    program = f"""
import sys
sys.modules.update(dict.fromkeys(set({absent}) - set(sys.modules)))
import surefoot
model = surefoot.load_motion_model({str(stages["stage3"].folder)!r})
walk = model.generate("walks", 16)
model.caption(walk), model.save(walk, "walk.glb"), model.save(walk, "walk.gif")
"""
    assert "snakemake" in absent
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_a_ragged_path_or_clip_is_the_callers_mistake(model):
    with pytest.raises(UserError, match="The path has rows of different lengths"):
        model.generate("walks", path=[[0, 0], [1, 1, 2]])
    with pytest.raises(UserError, match="The clip has rows of different lengths"):
        model.caption([[0] * 263, [0]])


def test_a_caption_has_no_special_tokens(model, clip, monkeypatch, caplog):
    monkeypatch.setattr(MotionModel, "caption", lambda self, clips: ["<sep><sep>"] * len(clips))
    assert (model.caption(clip), "finds no words" in caplog.text) == ("", True)


def test_a_long_motion_is_previewed_in_excerpts(model, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "MOST_FRAMES", 80)
    model.save(np.tile(clip, (100, 1, 1)), tmp_path / "long.gif")
    with Image.open(tmp_path / "long.gif") as gif:
        assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif)) == 80 * 50


def test_a_text_encoder_of_few_positions_refuses_a_prompt_that_it_cannot_hold(inner, tmp_path):
    from transformers import AutoConfig, AutoModel

    folder = write_text_encoder(tmp_path, ["a person walks"])
    config = AutoConfig.from_pretrained(folder, max_position_embeddings=8)
    AutoModel.from_config(config).save_pretrained(folder)
    encoder, long = TextEncoder(folder), "a person walks " * 5
    assert len(encoder.states([long])[0]) == 8
    with pytest.raises(UserError, match="cannot read to the end"):
        surefoot.TrainedModel(replace(inner, text_encoder=encoder)).check(long)


def test_a_caption_gives_way_to_a_text_model_of_few_positions(inner):
    short = replace(inner.vocabulary, longest=40)
    exchange = short.exchange("{caption}", "<motion>", {"caption": "a person walks " * 30})
    assert (exchange.is_cut, len(exchange.ids) <= 40) == (True, True)
    with pytest.raises(UserError, match="has 4 positions"):
        replace(short, longest=4).exchange("{caption}", "<motion>", {"caption": "walks"})
