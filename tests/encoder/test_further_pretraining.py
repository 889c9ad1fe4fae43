"""A released encoder learns the user's text as transformers would teach it, and repeats exactly."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from harness import Steps, losses_of, run_step, step_command
from made_up_encoders import KINDS, ON_THE_HUB, POSITIONS, write_encoder
from surefoot.artifacts import Artifact, Machine
from surefoot.config.inputs.encoder_model import MASKED_MODELS
from surefoot.config.resolve import ConfigError, resolve
from surefoot.encoder.loading import load, tokenizer_in
from surefoot.encoder.pretraining import MaskedPretraining
from surefoot.errors import Paused, UserError
from surefoot.runner.trainable import on_device

STEP = "encoder.pretrain_encoder"


def job_of(steps, **changes):
    steps.make("tokenize_corpus")
    return steps.job("pretrain_encoder", "train", **changes)


def trainable_of(steps):
    start = steps.make("bring_encoder")
    tokens = Artifact.open(steps.make("tokenize_corpus"))
    return MaskedPretraining(
        load(start)[0], tokenizer_in(start), tokens, steps.study.encoder.train, 0
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_and_its_gradients_are_those_of_stock_transformers(kind, steps_of, released):
    ours = trainable_of(steps_of(kind, train={})).eval()
    batch = on_device(ours.batch(0, ours.rows), torch.device("cpu"))
    stock = transformers.AutoModelForMaskedLM.from_pretrained(released[kind])
    labels = torch.full_like(batch.ids, -100).scatter(1, batch.places, batch.targets)
    losses = ours.loss(batch), stock(input_ids=batch.ids, labels=labels).loss
    assert_close(*losses)
    sum(losses).backward()
    assert_close(*({n: w.grad for n, w in m.named_parameters()} for m in (ours.network, stock)))
    with torch.autocast("cpu", torch.bfloat16):  # Then a CPU takes our own attention.
        assert_close(ours.loss(batch), losses[1], rtol=0.01, atol=0)


def test_rows_hold_all_the_text_and_are_masked_as_berts_are(steps_of, text):
    ours = trainable_of(steps_of(train={"seq_len": 42, "batch_size": 64}))
    rows, tokenizer = ours.text, ours.text.tokenizer
    ids, places, targets, count = rows.masked(range(len(rows)), 0.15, [0])
    shown = np.take_along_axis(ids, places, 1)
    assert (places.shape[1], count) == (6, targets.size)
    assert (shown == tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.05)
    assert (shown == targets).mean() == pytest.approx(0.1, abs=0.04)
    np.put_along_axis(ids, places, targets, 1)
    assert (set(ids[:, 0]), set(ids[:, -1])) == ({tokenizer.cls_token_id}, {tokenizer.sep_token_id})
    documents = {" ".join(each.split()) for each in text.read_text().split("\n\n")}
    *read, _ = tokenizer.decode(ids[:-1, 1:-1].flatten()).split(" [SEP] ")
    assert set(read) < documents
    assert len(read) >= 0.9 * len(documents)


@pytest.mark.parametrize(
    "kind", [*KINDS, *(pytest.param(name, marks=pytest.mark.slow) for name in ON_THE_HUB)]
)
def test_a_paused_pretraining_ends_with_the_same_bytes_and_loads_in_transformers(
    kind, steps_of, tmp_path
):
    wanted, inputs = job_of(steps := steps_of(kind, train={"steps": 30, "save_steps": 10}))
    for _ in range(2):
        with pytest.raises(Paused):
            run_step(STEP, tmp_path / "resumed", wanted, Machine(deadline=1), **inputs)
    resumed = Artifact.open(run_step(STEP, tmp_path / "resumed", wanted, **inputs))
    assert resumed.manifest.hardware.resumed
    assert resumed.digest == Artifact.open(steps.make("pretrain_encoder")).digest

    exported = steps.make("export_encoder")
    metrics = json.loads((exported / "metrics.json").read_text())
    assert metrics["val_loss"] < metrics["starting_val_loss"] - 0.1
    stock, found = transformers.AutoModelForMaskedLM.from_pretrained(
        exported / "model", output_loading_info=True
    )
    assert not any(found.values())
    assert stock.get_output_embeddings().weight is stock.get_input_embeddings().weight
    fill = transformers.pipeline("fill-mask", str(exported / "model"))
    assert len(fill(f"the {fill.tokenizer.mask_token}")) == 5
    assert not any(b"/tmp" in path.read_bytes() for path in exported.glob("model/*config.json"))


@pytest.mark.lengthy
def test_two_devices_micro_batches_and_recomputing_give_one_devices_losses(steps_of, tmp_path):
    wanted, inputs = job_of(steps := steps_of("modernbert", train={}))  # It has no dropout.
    whole = Artifact.open(steps.make("pretrain_encoder"))
    run_step(
        STEP, tmp_path / "parts", wanted, Machine(micro_batch_size=1, recompute=True), **inputs
    )
    subprocess.run(
        step_command(STEP, tmp_path / "two", wanted, "--machine.devices=2", **inputs), check=True
    )
    for other in map(Artifact.open, (tmp_path / "parts", tmp_path / "two")):
        assert losses_of(other) == pytest.approx(losses_of(whole), rel=1e-4)
        ours, theirs = (
            json.loads(each.file("history.json").read_text())["validations"][-1][1]
            for each in (other, whole)
        )
        assert ours == pytest.approx(theirs, rel=1e-4)


def test_named_sets_are_never_trained_on_and_each_get_a_loss(steps_of, text, tmp_path):
    shutil.copy(text, (folder := tmp_path / "text").mkdir() or folder)
    (folder / "other.txt").write_text("Zebras quiz my jumpy vixen, by far.\n" * 9)
    corpus = {"files": str(folder), "held_out_files": {"general": str(folder / "other.txt")}}
    steps = steps_of(train={"steps": 30}, corpus=corpus)
    assert "Zebras" not in (steps.make("corpus_encoder") / "train-000000.txt").read_text()
    rows = Artifact.open(steps.make("export_encoder")).facts["rows"]
    assert rows["pretrained"]["val_loss"]["mean"] < rows["start"]["val_loss"]["mean"]
    assert (
        rows["pretrained"]["general.val_loss"]["mean"] > rows["start"]["general.val_loss"]["mean"]
    )


def test_a_text_that_the_tokenizer_cannot_spell_is_refused(steps_of, tmp_path):
    (tmp_path / "thai.txt").write_text("สวัสดี ครับ\n\n" * 50)
    with pytest.raises(UserError, match="has no piece for"):
        steps_of(train={}, corpus={"files": str(tmp_path / "thai.txt")}).make("tokenize_corpus")


def test_the_plans_kinds_of_model_are_masked_language_models_of_transformers():
    assert MODEL_FOR_MASKED_LM_MAPPING_NAMES.keys() >= MASKED_MODELS


@pytest.mark.parametrize(
    ("config", "settings", "words"),
    [
        ({"model_type": "gpt2"}, {}, "no masked language model"),
        ({"model_type": "theirs", "auto_map": {}}, {}, "runs no model's own code"),
        ({"is_decoder": True}, {}, "as a decoder"),
        ({"model_type": "xlnet"}, {}, "under xlnet.model"),
        ({}, {"train": {"steps": 9}}, "encoder.train: has no effect"),
        ({}, {"corpus": {"files": __file__}}, f"seq_len: 128 is more than the {POSITIONS} tokens"),
        (
            {},
            {"corpus": {"files": __file__, "held_out_files": {"a": "none"}}},
            "held_out_files.a: 'none' matches no file",
        ),
        ({}, {"minimal_pairs": {"sample": 3}}, "minimal_pairs.table: is missing"),
    ],
)
def test_the_plan_names_a_mistake(config, settings, words, released, tmp_path):
    stated = (folder := shutil.copytree(released["roberta"], tmp_path / "model")) / "config.json"
    stated.write_text(json.dumps(json.loads(stated.read_text()) | config))
    with pytest.raises(ConfigError, match=words):
        resolve({"encoder": {"model": {"path": str(folder)}, **settings}})


def test_an_encoder_under_xlnet_is_pointed_to_its_branch(released):
    with pytest.raises(ConfigError, match=r"goes under encoder\.model"):
        resolve({"xlnet": {"model": {"path": str(released["roberta"])}}})


@pytest.mark.parametrize("fault", ["has no tokenizer", "would stay random", "masked language head"])
def test_a_model_that_lacks_a_part_is_refused_before_it_trains(fault, text, tmp_path):
    auto_class = transformers.AutoModel if "head" in fault else transformers.AutoModelForMaskedLM
    folder = write_encoder(tmp_path / "model", "distilbert", auto_class)
    if "tokenizer" in fault:
        (folder / "tokenizer.json").unlink()
    if "random" in fault:
        weights = load_file(folder / "model.safetensors")
        save_file(
            {n: w.clone() for n, w in weights.items() if "layer.1.ffn" not in n},
            folder / "model.safetensors",
        )
    encoder = {
        "model": {"path": str(folder)},
        "corpus": {"files": str(text)},
        "train": {"seq_len": 16},
    }
    with pytest.raises(UserError, match=fault):
        Steps(tmp_path / "results", {"encoder": encoder}).make("pretrain_encoder")
