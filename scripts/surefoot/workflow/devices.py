"""What a job that computes asks for: cores, memory, time, GPUs and nodes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from surefoot.config.inputs.encoder_model import EncoderShape
from surefoot.config.sections.study import Hardware
from surefoot.graph import Context
from surefoot.workflow import sizes
from surefoot.workflow.job_spec import Resources
from surefoot.workflow.runtime import OVERHEAD_GB, Runtime, scratch

CLUSTER_THREADS_A_DEVICE = 4
WORK_THAT_REPAYS_COMPILING = 1e11
"""Parameters times steps: about 850 steps of `base`, or 23,000 of `small`. It is an estimate."""
_CORES = "${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK}"
SRUN = "sh", "-c", f'exec srun {_CORES} "$@"', "srun"
"""Names the cores that the job really got. Where the controller has raised them for its memory,
SLURM 23.11 to 24.11 leave two variables that disagree, and `srun` would stop."""


@dataclass(frozen=True)
class Devices(Runtime):
    takes: Literal["all", "one", "rehearsal"]
    """How many of the branch's devices the job takes. A rehearsal takes one, with the largest share
    of the batch."""
    local_cores: int
    context: Context
    """The job's own run, which gives the model's size."""

    @property
    def hardware(self) -> Hardware:
        hardware: Hardware = getattr(self.placement.study.resources, self.name)
        return hardware

    @property
    def gpu(self) -> bool:
        return self.placement.gpu(self.name)

    @property
    def processes(self) -> int:
        """Returns the number of processes on each node."""
        return self.hardware.devices if self.takes == "all" else 1

    @property
    def nodes(self) -> int:
        return self.hardware.nodes if self.takes == "all" else 1

    @cached_property
    def size(self) -> sizes.Size:
        context = self.context
        if self.name == "xlnet":
            start = context.hub_models(context.study)
            return sizes.of_xlnet(start.sized(context.xlnet) if start else context.xlnet)
        if self.name == "encoder":
            return sizes.of_encoder(context.encoder, context.encoder_shape or EncoderShape())
        return sizes.of_motion(context.motion)

    @property
    def memory_gb(self) -> float | None:
        """Returns the memory that a micro-batch must fit into, or None for all of a device's."""
        if self.hardware.memory_gb or self.gpu or not self.placement.slurm:
            return self.hardware.memory_gb
        return self.size.cpu_gb(self.hardware.devices * self.hardware.nodes)

    @property
    def compiles(self) -> bool:
        wanted = self.gpu and getattr(self.hardware, "compile", False)
        if wanted == "auto":
            return (
                self.size.parameters * self.context.xlnet.train.steps >= WORK_THAT_REPAYS_COMPILING
            )
        return bool(wanted)

    def threads(self) -> int:
        devices, slurm = self.hardware.devices, self.placement.slurm
        usual = CLUSTER_THREADS_A_DEVICE * devices if slurm else max(self.local_cores, devices)
        threads = self.hardware.threads or (
            usual if self.gpu else min(usual, max(devices, self.size.useful_threads))
        )
        if self.takes == "all" or (self.takes == "one" and not slurm):
            return threads
        return max(1, threads // devices)

    def container(self) -> str | None:
        """The image has no `srun`, so a job on several nodes enters it by itself."""
        return super().container() if self.nodes == 1 else None

    def start_of_command(self) -> list[object]:
        if self.nodes == 1:
            return super().start_of_command()
        srun = [*SRUN, f"--nodes={self.nodes}", f"--ntasks={self.nodes}", "--ntasks-per-node=1"]
        srun += ["--kill-on-bad-exit", "--cpu-bind=none"]
        srun += ["--wait=0"]  # A site's WaitTime would kill the first rank while it publishes.
        enter = ["apptainer", "exec", "--home", Path.cwd(), super().container()]
        return [*srun, *(enter if self.boxed else []), *super().start_of_command()]

    def options(self) -> list[object]:
        hardware, alone = self.hardware, self.takes == "one"
        machine = {
            "devices": 1 if alone else hardware.devices,
            "nodes": 1 if alone else hardware.nodes,
            "launched-by-srun": self.nodes > 1 or None,
            "gpus": self.processes if self.gpu else None,
            "gpu-locks": scratch() / "gpus" if self.gpu else None,
            "memory-gb": self.memory_gb,
            "save-minutes": hardware.save_minutes,
            "stop-early-seconds": hardware.stop_early_seconds,
            "recompute": getattr(hardware, "recompute", None),
            "compile": self.compiles,
        }
        words = (
            f"--machine.{name}={value}" for name, value in machine.items() if value is not None
        )
        return [*super().options(), *words]

    @property
    def memory_mb(self) -> int:
        each = self.size.beside_gpu_gb if self.gpu else self.memory_gb or self.size.cpu_gb(1)
        return self.requested_mb(self.processes * each + OVERHEAD_GB)

    @property
    def gres(self) -> str | None:
        kind = self.placement.study.site.gpu_type
        return ":".join(filter(None, ("gpu", kind, str(self.processes)))) if self.gpu else None

    def resources(self, minutes: float, gb: float) -> Resources:
        own: Resources = {"mem_mb": self.memory_mb, "gres": self.gres, "nodes": self.nodes}
        return super().resources(minutes, gb) | own
