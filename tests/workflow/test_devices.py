"""Pretraining through the real DAG, on several processes and with the user's own files."""

import shutil

import pytest

from harness import TINY_XLNET, Study
from surefoot.config.dotted import merged

MODEL = "results/xlnet/model/manifest.json"


@pytest.mark.parametrize("rows_a_device", [1, 3])
def test_bi_data_on_two_processes_gives_the_loss_of_one(
    stories, text_branch, tmp_path, rows_a_device
):
    (tmp_path / "link").symlink_to(stories.parent)
    own = {
        "corpus": {"files": ["../link/*.txt"]},
        "tokenizer": {"path": str(text_branch.tokenizer / "spiece.model")},
        "records": {"batch_size": 2 * rows_a_device, "bi_data": True},
        "train": {"learning_rate": 0.02},
    }
    study, metrics = Study(tmp_path / "study"), {}
    for devices in (1, 2):
        study.configure(xlnet=merged(TINY_XLNET, own), resources={"xlnet": {"devices": devices}})
        for earlier in ("store/pretrain", "xlnet/model"):  # Both would have the same key.
            shutil.rmtree(study.results / earlier, ignore_errors=True)
        study.run(MODEL)
        metrics[devices] = study.read("xlnet/model/manifest.json")["facts"]["metrics"]
        assert metrics[devices]["world_size"] == devices
    for name in ("train_loss", "val_loss", "unigram_entropy"):
        assert metrics[2][name] == pytest.approx(metrics[1][name], rel=1e-5)
    assert (study.results / "xlnet/tokenizer/spiece.model").read_bytes() == (
        text_branch.tokenizer / "spiece.model"
    ).read_bytes()
