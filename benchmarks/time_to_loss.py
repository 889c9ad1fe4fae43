"""The recipe `fast` beside `original`: pretrainings of one model on the same records, on one core.

A run's rate must decay to its end, so each point in time is a run of its own. The times are whole
jobs, with their start and their validations.
"""

import os
from pathlib import Path

from benchmarks.measuring import (
    make_corpus,
    make_records,
    make_tokenizer,
    pretrain,
    show,
    text_settings,
)
from surefoot.config.sections.xlnet import XlnetSettings

SIZES = {"small": {}, "tiny": {"n_layer": 2, "d_model": 128, "d_inner": 512}}


def _pretrain(settings: XlnetSettings, folder: Path) -> tuple[float, float]:
    """Returns the held-out loss and the CPU seconds."""
    name = f"{settings.recipe}, {settings.train.steps} steps"
    metrics, cost = pretrain(settings, folder, name)
    loss, seconds = metrics["val_loss"], cost.cpu_seconds
    show(name, f"held-out loss {loss:.3f} in {seconds:.0f} s")
    return loss, seconds


def run(data: Path, folder: Path, *, corpus: str, size: str) -> None:
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

    def settings(name: str, **train: int) -> XlnetSettings:
        changes = {"tokenizer": {}, "model": SIZES[size], "train": train, "recipe": name}
        return text_settings(data / "text" / corpus, "small", **changes)

    usual = settings("fast")
    make_corpus(usual, folder)
    make_tokenizer(usual, folder)
    make_records(usual, folder, folder / "tokenizer")
    wanted, allowed = _pretrain(settings("original"), folder)
    loss, seconds = _pretrain(usual, folder)
    show(
        "its share of the time, and its loss less the other",
        f"{seconds / allowed:.0%}, {loss - wanted:+.3f}",
    )
    steps = int(usual.train.steps * allowed / seconds)
    loss, seconds = _pretrain(settings("fast", steps=steps), folder)
    show("the same, for about equal time", f"{seconds / allowed:.0%}, {loss - wanted:+.3f}")
