"""Reading, saving, limits and mistakes in the Python interface, and the commands beside it."""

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
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image, ImageSequence

import surefoot
from harness import contents
from harness import surefoot as command
from surefoot import ROOT, UserError
from surefoot.animation import picture
from surefoot.captions.text_encoder import TextEncoder
from surefoot.motion_lm.model import MotionModel
from surefoot.selftest.text_encoder import write_text_encoder
from surefoot.use import tables
from surefoot.use.requests import Options

CORNER = [[3, 1], [3, 4], [0, 4]]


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


def test_a_first_motion_does_not_wait_for_libraries_that_it_has_no_use_for(stages, tmp_path):
    program = f"""
import sys, surefoot
model = surefoot.load_motion_model({str(stages["stage3"].folder)!r})
model.save(walk := model.generate("walks", 16), "walk.bvh"), model.save(walk, "walk.gif")
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    slow = {"torch", "transformers", "scipy.stats", "scipy.interpolate", "matplotlib"}
    assert slow & set(loaded.split()) == {"torch"}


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
