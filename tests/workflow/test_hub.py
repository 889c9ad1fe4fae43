"""A study keeps to one commit of a hub model, plans for its shape, and names why it has none."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from harness import Study
from mock_hub import GATED
from surefoot.captions.text_encoder import TextEncoder
from surefoot.motion_lm.network.gpt2 import load_gpt2
from surefoot.selftest.text_encoder import write_text_encoder
from surefoot.store.store import Store

FIRST, SECOND = "1" * 40, "2" * 40
BASE = {"n_layer": 12, "d_model": 768, "n_head": 12, "d_head": 64, "d_inner": 3072}


@pytest.fixture(autouse=True)
def moving_model(hub):
    """Each file holds its commit. Someone pushes to `main` as soon as a file has been fetched."""

    def content(commit, method):
        hub.main = SECOND if method == "GET" else hub.main
        return commit.encode()

    hub.models["a/b"] = content


def test_all_files_come_from_one_commit_which_a_later_push_does_not_move(hub, tmp_path):
    def fetched(revision, **variables):
        study.configure(
            motion={"preset": "demo", "text_model": {"hub": "a/b", "revision": revision}}
        )
        status, screen = study.attempt("prepare", **variables)
        downloads = list(Store(study.results).artifacts("download"))
        texts = ({d.file(name).read_text() for name in d.manifest.checksums} for d in downloads)
        return status, sorted(map(sorted, texts)), screen

    study = Study(tmp_path / "study")
    status, texts, screen = fetched("main", HF_HUB_OFFLINE="1")
    assert (status, texts, "motion.text_model.hub" in screen.splitlines()[-1]) == (1, [], True), (
        screen
    )
    assert fetched("main")[:2] == (0, [[FIRST]])
    assert hub.main == SECOND
    assert fetched("main")[:2] == fetched(FIRST)[:2] == (0, [[FIRST]])
    assert fetched(SECOND)[:2] == (0, [[FIRST], [SECOND]])


def test_offline_a_cached_file_is_found_under_its_second_name(hub):
    program = "import sys; from surefoot.store.hub import first_of; "
    program += f"print(first_of(sys.argv[1:], 'a/b', '{FIRST}')[0])"
    command = [sys.executable, "-c", program]
    subprocess.run([*command, "pytorch_model.bin"], check=True)
    names, offline = ["model.safetensors", "pytorch_model.bin"], {"HF_HUB_OFFLINE": "1"}
    found = subprocess.check_output([*command, *names], env=os.environ | offline, text=True)
    assert found == "pytorch_model.bin\n"


def test_a_hub_xlnet_is_planned_at_its_own_size_also_once_the_hub_is_gone(hub, tmp_path, stories):
    def planned(**more):
        xlnet = {"model": {"hub": "xlnet/base"}, "corpus": {"files": str(stories)}, **more}
        plan = study.configure(xlnet=xlnet).run("--dry-run", "-p", "--profile=profiles/slurm")
        job = plan.partition("rule pretrain:")[2]
        found = (re.search(r"mem_mb=(\d+)", job), re.search(r'"dropout":([\d.]+)', job))
        return [float(each[1]) for each in (*found, re.search(r'"seq_len":(\d+)', plan))]

    study, hub.models["xlnet/base"] = Study(tmp_path / "study"), tmp_path
    config = BASE | {"model_type": "xlnet", "ff_activation": "gelu", "vocab_size": 32000}
    (tmp_path / "config.json").write_text(json.dumps(config))
    for name in ("pytorch_model.bin", "spiece.model"):
        (tmp_path / name).write_text("never read")
    memory, *settings = before = planned()
    assert (memory > 16_000, settings) == (True, [0.1, 512])
    study.run("prepare")
    hub.close()
    shutil.rmtree(tmp_path / "hub")
    assert planned() == before
    memory, *settings = planned(preset="small")
    assert (memory > 6_000, settings) == (True, [0, 128])


def test_each_refusal_of_the_hub_has_its_own_way_out(hub, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    hub.models |= {"a/gated": GATED, "a/sharded": tmp_path}
    models = {
        "Accept its terms on its page, and set HF_TOKEN": {"hub": "a/gated"},
        "Check the name. If the model is private, set HF_TOKEN": {"hub": "a/typo"},
        "Check `revision`": {"hub": "a/b", "revision": "v9"},
        "`save_pretrained`. Then name that in motion.text_model.path": {"hub": "a/sharded"},
    }
    for words, model in models.items():
        study = Study(tmp_path / "study").configure(motion={"preset": "demo", "text_model": model})
        status, screen = study.attempt("prepare")
        assert (status, words in screen) == (1, True), screen


def test_without_a_network_nothing_is_retried_and_prepare_is_named(hub, tmp_path):
    hub.close()
    study = Study(tmp_path).configure(motion={"preset": "demo", "text_model": {"hub": "a/b"}})
    status, screen = study.attempt("prepare")
    logs = "".join(log.read_text() for log in study.results.glob("logs/jobs/*"))
    assert (status, "Run the target `prepare`" in screen) == (1, True), screen
    assert "Retrying" not in screen + logs


def test_an_encoder_and_a_gpt2_may_have_pickled_weights(hub, tmp_path, motion_branch):
    gpt2 = shutil.copytree(motion_branch.text_model, tmp_path / "gpt2")
    encoder = write_text_encoder(tmp_path / "encoder", ["a person walks"])
    wanted = load_gpt2(gpt2).state_dict(), TextEncoder(encoder).states(["walks"])
    for name, folder in (("a/gpt2", gpt2), ("a/encoder", encoder)):
        torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()
        hub.models[name] = folder
    motion = {"text_model": {"hub": "a/gpt2"}, "model": {"text_encoder": {"hub": "a/encoder"}}}
    study = Study(tmp_path / "study").configure(motion={"preset": "demo"} | motion)
    study.run("prepare")
    fetched = {
        d.manifest.settings["hub"]: d.folder for d in Store(study.results).artifacts("download")
    }
    TextEncoder(fetched["a/encoder"]).save(tmp_path)
    states = TextEncoder(tmp_path / "text_encoder").states(["walks"])
    assert_close((load_gpt2(fetched["a/gpt2"]).state_dict(), states), wanted, rtol=0, atol=0)
