"""One pretraining in fp32 and in bf16, from the same weights and on the same batches."""

import sys
from pathlib import Path

from benchmarks.measuring import (
    make_corpus,
    make_records,
    make_tokenizer,
    measure,
    show,
    text_settings,
)
from surefoot.artifacts.manifest import Artifact, recipe

# Small enough for a CPU that only emulates bf16.
MODEL, STEPS = {"n_layer": 2, "d_model": 128, "d_inner": 512}, 300


def run(data: Path, folder: Path) -> None:
    changes = {"tokenizer": {}, "model": MODEL, "train": {"steps": STEPS}, "recipe": "original"}
    settings, losses = text_settings(data / "text/novels", "small", **changes), {}
    make_corpus(settings, folder)
    make_tokenizer(settings, folder)
    make_records(settings, folder, folder / "tokenizer")
    for precision in ("fp32", "bf16"):
        train = settings.train.model_dump() | {"precision": precision}
        wanted = recipe(1, 0, model=settings.model.shape, train=train).model_dump_json()
        step = sys.executable, "-m", "surefoot.steps", "text.pretrain", wanted, precision
        measure(*step, "--records=records", "--index=index", folder=folder)
        metrics = Artifact.open(folder / precision).facts["metrics"]
        losses[precision] = metrics["val_loss"]
        show(f"held-out loss in {precision}", f"{metrics['val_loss']:.4f}")
    show("the unigram entropy", f"{metrics['unigram_entropy']:.4f}")
    show("bf16's loss beside fp32's", f"{losses['bf16'] / losses['fp32'] - 1:+.2%}")
