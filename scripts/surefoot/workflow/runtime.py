"""Where a step runs: in which image or environment, and with which share of a cluster."""

import math
import os
import shlex
import sys
from dataclasses import dataclass
from functools import cache as cached
from pathlib import Path

from surefoot.errors import UserError
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment, cache
from surefoot.images.own import IMAGES_PYTHON, check_own
from surefoot.steps.device_assignment import CACHES_TO_MOVE, COMPILER_CACHES
from surefoot.workflow.code import CODE
from surefoot.workflow.job_spec import Resources
from surefoot.workflow.placement import Placement

HOST = "host"
"""The workflow's own environment, for the steps that need the network."""
NO_USER_SITE = "PYTHONNOUSERSITE"
OVERHEAD_GB = 0.5  # A SLURM job also holds Apptainer, and the process that watches its step.


def _cache_variables() -> dict[str, str]:
    """A container's home is the working directory, where libraries would leave their caches."""
    names = "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "KERAS_HOME", "CUDA_CACHE_PATH", *COMPILER_CACHES
    folders = {name: str(scratch() / name.split("_")[0].lower()) for name in names}
    ours = [name for name in COMPILER_CACHES if os.environ.get(name) in (None, folders[name])]
    users = {name: os.environ[name] for name in COMPILER_CACHES if name not in ours}
    return folders | users | {CACHES_TO_MOVE: " ".join(ours)}


def step_variables() -> dict[str, str]:
    """Returns the variables that steps get."""
    return _cache_variables() | {
        "PYTHONPATH": str(CODE),
        NO_USER_SITE: "1",
        "PYTHONSAFEPATH": "1",  # A study's folder named `tokenizers` must not be imported.
        "PYTHONUTF8": "1",
        # By default glibc returns each freed tensor to the system, and faults its pages in again.
        "MALLOC_MMAP_THRESHOLD_": str(2**25),
        "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
        # oneDNN and PyTorch each keep 1,024 kernels, one for each shape. Where every batch has
        # another size, that takes a gigabyte and slows each step. An XLNet's step in bf16 uses
        # nearly a hundred, and would compile most of them again in a smaller cache.
        "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
        "LRU_CACHE_CAPACITY": "64",
        # PyTorch would compile some products with Triton, even where nothing is to be compiled.
        "TORCH_DISABLE_NATIVE_JIT": "1",
        "TORCH_CPP_LOG_LEVEL": "ERROR",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "TF_ENABLE_ONEDNN_OPTS": "0",
    }


def scratch() -> Path:
    return cache() / "libraries"


@cached
def _software(name: str, boxed: bool) -> Path:
    return Image(Environment(name)).path if boxed else Environment(name).prefix


@dataclass(frozen=True)
class Runtime:
    """The image of `data` or of a branch, for a step that needs one core."""

    name: str
    placement: Placement

    @property
    def boxed(self) -> bool:
        own = self.placement.own(self.name)
        return bool(own.image) if own else self.name != HOST and self.placement.study.containers

    @property
    def gpu(self) -> bool:
        return False

    @property
    def software(self) -> Path:
        """Returns the image, or the environment's folder, or the user's own interpreter."""
        if own := self.placement.own(self.name):
            return Path(own.image or own.python or "").absolute()
        return _software(self.placement.environments.get(self.name, "workflow"), self.boxed)

    def own_software(self) -> str | None:
        """Checks and describes the user's own image or interpreter, if the branch has one."""
        own, branch = self.placement.own(self.name), getattr(self.placement.study, self.name, None)
        fine_tunes = bool(getattr(branch, "tasks", None))
        return check_own(self.name, own, step_variables(), fine_tunes=fine_tunes) if own else None

    @property
    def image_name(self) -> str | None:
        """Returns the image as a manifest records it, or None for no container."""
        try:
            if own := self.own_software():
                return own
        except UserError:  # A run refuses it and says why, but `status` must still work.
            return str(self.software)
        return self.software.stem if self.boxed else None

    def container(self) -> str | None:
        return str(self.software) if self.boxed else None

    def threads(self) -> int:
        return 1

    @property
    def provide_command(self) -> str:
        if own := self.own_software():
            return shlex.join(["echo", f"{self.name} runs in {own}."])
        words = ["env", f"PYTHONPATH={CODE}", sys.executable, "-m", "surefoot.images"]
        words += [self.placement.environments[self.name]]
        return shlex.join(words if self.boxed else [*words, "--unboxed"])

    def start_of_command(self) -> list[object]:
        is_own = self.placement.own(self.name)
        if self.boxed:
            return [IMAGES_PYTHON if is_own else "python"]
        if self.name == HOST:
            return [sys.executable]
        python = self.software if is_own else self.software / "bin/python"
        return ["env", f"{NO_USER_SITE}=1", python]

    def options(self) -> list[object]:
        return [f"--machine.image={own}"] if (own := self.own_software()) else []

    def place(self) -> dict[str, str | None]:
        """Returns where on the cluster the job runs, by the names of `sbatch`'s options."""
        site = self.placement.study.site
        return {
            "partition": (self.gpu and site.gpu_partition) or site.partition,
            "account": (self.gpu and site.gpu_account) or site.account,
            "qos": (self.gpu and site.gpu_qos) or site.qos,
            "constraint": (self.gpu and site.gpu_constraint) or site.constraint,
        }

    def requested_mb(self, gb: float) -> int:
        """Returns the memory to ask for. A request of 0 leaves out `--mem`."""
        return (
            math.ceil(1000 * (gb + OVERHEAD_GB)) if self.placement.study.site.request_memory else 0
        )

    def resources(self, minutes: float, gb: float) -> Resources:
        """Returns what the executor needs.

        A job that runs out of time or memory goes again with more.
        """
        place, study = self.place(), self.placement.study
        return {
            "runtime": min(math.ceil(minutes), study.site.max_minutes),
            "mem_mb": self.requested_mb(gb),
            "slurm_partition": place["partition"],
            "slurm_account": place["account"],
            "qos": place["qos"],
            "constraint": place["constraint"],
            "max_minutes": study.site.max_minutes,
            "results": study.results,
            "gres": None,
            "nodes": None,
        }
