"""Runs all checks in this Python, prints a line for each, and writes them as JSON."""

import logging
import math
import os
import platform
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

import cyclopts
import lightning_fabric
import torch

from surefoot import __version__
from surefoot.artifacts import Machine
from surefoot.disk import atomic, write_json
from surefoot.errors import UserError, explained
from surefoot.hardware import processor
from surefoot.runner.device import device_for
from surefoot.selftest import synchronisations
from surefoot.selftest.agreement import Agreement
from surefoot.selftest.check import Check, Verdict
from surefoot.selftest.repeating import Repeating
from surefoot.selftest.speed import Speed
from surefoot.selftest.study import TinyStudy
from surefoot.steps.device_assignment import own_gpus
from surefoot.wording.quantities import duration, size

FORMAT_VERSION = 1
DRIVER = Path("/proc/driver/nvidia/version")


def _name_of(device: torch.device) -> str:
    if device.type != "cuda":
        return f"cpu: {processor()}, {torch.get_num_threads()} thread(s)"
    card = torch.cuda.get_device_properties(device)
    return f"cuda: {card.name}, {size(card.total_memory)}, capability {card.major}.{card.minor}"


def _versions() -> dict[str, str | None]:
    return {
        "surefoot": os.environ.get("SUREFOOT_REVISION", __version__),
        "image": os.environ.get("SUREFOOT_IMAGE"),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "lightning": lightning_fabric.__version__,  # type: ignore[attr-defined]
        "numpy": version("numpy"),
        "cuda": torch.version.cuda,
        "triton": next((each.version for each in distributions(name="triton")), None),
        "driver": DRIVER.read_text("utf-8").splitlines()[0] if DRIVER.exists() else None,
    }


class SelfTest:
    def __init__(
        self, machine: Machine, gpus: int, gpu_locks: Path | None, held: ExitStack
    ) -> None:
        self.machine, self.gpus, self.gpu_locks, self.held = machine, gpus, gpu_locks, held
        self.folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="surefoot-")))
        self.devices, self.device = gpus or len(os.sched_getaffinity(0)), "cuda" if gpus else "cpu"

    def start(self) -> Verdict:
        """Runs the first check, without which no other can run."""
        if self.gpus and self.gpu_locks:  # A study of this user's may be training on one.
            self.held.enter_context(own_gpus(self.gpus, self.gpu_locks))
        self.device = _name_of(device_for(self.machine))
        self.study = TinyStudy(self.folder / "study")
        return Verdict(True, self.device)

    def checks(self) -> Iterator[tuple[str, Check]]:
        yield from Agreement(self.study, self.machine).checks()
        yield from synchronisations.checks(self.study, self.machine)
        yield from Repeating(self.study, self.machine, self.devices).checks()
        yield from Speed(self.folder / "speed", self.machine).checks()


def _outcome(name: str, check: Check) -> dict[str, Any]:
    """Runs a check. One that crashes has failed, and the others still run: GPU time is short."""
    started = time.monotonic()
    try:
        verdict = check()
    except UserError as error:
        verdict = Verdict(False, str(error))
    except Exception as error:
        verdict = Verdict(False, f"{traceback.format_exc()}{getattr(error, 'stderr', None) or ''}")
    print(f"{'ok' if verdict.ok else 'FAILED':8}{name}: {verdict.detail}", flush=True)
    figures = {key: value for key, value in verdict.figures.items() if math.isfinite(value)}
    seconds = round(time.monotonic() - started, 2)
    return {"name": name, "ok": verdict.ok, "detail": verdict.detail, **figures, "seconds": seconds}


def main(
    *,
    gpus: int = 0,
    gpu_locks: Path | None = None,
    compile: bool = True,  # noqa: A002
    only: str = "",
    json: Path | None = None,
) -> int:
    started, machine = time.monotonic(), Machine(gpus=min(1, gpus), compile=compile and gpus > 0)
    # Models that train for four steps would each be flagged as no better than chance.
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger(own_gpus.__module__).setLevel(logging.INFO)
    with ExitStack() as held:
        test = SelfTest(machine, gpus, gpu_locks, held)
        outcomes = [_outcome("the device starts", test.start)]
        if outcomes[0]["ok"]:
            outcomes += [_outcome(name, check) for name, check in test.checks() if only in name]
            if len(outcomes) == 1:
                raise UserError(f"No check has {only!r} in its name. Leave --only out to see all.")
    failed, seconds = sum(not each["ok"] for each in outcomes), time.monotonic() - started
    if test.devices < 2:
        print("Two ranks were not tried, as there is one device.")
    print(f"{len(outcomes) - failed} checks passed and {failed} failed, in {duration(seconds)}.")
    if json:
        result = {
            "ok": not failed,
            "device": test.device,
            "versions": _versions(),
            "checks": outcomes,
        }
        with atomic(json) as partial:
            write_json(partial, {"format_version": FORMAT_VERSION, **result, "seconds": seconds})
    return int(failed > 0)


if __name__ == "__main__":
    with explained():
        sys.exit(cyclopts.run(main))
