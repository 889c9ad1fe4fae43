"""Where a step runs: in which image or environment, on what, and by which command."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot import ROOT, __version__
from surefoot.artifacts.manifest import Recipe
from surefoot.config.study import Hardware
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment, cache

CODE = ROOT / "scripts"
ONLY_WAITED_FOR = "after"
"""The name of the inputs that a rule depends on, but that its step is not told of."""


def uses_gpu(hardware: Hardware) -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    found = not hidden and any(Path("/dev").glob("nvidia[0-9]*"))
    return found if hardware.accelerator == "auto" else hardware.accelerator == "gpu"


def step_variables() -> dict[str, str]:
    """A container's home is the working directory, where libraries would leave their caches."""
    caches = (
        "NUMBA_CACHE_DIR",
        "MPLCONFIGDIR",
        "KERAS_HOME",
        "TRITON_CACHE_DIR",
        "CUDA_CACHE_PATH",
    )
    return {name: str(scratch() / name.split("_")[0].lower()) for name in caches} | {
        "PYTHONPATH": str(CODE),
        "PYTHONNOUSERSITE": "1",
        "PYTHONSAFEPATH": "1",  # A study's folder named `tokenizers` must not be imported.
        "PYTHONUTF8": "1",
        # By default glibc returns each freed tensor to the system, and faults its pages in again.
        "MALLOC_MMAP_THRESHOLD_": str(2**25),
        "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "TF_ENABLE_ONEDNN_OPTS": "0",
    }


def scratch() -> Path:
    return cache() / "libraries"


def revision() -> str:
    if not (ROOT / ".git").exists():
        return __version__
    command = f"git -C {shlex.quote(str(ROOT))} describe --always --dirty --abbrev=12"
    commit = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    return f"{__version__}+{commit.stdout.strip() or 'unknown'}"


@dataclass(frozen=True)
class Runtime:
    environment: Environment
    boxed: bool
    ready: Path
    """A mark in the study, which the rule `image` makes and every step waits for."""
    options: tuple[str, ...] = ()

    @property
    def container(self) -> str | None:
        return str(Image(self.environment).path) if self.boxed else None

    @property
    def provide_command(self) -> str:
        words = [sys.executable, "-m", "surefoot.images", self.environment.name]
        return shlex.join(words if self.boxed else [*words, "--unboxed"])

    def _command(
        self, step: str, recipe: Recipe, name: str, told: Mapping[str, object]
    ) -> Callable[..., str]:
        python = "python" if self.boxed else str(self.environment.python)

        # Snakemake fills these parameters by name, and leaves their result out of its rerun checks.
        def command(wildcards: Any, input: Any, output: Any) -> str:  # noqa: A002
            words = [
                python,
                "-m",
                "surefoot.steps",
                step,
                recipe.model_dump_json(),
                output.artifact,
            ]
            words += ["--name", name, *self.options]
            for option, paths in (*input.items(), *wildcards.items(), *told.items()):
                if option != ONLY_WAITED_FOR and paths:
                    words += [f"--{option}", *(paths if isinstance(paths, list) else [paths])]
            return shlex.join(map(str, words))

        return command

    def step(
        self, step: str, recipe: Recipe, name: str | None = None, **told: object
    ) -> dict[str, Any]:
        """A rule's `params`. Its named inputs, wildcards and `told` become the step's options."""
        name = name or step.rpartition(".")[2]
        return {"recipe": recipe.model_dump(), "command": self._command(step, recipe, name, told)}
