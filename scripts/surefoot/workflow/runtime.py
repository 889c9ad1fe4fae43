"""Where a step runs: in which image or environment, and by which command."""

import math
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot import ROOT, __version__
from surefoot.artifacts.manifest import Recipe
from surefoot.images.environments import Environment, cache
from surefoot.images.own import IMAGES_PYTHON, check_own
from surefoot.workflow.placement import Placement

CODE = ROOT / "scripts"
ONLY_WAITED_FOR = "after"
"""The name of the inputs that a rule depends on, but that its step is not told of."""
OVERHEAD_GB = 0.5  # A SLURM job also holds Apptainer, and the process that watches its step.


def step_variables() -> dict[str, str]:
    """A container's home is the working directory, where libraries would leave their caches."""
    caches = (
        "NUMBA_CACHE_DIR",
        "MPLCONFIGDIR",
        "KERAS_HOME",
        "TRITON_CACHE_DIR",
        "TORCHINDUCTOR_CACHE_DIR",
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
        # PyTorch would compile some products with Triton, even where nothing is to be compiled.
        "TORCH_DISABLE_NATIVE_JIT": "1",
        "TORCH_CPP_LOG_LEVEL": "ERROR",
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


class Host:
    """The workflow's own environment, for the steps that need the network."""

    def start_of_command(self) -> list[object]:
        return [sys.executable]

    def options(self) -> list[object]:
        return []

    def step(
        self, step: str, recipe: Recipe, name: str | None = None, **told: object
    ) -> dict[str, Any]:
        """A rule's `params`. Its named inputs, wildcards and `told` become the step's options."""

        # Snakemake fills these parameters by name, and leaves their result out of its rerun checks.
        def command(wildcards: Any, input: Any, output: Any) -> str:  # noqa: A002
            words = [*self.start_of_command(), "-m", "surefoot.steps", step]
            words += [recipe.model_dump_json(), output.artifact]
            words += ["--name", name or step.rpartition(".")[2], *self.options()]
            for option, paths in (*input.items(), *wildcards.items(), *told.items()):
                if option != ONLY_WAITED_FOR and paths:
                    words += [f"--{option}", *(paths if isinstance(paths, list) else [paths])]
            return shlex.join(map(str, words))

        return {"recipe": recipe.model_dump(), "command": command}


@dataclass(frozen=True)
class Runtime(Host):
    """The image of `data` or of a branch, for a step that needs one core."""

    name: str
    ready: Path
    """A mark in the study, which the rule `image` makes and every step waits for."""
    placement: Callable[[], Placement]
    """Snakemake names its executor only after the Snakefile is read, so all of it is asked late."""

    @property
    def environment(self) -> Environment:
        return Environment(self.placement().environments[self.name])

    @property
    def boxed(self) -> bool:
        own = self.placement().own(self.name)
        return bool(own.image) if own else self.placement().study.containers

    @property
    def gpu(self) -> bool:
        return False

    def own_software(self) -> str | None:
        """Checks and describes the user's own image or interpreter, if the branch has one."""
        own = self.placement().own(self.name)
        return check_own(self.name, own, step_variables()) if own else None

    def container(self, wildcards: Any = None) -> str | None:
        return str(self.placement().images[self.name]) if self.boxed else None

    @property
    def provide_command(self) -> str:
        if own := self.own_software():
            return shlex.join(["echo", f"{self.name} runs in {own}."])
        words = [sys.executable, "-m", "surefoot.images", self.environment.name]
        return shlex.join(words if self.boxed else [*words, "--unboxed"])

    def start_of_command(self) -> list[object]:
        if own := self.placement().own(self.name):
            return [Path(own.python).absolute() if own.python else IMAGES_PYTHON]
        return ["python" if self.boxed else self.environment.python]

    def options(self) -> list[object]:
        return [f"--machine.image={own}"] if (own := self.own_software()) else []

    def place(self) -> dict[str, str | None]:
        """Where on the cluster the job runs, by the names of `sbatch`'s options."""
        site = self.placement().study.site
        return {
            "partition": (self.gpu and site.gpu_partition) or site.partition,
            "account": (self.gpu and site.gpu_account) or site.account,
            "qos": (self.gpu and site.gpu_qos) or site.qos,
            "constraint": site.constraint,
        }

    def requested_mb(self, megabytes: int) -> int:
        """A request of 0 leaves out `--mem`."""
        return megabytes if self.placement().study.site.request_memory else 0

    def resources(self, minutes: float = 15, gb: float = 2) -> dict[str, Any]:
        """A rule's `resources`. A job that runs out of either goes again with twice that."""
        return {
            "runtime": math.ceil(minutes),
            "mem_mb": lambda wildcards: self.requested_mb(math.ceil(1000 * (gb + OVERHEAD_GB))),
            **self.site_resources(),
        }

    def site_resources(self) -> dict[str, Any]:
        """What the executor needs in order to submit a step's command."""
        return {
            "slurm_partition": lambda wildcards: self.place()["partition"],
            "slurm_account": lambda wildcards: self.place()["account"],
            "qos": lambda wildcards: self.place()["qos"],
            "constraint": lambda wildcards: self.place()["constraint"],
            "max_minutes": lambda wildcards: self.placement().study.site.max_minutes,
            "image": lambda wildcards: self.container(),
            "results": lambda wildcards: self.placement().study.results,
        }
