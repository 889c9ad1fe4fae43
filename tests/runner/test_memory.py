"""A micro-batch is as large as fits, and no batch outgrows what it was sized for."""

import pytest
import torch

from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.memory import HEADROOM, saved_for_backward


def loops_of(step, out):
    loops = []

    class Keep(Callback):
        def on_train_start(self, loop):
            loops.append(loop)

    with watched_by(Keep()):
        step.run(out)
    return loops


@pytest.mark.parametrize("name", ["fine-tuning", "text model", "VAE", "stage", "paper's stage"])
def test_no_row_saves_more_than_the_one_that_sized_the_micro_batch(name, study, tmp_path):
    (loop,) = loops_of(study.step(name), tmp_path / "out")
    trainable, row = loop.trainable.train(), range(1)
    saved = [saved_for_backward(trainable, trainable.batch(step, row)) for step in range(100)]
    largest = saved_for_backward(trainable, trainable.largest_batch(row))
    assert largest / 4 < max(saved) <= largest


def test_the_weights_bf16_copies_count_once_and_not_for_each_row(study, tmp_path):
    (loop,) = loops_of(study.step("XLNet", precision="bf16"), tmp_path / "out")
    with torch.autocast("cpu", torch.bfloat16):
        one, three, four = (
            saved_for_backward(loop.trainable, loop.trainable.batch(0, range(rows)))
            for rows in (1, 3, 4)
        )
    assert loop.memory.each_row / HEADROOM == pytest.approx(four - three, rel=0.01)
    assert one > 1.1 * (four - three)
