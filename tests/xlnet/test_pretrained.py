"""Starting from the original's checkpoints, from transformers' folders, and from the hub."""

import json
import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file

from harness import Steps, Study, run_step
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.dotted import merged
from surefoot.config.resolve import ConfigError, resolve
from surefoot.errors import UserError
from surefoot.xlnet import weights
from surefoot.xlnet.model import Inputs
from toy_xlnet import inputs_with

TOLERANCE = 2e-5


def converted(folder, out, tokenizer):
    xlnet = resolve(
        {
            "xlnet": {
                "model": {"path": str(folder)},
                "tokenizer": {"path": str(tokenizer)},
                "train": {"steps": 0},
            }
        }
    ).xlnet
    wanted = step_config(1, 0, model=xlnet.model.shape, train=xlnet.train)
    return Artifact.open(run_step("text.convert", out, wanted, start=folder, tokenizer=tokenizer))


@pytest.fixture
def theirs(text_branch, tmp_path):
    """A transformers model with its own `gelu`, saved with our tokenizer."""
    from transformers import XLNetConfig, XLNetLMHeadModel

    torch.manual_seed(0)
    config = XLNetConfig(
        vocab_size=120, d_model=16, n_layer=2, n_head=2, d_inner=24, initializer_range=0.4
    )
    model = XLNetLMHeadModel(config).eval()
    model.save_pretrained(tmp_path / "theirs")
    shutil.copy(text_branch.tokenizer / "spiece.model", tmp_path / "theirs")
    return model


@pytest.mark.parametrize("name", ["bi", "uni"])
def test_the_originals_checkpoint_brought_through_the_config_gives_its_losses(
    xlnet_reference, tmp_path, name
):
    from transformers import XLNetLMHeadModel

    original = xlnet_reference / f"model_{name}"
    flags = json.loads((original / "settings.json").read_text())
    arrays = np.load(original / "parity.npz")
    xlnet = {
        "model": {"path": str(original / "model.ckpt"), "clamp_len": flags["clamp_len"]},
        "tokenizer": {"path": str(xlnet_reference / "spiece.model")},
        "train": {"steps": 0},
    }
    if name == "uni":  # One is scored on records, and the other only converted.
        xlnet["records"] = {"path": str(xlnet_reference / "records_uni")}
    study = Study(tmp_path / "study").configure(xlnet=xlnet)
    study.run()
    model, rows = weights.load(Artifact.open(study.results / "xlnet/model")), len(flags["rows"])
    memory = model.empty_memory(rows, flags["mem_len"])
    backwards = torch.arange(rows) >= (rows // 2 if flags["bi_data"] else rows)
    for step in range(3):
        batch = {
            key.split("/")[1]: torch.from_numpy(arrays[key])
            for key in arrays
            if key.startswith(f"step{step}/")
        }
        inputs = Inputs(
            *(batch[key].long() for key in ("input_k", "seg_id", "is_masked", "order")), backwards
        )
        outputs = model(inputs, memory, flags["reuse_len"], flags["num_predict"])
        assert (outputs.losses.sum() / outputs.targets.real.sum()).item() == pytest.approx(
            batch["loss"].item(), abs=TOLERANCE
        )
        if name == "bi":
            exported = XLNetLMHeadModel.from_pretrained(
                study.results / "xlnet/huggingface", bi_data=True
            )
            loss = exported(
                inputs.ids,
                token_type_ids=inputs.seg_id,
                mems=list(memory.permute(1, 2, 0, 3)),
                perm_mask=batch["perm_mask"].float(),
                target_mapping=batch["target_mapping"].float(),
                labels=batch["target"].long().where(batch["target_mask"] == 1, -100),
            ).loss
            assert loss.item() == pytest.approx(batch["loss"].item(), abs=TOLERANCE)
        memory = outputs.memory


@pytest.mark.parametrize("form", ["safetensors", "pickled", "without a head"])
def test_a_transformers_folder_computes_the_same_here(theirs, text_branch, tmp_path, form):
    folder = tmp_path / "theirs"
    if form == "pickled":
        (folder / "model.safetensors").unlink()
        torch.save(
            theirs.state_dict(), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False
        )
    elif form == "without a head":
        theirs.transformer.save_pretrained(folder)
    ours = converted(folder, tmp_path / "ours", text_branch.tokenizer)
    assert bool(ours.manifest.notices) == (form == "without a head")
    inputs, blocked = inputs_with([1, 7], rows=1), torch.zeros(1, 16, 16)
    blocked[:, :4, 4:] = blocked[:, :4, 1] = blocked[:, 4:, 7] = 1
    expected = theirs.transformer(
        inputs.ids,
        token_type_ids=inputs.seg_id,
        perm_mask=blocked,
        target_mapping=torch.eye(16)[None, [1, 7]],
    ).last_hidden_state
    states = weights.load(ours)(inputs, torch.zeros(1, 2, 0, 16), 4, 2).states
    assert_allclose(states.detach(), expected.detach(), rtol=0, atol=TOLERANCE)


def test_training_goes_on_from_the_brought_weights(text_branch, tmp_path):
    first = text_branch.pretrain(tmp_path / "first", learning_rate=0.02, steps=20, save_steps=20)
    inputs = {"records": text_branch.records, "index": text_branch.index, "start": first.folder}
    same, more = (
        Artifact.open(
            run_step(
                "text.pretrain",
                tmp_path / str(steps),
                text_branch.pretrain_config(steps=steps, learning_rate=1e-5),
                **inputs,
            )
        )
        for steps in (0, 2)
    )
    assert (
        same.file("model.safetensors").read_bytes() == first.file("model.safetensors").read_bytes()
    )
    assert same.facts["metrics"]["val_loss"] == first.facts["metrics"]["val_loss"]
    before, after = (
        load_file(model.file("model.safetensors"))["transformer.mask_emb"]
        for model in (first, more)
    )
    assert 0 < (after - before).abs().max() < 1e-4


def test_weights_that_do_not_fit_their_config_are_refused(theirs, text_branch, tmp_path):
    config = tmp_path / "theirs/config.json"
    for layers, message in (
        (3, r"has no transformer.layer.2"),
        (1, r"has transformer.layer.1.* no place"),
    ):
        config.write_text(json.dumps(json.loads(config.read_text()) | {"n_layer": layers}))
        with pytest.raises(UserError, match=message):
            converted(config.parent, tmp_path / "ours", text_branch.tokenizer)


def test_a_cut_checkpoint_is_named(xlnet_reference, tmp_path):
    folder = shutil.copytree(
        xlnet_reference / "model_bi", tmp_path / "cut", copy_function=shutil.copyfile
    )
    (folder / "model.ckpt.data-00000-of-00001").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"model.ckpt.index is damaged"):
        run_step("text.read_checkpoint", tmp_path / "out", step_config(1, path=folder))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": {"ff_activation": "relu"}}, r"ff_activation: 'relu' contradicts .* has 'gelu'"),
        ({"model": {"untie_r": False}}, r"untie_r: False contradicts"),
        ({"tokenizer": {"path": None}}, r"tokenizer.path: is missing.*trained with"),
        ({"train": {"steps": 5}}, r"corpus.files: is missing.*steps to 0"),
    ],
)
def test_a_key_against_the_checkpoint_is_refused(xlnet_reference, changes, message):
    xlnet = {
        "model": {"path": str(xlnet_reference / "model_bi")},
        "tokenizer": {"path": str(xlnet_reference)},
        "train": {"steps": 0},
    }
    with pytest.raises(ConfigError, match=message):
        resolve({"xlnet": {key: own | changes.get(key, {}) for key, own in xlnet.items()}})


def test_a_hub_model_brings_its_shape_and_its_tokenizer(theirs, tmp_path, hub):
    (tmp_path / "theirs/model.safetensors").unlink()
    torch.save(theirs.state_dict(), tmp_path / "theirs/pytorch_model.bin")
    hub.models["some/xlnet"] = tmp_path / "theirs"
    study = Study(tmp_path / "study").configure(
        xlnet={"model": {"hub": "some/xlnet"}, "train": {"steps": 0}}
    )
    study.run("prepare")
    hub.close()
    study.run("xlnet")
    exported = study.read("xlnet/huggingface/config.json")
    assert (exported["d_inner"], exported["ff_activation"], exported["vocab_size"]) == (
        24,
        "gelu",
        120,
    )
    assert study.read("xlnet/tokenizer/manifest.json")["facts"]["strip_marks"]
    assert 'base_model: "some/xlnet"' in (study.results / "xlnet/huggingface/README.md").read_text()


@pytest.mark.parametrize("states_it", [True, False], ids=["today's", "an earlier release's"])
def test_our_export_comes_back_from_the_hub_with_its_marks_and_its_case(
    text_branch, tmp_path, hub, states_it
):
    uncased = merged(text_branch.config, {"xlnet": {"tokenizer": {"uncased": True}}})
    export = Steps(text_branch.folder, uncased).make("export") / "huggingface"
    hub.models["our/xlnet"] = shutil.copytree(export, tmp_path / "uploaded")
    if not states_it:
        config = json.loads((path := tmp_path / "uploaded/tokenizer_config.json").read_text())
        del config["keep_accents"], config["do_lower_case"]
        path.write_text(json.dumps(config))
    study = Study(tmp_path / "study")
    study.configure(xlnet={"model": {"hub": "our/xlnet"}, "train": {"steps": 0}}).run("tokenizer")
    facts = study.read("xlnet/tokenizer/manifest.json")["facts"]
    assert (facts["strip_marks"], facts["uncased"]) == (False, True)
