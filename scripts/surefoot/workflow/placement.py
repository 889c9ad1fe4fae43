"""What a run decides once, where it starts: its environments, its images and its executor."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from surefoot.artifacts.job import visible_gpus
from surefoot.artifacts.manifest import Artifact
from surefoot.config.brought import EvaluatorFiles
from surefoot.config.motion import MotionSettings
from surefoot.config.study import Hardware, Study
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment


def uses_gpu(study: Study, hardware: Hardware, *, slurm: bool) -> bool:
    here = visible_gpus() and Path("/dev/nvidiactl").exists()
    found = study.site.names_gpus if slurm else bool(here)
    return found if hardware.accelerator == "auto" else hardware.accelerator == "gpu"


def _needs_tags(motion: MotionSettings) -> bool:
    """Only GloVe's evaluators need plain captions tagged."""
    reads_tags = motion.evaluator.word_vectors.source == "glove"
    if motion.evaluator.path:
        ours = Artifact.find(EvaluatorFiles.under(motion.evaluator.path).weights.parent)
        reads_tags = not ours or ours.facts["reads_tags"]
    return reads_tags and bool(not motion.dataset.path or Artifact.find(Path(motion.dataset.path)))


def readers_of(*studies: Study) -> list[str]:
    """The environments that prepare data."""
    tags = any(study.motion and _needs_tags(study.motion) for study in studies)
    return ["data", "tagger"] if tags else ["data"]


class Placement(BaseModel):
    study: Study
    runs: dict[str, Study] = {}
    """Of its variants and seeds."""
    cores: int
    slurm: bool
    environments: dict[str, str]
    """Of each reader and each branch."""
    images: dict[str, Path]

    @classmethod
    def choose(cls, study: Study, runs: dict[str, Study], cores: int, *, slurm: bool) -> Self:
        environments = {name: name for name in readers_of(study, *runs.values())} | {
            branch: "cuda" if uses_gpu(study, hardware, slurm=slurm) else "cpu"
            for branch, hardware in study.resources
            if getattr(study, branch)
        }
        images = {name: Image(Environment(kind)).path for name, kind in environments.items()}
        for branch, hardware in study.resources:
            if hardware.image:
                images[branch] = Path(hardware.image).absolute()
        return cls(
            study=study,
            runs=runs,
            cores=cores,
            slurm=slurm,
            environments=environments,
            images=images,
        )

    def own(self, name: str) -> Hardware | None:
        """The resources of the branch of that name, if they name an image or an interpreter."""
        hardware: Hardware | None = getattr(self.study.resources, name, None)
        return hardware if hardware and (hardware.image or hardware.python) else None

    def gpu(self, branch: str) -> bool:
        return self.environments[branch] == "cuda"
