"""How long the trainers with the shortest steps wait for their batches, on made-up data."""

from contextlib import suppress
from pathlib import Path

import torch

from benchmarks.measuring import show
from surefoot.artifacts import Machine
from surefoot.config.presets import PRESETS
from surefoot.runner.callbacks import watched_by
from surefoot.selftest.speed import Stopwatch, Timed, timed_xlnet
from surefoot.selftest.study import TinyStudy, pretraining

GPU = torch.cuda.is_available()
LONG = {"steps": 100_000, "save_steps": 100_000}
PAPER = {
    "vae": {"width": PRESETS["motion"]["paper"]["vae"]["width"]},
    "text_model": {"layers": 12, "width": 768, "heads": 12},  # GPT-2, with our own vocabulary
    "model": PRESETS["motion"]["paper"]["model"],
}


def run(folder: Path) -> None:
    """A GPU takes a stage of the preset `paper`, and a CPU one of `small`."""
    torch.set_num_threads(min(4, torch.get_num_threads()))  # A job has as many for each GPU.
    study = TinyStudy(folder / "study", PAPER if GPU else {})
    name, rows = ("paper's stage", 64) if GPU else ("stage", 32)
    steps = {
        "XLNet": pretraining(timed_xlnet(gpu=False, train=LONG), folder / "records"),
        name: study.step(name, batch_size=rows, **LONG),
    }
    for name, step in steps.items():
        with suppress(Timed), watched_by(stopwatch := Stopwatch(200 if GPU else 15)):
            step.run(study.new_folder(), Machine(gpus=int(GPU), compile=GPU))
        show(f"{name}: a step", f"{stopwatch.step_seconds:.3f} s")
        show("share of it spent waiting for data", f"{stopwatch.share_waited:.2%}")
