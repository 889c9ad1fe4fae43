"""One pretraining in fp32 and in bf16, from the same weights and on the same batches."""

from pathlib import Path

from benchmarks.measuring import (
    make_corpus,
    make_records,
    make_tokenizer,
    pretrain,
    show,
    text_settings,
)

# Small enough for a CPU that only emulates bf16.
MODEL, STEPS = {"n_layer": 2, "d_model": 128, "d_inner": 512}, 300


def run(data: Path, folder: Path) -> None:
    changes = {"tokenizer": {}, "model": MODEL, "train": {"steps": STEPS}, "recipe": "original"}
    settings, losses = text_settings(data / "text/novels", "small", **changes), {}
    make_corpus(settings, folder)
    make_tokenizer(settings, folder)
    make_records(settings, folder, folder / "tokenizer")
    for precision in ("fp32", "bf16"):
        train = settings.train.model_copy(update={"precision": precision})
        metrics, _ = pretrain(settings.model_copy(update={"train": train}), folder, precision)
        losses[precision] = metrics["val_loss"]
        show(f"held-out loss in {precision}", f"{metrics['val_loss']:.4f}")
    show("the unigram entropy", f"{metrics['unigram_entropy']:.4f}")
    show("bf16's loss beside fp32's", f"{losses['bf16'] / losses['fp32'] - 1:+.2%}")
