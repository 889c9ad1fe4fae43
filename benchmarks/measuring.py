"""Runs steps in processes of their own, as the workflow does, and measures them."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import PretrainingMetrics, XlnetFacts
from surefoot.artifacts.manifest import StepConfig, step_config
from surefoot.config.resolve import resolve
from surefoot.config.sections.xlnet import XlnetSettings
from surefoot.images.environments import Environment
from surefoot.workflow.runtime import step_variables


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: float
    screen: str


def show(what: str, figure: str) -> None:
    print(f"  {what:<57} {figure}", flush=True)


def measure(*command: object, folder: Path | None = None, **variables: str) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | step_variables() | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        screen = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{screen}\nerror: the command above failed.")
    # A step states its own peak; the system's figure would include this process's.
    peaks = [
        float(n) * {"M": 1e6, "G": 1e9}[unit]
        for n, unit in re.findall(r"peak memory (\S+) (.)B", screen)
    ]
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, cpu_seconds, max(peaks, default=0), screen)


def data_step(step: str, wanted: StepConfig, out: Path, **inputs: object) -> Cost:
    (data := Environment("data")).install()
    options = [f"--{name}={value}" for name, value in inputs.items()]
    return measure(
        data.python, "-m", "surefoot.steps", step, wanted.model_dump_json(), out, *options
    )


def text_settings(text: Path, preset: str = "base", **changes: dict) -> XlnetSettings:
    config = {"preset": preset, "corpus": {"files": str(text)}, "tokenizer": {"vocab_size": 8000}}
    return resolve({"xlnet": config | changes}).xlnet


def make_corpus(settings: XlnetSettings, folder: Path) -> Cost:
    return data_step("text.corpus", step_config(1, corpus=settings.corpus), folder / "corpus")


def make_tokenizer(settings: XlnetSettings, folder: Path) -> Cost:
    wanted = step_config(1, tokenizer=settings.tokenizer, key="", exact=True)
    return data_step("text.tokenizer", wanted, folder / "tokenizer", corpus=folder / "corpus")


def make_records(settings: XlnetSettings, folder: Path, tokenizer: Path) -> dict[str, Cost]:
    """Turns `folder/corpus` into `folder/records` and `folder/index`, and returns the costs."""
    wanted, at = step_config(1, records=settings.records), folder.joinpath
    steps = {
        "encode": (step_config(1, use_eod=True), "encoded", {"corpus": at("corpus")}),
        "write_records": (wanted, "written", {"encoded": at("encoded")}),
        "gather_records": (wanted, "records", {"written": at("written"), "corpus": at("corpus")}),
        "verify_records": (step_config(1), "index", {"records": at("records")}),
    }
    return {
        name: data_step(f"text.{name}", wanted, at(out), tokenizer=tokenizer, **inputs)
        for name, (wanted, out, inputs) in steps.items()
    }


def pretrain(settings: XlnetSettings, folder: Path, name: str) -> tuple[PretrainingMetrics, Cost]:
    """Trains `folder/name` on the records that `make_records` has left in `folder`."""
    wanted = step_config(1, 0, model=settings.model.shape, train=settings.train).model_dump_json()
    step = sys.executable, "-m", "surefoot.steps", "text.pretrain", wanted, name
    cost = measure(*step, "--records=records", "--index=index", folder=folder)
    return Artifact.open(folder / name).facts_as(XlnetFacts)["metrics"], cost
