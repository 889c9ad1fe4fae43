"""Checkpoints in the layouts of MLD and MotionGPT3, and the official evaluator's captions."""

import re
import subprocess

import numpy as np
import pytest
import torch
import yaml
from numpy.testing import assert_allclose

from harness import Study, build_dataset, run_step, step_command
from made_up_checkpoints import write_checkpoint, write_gpt2
from surefoot import ROOT
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.errors import UserError
from surefoot.images.environments import Environment
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.vae.codec import Codec
from surefoot.runner.weights import read_foreign


@pytest.fixture
def checkpoint(motion_reference, tmp_path):
    return write_checkpoint(motion_reference, tmp_path)


@pytest.fixture
def gpt2(tmp_path):
    return write_gpt2(tmp_path)


def test_mlds_checkpoint_gives_its_latents(checkpoint, motion_reference, samples, tmp_path):
    vae = run_step(
        "motion.bring_vae",
        tmp_path / "vae",
        step_config(1, path=checkpoint, heads=4),
        dataset=samples,
    )
    theirs = np.load(motion_reference / "vae/forward.npz")
    mean, _ = Codec.of(Artifact.open(vae)).vae.encode(
        *(torch.from_numpy(theirs[n]) for n in ("features", "lengths"))
    )
    assert_allclose(mean.detach()[:, 0], theirs["mu"], rtol=0, atol=1e-5)


def test_motiongpt3s_checkpoint_is_scored_as_it_is_and_trained_on(
    checkpoint, gpt2, dataset, motion_branch, tmp_path
):
    configs = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/migrating.md").read_text(), re.S)
    (stages,) = (yaml.safe_load(text)["motion"]["stages"] for text in configs if "ckpt}" in text)
    stages["stage3"] |= {"steps": 2, "batch_size": 4}
    motion = {
        "dataset": {"path": str(dataset)},
        "evaluator": {"path": str(motion_branch.evaluator)},
        "model": {"path": str(checkpoint)},
        "text_model": {"path": str(gpt2)},
        "stages": stages,
        "scoring": {"replications": 2, "multimodality": "none"},
    }
    study = Study(tmp_path / "study").configure(motion=motion)
    study.run()
    untouched, trained = (
        MotionModel.of(Artifact.open(study.results / "motion" / n))
        for n in ("stage2_instruct", "model")
    )
    theirs = read_foreign(checkpoint)
    assert torch.equal(untouched.network.reader.weight, theirs["lm.motion_und_head.layers.weight"])
    assert torch.equal(untouched.network.null_condition, theirs["lm.fake_latent"])
    assert not torch.equal(
        trained.network.reader.weight, untouched.network.reader.weight
    ) or not torch.equal(
        trained.network.head.input_proj.weight, untouched.network.head.input_proj.weight
    )
    assert (trained.usage.latent_scale, trained.network.settings.prediction) == (0.8457, "epsilon")
    assert study.read("motion/metrics.json")["rows"]["brought"]["fid"]["mean"] > 0
    assert study.read("motion/metrics.json")["protocol"]["unknown_training_data"] == ["model"]
    assert study.read("motion/metrics.json")["protocol"]["guidance"]["stage3"] == 7.5


def test_a_model_folder_of_ours_is_a_start_too(motion_branch, tmp_path):
    first = motion_branch.stage(tmp_path / "first", "stage1")
    vae = run_step(
        "motion.bring_vae",
        tmp_path / "vae",
        step_config(1, path=first.folder),
        dataset=motion_branch.samples,
    )
    start = run_step(
        "motion.bring_model", tmp_path / "start", step_config(1, path=first.folder), vae=vae
    )
    latents = run_step(
        "motion.latents",
        tmp_path / "latents",
        step_config(1),
        dataset=motion_branch.samples,
        vae=vae,
    )
    again = motion_branch.stage(
        tmp_path / "again",
        "stage1",
        inputs={"start": start, "vae": vae, "latents": latents},
        steps=0,
    )
    assert (
        again.file("model.safetensors").read_bytes() == first.file("model.safetensors").read_bytes()
    )


def test_a_checkpoint_of_another_kind_is_refused_and_runs_no_code(samples, tmp_path):
    class Hook:
        def __reduce__(self):
            return type(tmp_path).touch, (tmp_path / "ran",)

    def bring():
        run_step(
            "motion.bring_vae",
            tmp_path / "vae",
            step_config(1, path=tmp_path / "a.ckpt", heads=4),
            dataset=samples,
        )

    torch.save({"state_dict": {"weight": torch.ones(1)}, "hook": Hook()}, tmp_path / "a.ckpt")
    with pytest.raises(UserError, match=r"no checkpoint of MLD: it has no vae.skel_embedding"):
        bring()
    assert not (tmp_path / "ran").exists()
    (tmp_path / "a.ckpt").write_text("<html>Quota exceeded</html>")
    with pytest.raises(UserError, match="Download it again"):
        bring()


def test_plain_captions_are_tagged_by_the_benchmarks_recipe(takes, tmp_path):
    caption = "A man kicks twice, turns left and walks counter-clockwise 3 times."
    rows = (f"{path.stem}\t{caption}\n" for path in takes.glob("*.bvh"))
    (tmp_path / "captions.tsv").write_text("id\tcaption\n" + "".join(rows))
    dataset = build_dataset(
        tmp_path, [{"path": str(takes), "captions": str(tmp_path / "captions.tsv")}], mirror=False
    )
    (tagger := Environment("tagger")).install()
    subprocess.run(
        [
            tagger.python,
            *step_command(
                "motion.tag_captions", tmp_path / "tags", step_config(1), dataset=dataset
            )[1:],
        ],
        check=True,
    )
    samples = run_step(
        "motion.verify_dataset",
        tmp_path / "samples",
        step_config(1, min_frames=20),
        dataset=dataset,
        tags=tmp_path / "tags",
    )
    tokens = MotionData(Artifact.open(samples)).all["test"][0].annotations[0].tokens
    assert (
        " ".join(token.split("/")[0] for token in tokens)
        == "a man kick twice turn left and walk counterclockwise time"
    )
    assert tokens[:3] == ("a/DET", "man/NOUN", "kick/VERB")
    assert Artifact.open(samples).facts["tagged"]
