"""A checked study, with all that the rules need to know about it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from pydantic_core import to_jsonable_python

from surefoot.artifacts.files import claim, digest_of
from surefoot.artifacts.manifest import Artifact, Recipe
from surefoot.config.brought import FILES_OF
from surefoot.config.files import repeated_keys
from surefoot.config.keys import lookup
from surefoot.config.paths import clip_files, text_files
from surefoot.config.resolve import resolve
from surefoot.config.study import Hardware
from surefoot.errors import UserError
from surefoot.images.apptainer import ROOTLESS, UNBOXED, cannot_run
from surefoot.images.environments import Environment, cache
from surefoot.workflow.binds import folders_to_bind
from surefoot.workflow.runtime import CODE, Runtime, revision, scratch, step_variables, uses_gpu

BYTES_A_SHARD = {"xlnet": 16e6, "motion": 48e6}
MOST_SHARDS = 64


def recipe(version: int, seed: int | None = None, **settings: Any) -> Recipe:
    """Raise a step's `version` when its result changes, and finished studies redo it."""
    return Recipe(step_version=version, seed=seed, settings=to_jsonable_python(settings))


def listing(files: Sequence[Path]) -> str:
    """Changes when a file is added, removed or resized, which a newer date would not show."""
    return digest_of([(str(file), file.stat().st_size) for file in files])


def follows(manifest: str | Path, wanted: Recipe) -> bool:
    found = Artifact.find(Path(manifest).parent)
    return found is not None and found.manifest.follows(wanted)


class Plan:
    def __init__(self, config: Mapping[str, Any], config_files: Sequence[Path], cores: int) -> None:
        repeated = [mistake for file in config_files for mistake in repeated_keys(Path(file))]
        self.study, self.cores = resolve(config, repeated), cores
        self.results = Path(self.study.results)
        self.work, self.logs = self.results / "work", self.results / "logs"
        self.branches = [name for name in ("xlnet", "motion") if getattr(self.study, name)]
        self.runtimes = {"data": self._runtime("data", "data")}
        for branch in self.branches:
            hardware = self.hardware(branch)
            options = [
                "--machine.devices",
                hardware.devices,
                "--machine.curves",
                self.logs / "tensorboard",
            ]
            options += ["--machine.memory-gb", hardware.memory_gb] if hardware.memory_gb else []
            gpu = uses_gpu(hardware)
            options += ["--machine.gpu"] if gpu else []
            self.runtimes[branch] = self._runtime(
                branch, "cuda" if gpu else "cpu", *map(str, options)
            )
        self.host = Runtime(Environment("workflow"), boxed=False, ready=Path())
        self._lock: IO[str] | None = None
        self._started = 0.0

    def _runtime(self, name: str, environment: str, *options: str) -> Runtime:
        ready = self.work / "ready" / name
        return Runtime(Environment(environment), self.study.containers, ready, options)

    def hardware(self, branch: str) -> Hardware:
        hardware: Hardware = getattr(self.study.resources, branch)
        return hardware

    def threads(self, branch: str) -> int:
        """Branches that do not wait for each other share the cores."""
        motion, hardware = self.study.motion, self.hardware(branch)
        chained = motion and motion.evaluator.word_vectors.source == "xlnet"
        share = self.cores // (1 if chained else len(self.branches))
        return hardware.threads or max(share, hardware.devices)

    def gpu_turns(self, branch: str) -> int:
        """Snakemake counts GPUs but does not hand them out, so local GPU jobs take turns."""
        return int(uses_gpu(self.hardware(branch)))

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

    def shards(self, branch: str) -> int:
        size = sum(file.stat().st_size for file in self.raw_files[branch])
        return self.hardware(branch).shards or min(
            MOST_SHARDS, 1 + int(size // BYTES_A_SHARD[branch])
        )

    def export_variables(self, *, snakemake_uses_apptainer: bool) -> None:
        """Sets what jobs inherit."""
        os.environ.update(step_variables())
        os.environ.pop("SUREFOOT_IMAGE", None)
        if not self.study.containers:
            return
        if not snakemake_uses_apptainer:
            raise UserError(
                "Snakemake would ignore the rules' containers, as profiles/default is not in use. "
                f"Add --software-deployment-method apptainer. Or: {UNBOXED}"
            )
        if any(character.isspace() for character in str(cache())):
            raise cannot_run(
                f"Snakemake takes no image path with a space. Move {cache()} with SUREFOOT_CACHE."
            )
        files = [f for group in (*self.raw_files.values(), *self.brought.values()) for f in group]
        folders = CODE, scratch(), self.results, Path(tempfile.gettempdir())
        binds = [
            *os.environ.get("APPTAINER_BIND", "").split(","),
            *map(str, folders_to_bind(folders, files)),
        ]
        os.environ.update(ROOTLESS, APPTAINER_BIND=",".join(filter(None, dict.fromkeys(binds))))
        os.environ.setdefault("APPTAINER_QUIET", "1")
        if any(map(self.gpu_turns, self.branches)):
            os.environ["APPTAINER_NV"] = "1"

    def start(self) -> None:
        """Before the first job of a run that has something to do."""
        busy = f"Another run is still using {self.results}. Wait for it, or end it."
        self._lock = claim(self.work / ".lock", busy)
        (self.work / ".lock").touch()
        self._started = (self.work / ".lock").stat().st_mtime  # by the file server's clock
        scratch().mkdir(parents=True, exist_ok=True)
        os.environ["SUREFOOT_REVISION"] = revision()
        # Shards of another count go stale from here on, and would redo all if that count returned.
        for branch in self.branches:
            for shard in self.work.glob(f"{branch}_shards/*/[!.]*"):
                if not shard.name.endswith(f"_of_{self.shards(branch)}"):
                    shutil.rmtree(shard)
        # The cache may have been emptied, or the locks changed, since the rule `image` ran. Running
        # that rule again would retrain everything after it, so its work is repeated here.
        for command in {r.provide_command for r in self.runtimes.values() if r.ready.exists()}:
            if status := subprocess.run(command, shell=True, check=False).returncode:
                sys.exit(status)

    def failures(self) -> list[str]:
        """Why this run's jobs failed. Snakemake's own account would push that off the screen."""
        found = []
        for log in sorted(self.logs.glob("*.log")):
            text = log.read_text(encoding="utf-8", errors="replace")
            if log.stat().st_mtime < self._started:
                continue
            if cause := re.search(r"^(error: |Traceback ).*", text, re.MULTILINE | re.DOTALL):
                found.append(f"{log.stem} failed ({log}):\n{cause[0].strip()}")
            elif not (
                log.stem.startswith(("image_", "prepare"))
                or re.search(r": done in |^interrupted", text, re.M)
            ):
                found.append(
                    f"{log.stem} ended without a word ({log}): it was killed, or the disk is full. "
                    "If memory ran out, set resources.*.memory_gb lower. The same command resumes."
                )
        return found

    @staticmethod
    def notices(manifests: Iterable[str | Path]) -> list[str]:
        """Of the finished artifacts, to be repeated as the last thing on the screen."""
        found = filter(None, (Artifact.find(Path(manifest).parent) for manifest in manifests))
        return [notice for artifact in found for notice in artifact.manifest.notices]
