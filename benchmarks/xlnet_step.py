"""A whole training step of XLNet-Base, beside transformers', on made-up records."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

import torch

from benchmarks.measuring import show
from surefoot.runner.precision import has_fast_bf16
from surefoot.selftest.speed import matrix_rate, needed_operations, timed_xlnet
from surefoot.workflow.runtime import step_variables

GPU = torch.cuda.is_available()
WARM_UP = 3 if GPU else 2  # After these, the allocator has its pages and the compiler its graphs.


def in_turns(
    folder: Path, workers: list[str], steps: int, module: str = "trainers"
) -> dict[str, list[dict]]:
    """Returns each worker's answers. While one computes, the others wait."""
    # All get a step's allocator settings, and find their packages as this process does.
    ours = {name: value for name, value in step_variables().items() if "PYTHON" not in name}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes, answers = {}, {name: [] for name in workers}
    for _ in range(WARM_UP + steps):
        for name in workers:
            if name in processes:
                print(file=processes[name].stdin, flush=True)
            else:
                command = [sys.executable, "-m", f"benchmarks.{module}", name, folder]
                processes[name] = subprocess.Popen(command, env=os.environ | ours, **pipes)
            if not (answer := processes[name].stdout.readline()):
                sys.exit(f"error: {name} failed; its message is above.")
            answers[name].append(json.loads(answer))
    for process in processes.values():
        process.communicate()
    return answers


def run(
    folder: Path, precision: str | None, batch: int | None, dropout: float, steps: int | None
) -> None:
    usual = "bf16" if has_fast_bf16(torch.device("cuda" if GPU else "cpu")) else "fp32"
    precision, batch = precision or usual, batch or (32 if GPU else 2)
    settings = timed_xlnet(
        gpu=True,
        tokenizer={"vocab_size": 8000},
        records={"batch_size": batch},
        train={"dropout": dropout, "dropatt": dropout, "precision": precision},
    )
    (folder / "settings.json").write_text(settings.model_dump_json())
    # A GPU's speed is steady, and its memory may not hold two workers. A CPU's speed drifts.
    groups = [["transformers", "surefoot"]]
    if GPU:
        groups = [["surefoot"], ["transformers"], ["transformers, compiled"]]
    seconds, peak, waiting = {}, {}, {}
    for group in groups:
        for name, answers in in_turns(folder, group, steps or (20 if GPU else 3)).items():
            timed = answers[WARM_UP:]
            seconds[name], peak[name] = median(a["seconds"] for a in timed), timed[-1]["peak"]
            waiting[name] = sum(a["reading"] for a in timed) / sum(a["seconds"] for a in timed)
            tokens = batch * settings.records.seq_len / seconds[name]
            show(
                name,
                f"{seconds[name]:.3f} s, {tokens:.0f} tokens/s, {peak[name] / 1e9:.2f} GB in "
                f"{timed[-1]['micro_batches']} part(s), first loss {answers[0]['loss']:.4f}",
            )
    peer = min(set(seconds) - {"surefoot"}, key=seconds.get)
    show(f"times as fast as {peer}", f"{seconds[peer] / seconds['surefoot']:.2f}")
    show("share of its peak memory", f"{peak['surefoot'] / peak[peer]:.0%}")
    rate = matrix_rate(torch.device("cuda" if GPU else "cpu"), precision)
    show(
        f"share of this device's {rate / 1e9:.0f} GFLOP/s in products",
        f"{needed_operations(settings) / seconds['surefoot'] / rate:.0%}",
    )
    show("share of the step spent waiting for data", f"{waiting['surefoot']:.2%}")
