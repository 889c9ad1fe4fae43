"""A checked study, with all that the rules need to know about it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from surefoot.artifacts.files import digest_of
from surefoot.artifacts.manifest import MANIFEST, Artifact, Recipe
from surefoot.config.brought import FILES_OF
from surefoot.config.files import load_study
from surefoot.config.keys import lookup
from surefoot.config.paths import clip_files, text_files
from surefoot.config.study import Hardware
from surefoot.config.variants import runs_of
from surefoot.workflow.devices import Devices
from surefoot.workflow.placement import Placement, readers_of
from surefoot.workflow.runtime import Runtime

MB_A_SHARD = {"xlnet": (8, 128), "motion": (16, 256)}
"""The least that repays a job's start, where cores are free; and the most in any case."""
MOST_SHARDS = 64
LOGIN_NODE_MB = {"xlnet": 4, "motion": 48}
"""Less data than this is prepared in less time than its jobs would spend in a queue."""


def recipe(version: int, seed: int | None = None, **settings: Any) -> Recipe:
    """Raise a step's `version` when its result changes, and finished studies redo it."""
    return Recipe(step_version=version, seed=seed, settings=to_jsonable_python(settings))


def listing(files: Sequence[Path]) -> str:
    """Changes when a file is added, removed or resized, which a newer date would not show."""
    return digest_of([(str(file), file.stat().st_size) for file in files])


def follows(manifest: str | Path, wanted: Recipe) -> bool:
    found = Artifact.find(Path(manifest).parent)
    return found is not None and found.manifest.follows(wanted)


class Origin:
    """What all runs of a study have in common: the config, and where its jobs go."""

    def __init__(
        self,
        config: Mapping[str, Any],
        config_files: Sequence[Path],
        cores: int,
        uses_slurm: Callable[[], bool] = lambda: False,
    ) -> None:
        self.uses_slurm, self.cores = uses_slurm, cores
        self.study = load_study(config, config_files)
        self.runs = runs_of(self.study, config)
        self._placement: Placement | None = None

    def placement(self) -> Placement:
        if not self._placement or self._placement.slurm != self.uses_slurm():
            self._placement = Placement.choose(
                self.study, self.runs, self.cores, slurm=self.uses_slurm()
            )
        return self._placement


class Plan:
    """Of the study as its top-level keys give it, or of one of its runs."""

    def __init__(
        self, origin: Origin, run: str = "", places: Mapping[str, Path] | None = None
    ) -> None:
        """`places` are where the run's outputs lie. Without them, it is only being sounded out."""
        self.origin, self.run, self.places, self.cores = origin, run, places or {}, origin.cores
        self.study = origin.runs[run] if run else origin.study
        self.results = Path(self.study.results)
        self.work, self.logs = self.results / "work", self.results / "logs"
        runs = self.results / "runs" if places else self.work / "unplaced"
        self.folder = runs / run if run else self.results
        self.branches = [name for name in ("xlnet", "motion") if getattr(self.study, name)]
        self.runtimes = {
            name: Runtime(name, self.work / "ready" / name, self.placement)
            for name in (*readers_of(self.study), *self.branches)
        }
        self.targets: dict[str, list[Path]] = {}
        self.reported: dict[str, Path] = {}
        """The manifests that the report shows."""
        self.downloads: list[Path] = []

    def placement(self) -> Placement:
        common = self.origin.placement()
        return common.model_copy(update={"study": self.study}) if self.run else common

    def place(self, output: str) -> Path:
        """Of a folder or file, named as it would lie in `results`."""
        folder, _, name = output.rpartition("/")
        if folder in self.places:
            return self.places[folder] / name
        return self.places.get(output, self.folder / output)

    def log(self, name: str) -> Path:
        return self.logs / (f"{self.run}.{name}.log" if self.run else f"{name}.log")

    def hardware(self, branch: str) -> Hardware:
        hardware: Hardware = getattr(self.study.resources, branch)
        return hardware

    def rehearsal(self, branch: str) -> Path:
        return self.place(f"work/{branch}_rehearsal") / MANIFEST

    def devices(
        self, branch: str, takes: Literal["all", "one", "rehearsal"], jobs: int = 1
    ) -> Devices:
        """On one machine, cores are shared by `jobs`, and by branches that run side by side."""
        motion = self.study.motion
        chained = motion and motion.evaluator.word_vectors.source == "xlnet"
        return Devices(
            **vars(self.runtimes[branch]),
            takes=takes,
            local_cores=self.cores // jobs // (1 if chained else len(self.branches)),
            rehearsal=self.rehearsal(branch),
            curves=self.logs / "tensorboard" / self.run,
        )

    @cached_property
    def raw_files(self) -> dict[str, list[Path]]:
        xlnet, motion = self.study.xlnet, self.study.motion
        sources = motion.dataset.sources if motion else []
        return {
            "xlnet": text_files(xlnet.corpus.files) if xlnet else [],
            "motion": [file for s in sources for file in (Path(s.captions), *clip_files(s.path))],
        }

    @cached_property
    def brought(self) -> dict[str, list[Path]]:
        """For each key that can bring an artifact, its files; none where the key is not set."""
        settings = self.study.model_dump()
        return {
            key: of(path) if (path := lookup(settings, key)) else [] for key, of in FILES_OF.items()
        }

    @property
    def tables(self) -> list[Path]:
        table = self.study.xlnet and self.study.xlnet.finetune.table
        return [Path(table)] if table else []

    @property
    def users_files(self) -> list[Path]:
        groups = *self.raw_files.values(), *self.brought.values(), self.tables
        return [file for group in groups for file in group]

    @cached_property
    def megabytes(self) -> dict[str, float]:
        """Of each branch's data, raw or brought."""
        finished = {"xlnet": "xlnet.records.path", "motion": "motion.dataset.path"}
        return {
            branch: sum(f.stat().st_size for f in (*self.raw_files[branch], *self.brought[key]))
            / 1e6
            for branch, key in finished.items()
        }

    def is_small(self, branch: str) -> bool:
        return self.megabytes[branch] < LOGIN_NODE_MB[branch]

    def shards(self, branch: str) -> int:
        most, fewest = (1 + int(self.megabytes[branch] // mb) for mb in MB_A_SHARD[branch])
        return self.hardware(branch).shards or min(MOST_SHARDS, max(fewest, min(most, self.cores)))
