"""Where a study's jobs run: in which environments, and whether on a cluster."""

from dataclasses import dataclass
from functools import cached_property

from surefoot.config.sections.study import Hardware, Study
from surefoot.hardware import count_gpus, visible_gpus


def has_gpu() -> bool:
    return bool(visible_gpus()) and count_gpus() > 0


def uses_gpu(study: Study, hardware: Hardware, *, slurm: bool) -> bool:
    found = study.site.names_gpus if slurm else has_gpu()
    return found if hardware.accelerator == "auto" else hardware.accelerator == "gpu"


@dataclass(frozen=True)
class Placement:
    study: Study
    slurm: bool
    needs_tagger: bool

    @cached_property
    def environments(self) -> dict[str, str]:
        """Returns the locked environment of each runtime that the study uses."""
        return {name: name for name in ("data", "tagger")[: 1 + self.needs_tagger]} | {
            branch: "cuda" if uses_gpu(self.study, hardware, slurm=self.slurm) else "cpu"
            for branch, hardware in self.study.resources
            if branch in self.study.branches
        }

    def own(self, name: str) -> Hardware | None:
        """Returns a branch's resources, if they name the user's own image or interpreter."""
        hardware: Hardware | None = getattr(self.study.resources, name, None)
        return hardware if hardware and (hardware.image or hardware.python) else None

    def gpu(self, branch: str) -> bool:
        return self.environments[branch] == "cuda"
