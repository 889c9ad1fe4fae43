"""A whole training step of XLNet-Base, beside transformers'."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import torch

from benchmarks.measuring import make_corpus, make_records, make_tokenizer, show, text_settings
from surefoot.config.xlnet import XlnetSettings
from surefoot.runner.linear import linear
from surefoot.workflow.plan import recipe
from surefoot.workflow.runtime import step_variables

WARM_UP = 2  # The allocator has its pages after these.


def product_rate(precision: str) -> float:
    """Operations a second in large matrix products, at best."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    size, kind = (
        8192 if device == "cuda" else 2048,
        {"fp32": torch.float32, "bf16": torch.bfloat16}[precision],
    )
    matrix, times = torch.randn(size, size, device=device, dtype=kind), []
    for _ in range(30):
        started = time.perf_counter()
        linear(matrix, matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def needed_operations(settings: XlnetSettings) -> float:
    """In the products that one step cannot do without, forward and backward."""
    model, records, remembered = settings.model, settings.records, settings.train.mem_len
    width, length, targets = model.d_model, records.seq_len, records.num_predict
    queries = (model.n_layer - 1) * length + model.n_layer * targets
    mean_keys = remembered + (records.reuse_len + length) / 2
    by_query = 2 * width**2 + 2 * width * model.d_inner + 3 * width * mean_keys
    row = 3 * queries * by_query + model.n_layer * (3 * length + 2 * remembered) * 2 * width**2
    row += 3 * targets * width * settings.tokenizer.vocab_size
    positions = 2 * model.n_layer * (remembered + 2 * length) * width**2
    return 2 * (records.batch_size * row + positions)


def in_turns(folder: Path, workers: dict[str, dict[str, str]], steps: int) -> dict[str, list[dict]]:
    """Each worker's answers. While one computes, the other waits."""
    processes, answers = {}, {name: [] for name in workers}
    for _ in range(WARM_UP + steps):
        for name, variables in workers.items():
            if name in processes:
                print(file=processes[name].stdin, flush=True)
            else:
                command = [sys.executable, "-m", "benchmarks.trainers", name, folder]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                processes[name] = subprocess.Popen(command, env=os.environ | variables, **pipes)
            answers[name].append(json.loads(processes[name].stdout.readline()))
    for process in processes.values():
        process.communicate()
    return answers


def prepare(text: Path, folder: Path, preset: str, **changes: dict) -> XlnetSettings:
    settings = text_settings(text, preset, **changes)
    make_corpus(settings, folder)
    make_tokenizer(settings, folder)
    make_records(settings, folder, folder / "tokenizer")
    wanted = recipe(1, 0, model=settings.model.shape, train=settings.train)
    (folder / "recipe.json").write_text(wanted.model_dump_json())
    return settings


def our_variables() -> dict[str, str]:
    return step_variables() | {"PYTHONSAFEPATH": ""}


def run(data: Path, folder: Path, precision: str, batch: int, dropout: float, steps: int) -> None:
    train = {"dropout": dropout, "dropatt": dropout, "precision": precision}
    settings = prepare(
        data / "text/novels", folder, "base", records={"batch_size": batch}, train=train
    )
    answers = in_turns(folder, {"transformers": {}, "surefoot": our_variables()}, steps)
    seconds = {name: median(a["seconds"] for a in own[WARM_UP:]) for name, own in answers.items()}
    peak = {name: own[-1]["peak"] for name, own in answers.items()}
    for name, own in answers.items():
        speed = (
            f"{seconds[name]:.2f} s, {batch * settings.records.seq_len / seconds[name]:.0f} "
            "tokens/s"
        )
        show(name, f"{speed}, {peak[name] / 1e9:.2f} GB, first loss {own[0]['loss']:.4f}")
    show("times as fast", f"{seconds['transformers'] / seconds['surefoot']:.2f}")
    show("share of its peak memory", f"{peak['surefoot'] / peak['transformers']:.0%}")
    rate = product_rate(precision)
    show(
        f"share of this machine's {rate / 1e9:.0f} GFLOP/s in products",
        f"{needed_operations(settings) / seconds['surefoot'] / rate:.0%}",
    )
    show("share of the step spent waiting for data", waiting(answers["surefoot"]))


def waiting(answers: list[dict]) -> str:
    reading, all_told = (sum(a[key] for a in answers[WARM_UP:]) for key in ("reading", "seconds"))
    return f"{reading / all_told:.2%}"


def small(data: Path, folder: Path) -> None:
    """A small model leaves the reader least time."""
    prepare(data / "text/novels", folder, "small", tokenizer={})
    answers = in_turns(folder, {"surefoot": our_variables()}, 15)["surefoot"]
    show("a step of the preset small", f"{median(a['seconds'] for a in answers[WARM_UP:]):.2f} s")
    show("share of it spent waiting for data", waiting(answers))
