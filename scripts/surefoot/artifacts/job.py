"""One run of a step: it reads artifacts and publishes one."""

import fnmatch
import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from surefoot import __version__
from surefoot.artifacts.manifest import (
    Artifact,
    HardwareUsed,
    Manifest,
    Provenance,
    StepConfig,
)
from surefoot.artifacts.ownership import foreign_files
from surefoot.artifacts.replacing import make_way
from surefoot.artifacts.resuming import discard_checkpoints, resume_folder_of, successor_mark_of
from surefoot.disk import (
    atomic,
    checksum,
    digest_of,
    files_under,
    flush_to_disk,
)
from surefoot.errors import UserError, printable
from surefoot.hardware import gpu_in_use, instruction_set, processor, threads
from surefoot.release import code_digest, is_release

log = logging.getLogger(__name__)


@dataclass
class Draft:
    """An artifact while it is being written."""

    folder: Path
    facts: Mapping[str, Any] = field(default_factory=dict)
    """One of the types in `artifacts.facts`."""
    skeleton: str | None = None
    architecture: str | None = None
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Machine:
    """What a job may use. It is no part of the step's config, so changing it redoes nothing."""

    devices: int = 1
    """The number of GPUs, or of CPU processes, on each node."""
    nodes: int = 1
    launched_by_srun: bool = False
    """Whether other nodes run this same command."""
    gpus: int = 0
    """The number of GPUs that this job takes on each node. A rehearsal takes one."""
    gpu_locks: Path | None = None
    """Where this user's jobs note which GPUs they hold."""
    memory_gb: float | None = None
    """The memory that one device may use."""
    micro_batch_size: int | None = None
    """The most rows that one device may compute at once, where fewer than fit are wanted."""
    precision: str | None = None
    """What `precision: auto` is to come to, where an earlier job's choice is to be repeated."""
    curves: Path | None = None
    """The folder for TensorBoard's files."""
    save_minutes: float = math.inf
    deadline: float | None = None
    """When the job will be killed, in seconds since 1970."""
    stop_early_seconds: float = 0
    recompute: bool = False
    compile: bool = False
    image: str | None = None
    """The user's own image or interpreter that the job runs in, as its manifest records it."""

    @property
    def gpu(self) -> bool:
        return self.gpus > 0


@dataclass
class Forecast:
    """How much more time and room the real job needs than its rehearsal did."""

    more_seconds: float = 0.0
    more_bytes: float = 0.0
    resume_bytes: int = 0
    gpu_bytes: int = 0
    epochs: float = 0
    """How often its last training will pass over its data."""


@dataclass
class Job:
    name: str
    config: StepConfig
    out: Path
    machine: Machine = Machine()
    rehearsal: Forecast | None = None
    """The forecast, if this is a rehearsal: the same code, for a few steps and on a few samples."""
    inputs: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    provenance: Provenance | None = None
    """The artifact's provenance, if it goes into a study's store."""
    input_digests: dict[str, str] | None = None
    """The digests of its stored inputs by address, if it goes into a study's store."""
    writes: Sequence[str] = ()
    """The files that its rule promises to later steps, as names or patterns."""
    is_forced: bool = False
    """Whether it is to compute everything itself, and go on from no other job's checkpoints."""
    check_files: Callable[[], None] = lambda: None
    """Raises `UserError` if the users' files are no longer those that the key stands for."""
    micro_batch_size: int | None = None
    """The micro-batch size of its training, if that may be split."""
    precision: str | None = None
    """The precision of its training steps, once that is chosen."""
    has_resumed: bool = False
    replays: Artifact | None = None
    """The result of this same step in a pack, which the job is to check instead of training."""

    def setting[T](self, name: str, kind: type[T]) -> T:
        return TypeAdapter(kind).validate_python(self.config.settings[name])

    @property
    def seed(self) -> int:
        if self.config.seed is None:
            raise ValueError(f"the config of {self.name} has no seed")
        return self.config.seed

    @property
    def key(self) -> str:
        """Returns the key of the result. Without a provenance, it needs the inputs read first."""
        if self.provenance:
            return self.provenance.key
        return digest_of([self.config.model_dump(), self.inputs])

    @property
    def resume_folder(self) -> Path:
        return resume_folder_of(self.out)

    @property
    def scratch(self) -> Path:
        """Returns a folder for large temporary files, as a cluster's `/tmp` may be small."""
        self.out.parent.mkdir(parents=True, exist_ok=True)
        return self.out.parent

    @property
    def successor_mark(self) -> Path:
        """Returns the path of a file that exists while a newer job waits for the same output."""
        return successor_mark_of(self.out)

    @property
    def hardware(self) -> HardwareUsed:
        return HardwareUsed(
            processor=processor(),
            instruction_set=instruction_set(),
            gpu=gpu_in_use(),
            threads=threads(),
            devices=self.machine.devices * self.machine.nodes,
            compiled=self.machine.compile,
            micro_batch_size=self.micro_batch_size,
            precision=self.precision,
            resumed=self.has_resumed,
        )

    def read(self, path: Path, *kinds: str, role: str | None = None) -> Artifact:
        artifact = Artifact.open(path, *kinds)
        self.inputs[role or artifact.manifest.kind] = artifact.digest
        return artifact

    @contextmanager
    def on_a_sample(self, share: float, *written: Path) -> Iterator[None]:
        """Marks work of which a rehearsal does only that share, so that it forecasts the rest."""
        started = time.monotonic()
        yield
        if self.rehearsal:
            self.rehearsal.more_seconds += (time.monotonic() - started) * (1 / share - 1)
            self.rehearsal.more_bytes += sum(p.stat().st_size for p in written) * (1 / share - 1)

    def notice(self, message: str) -> None:
        """Shows a notice now, and keeps it in the manifest for the summary and the report."""
        self.notices.append(message := printable(message))
        if not self.rehearsal:
            log.warning("notice: %s", message)

    @contextmanager
    def publish(self, kind: str) -> Iterator[Draft]:
        if not self.provenance and (foreign := foreign_files(self.out)):
            raise UserError(
                f"{self.out} holds {foreign[0].name}, which no manifest lists, and which would be "
                "lost. Move the folder away."
            )
        with atomic(self.out) as folder:
            folder.mkdir()
            draft = Draft(folder)
            yield draft
            self.check_files()
            names = sorted(str(path.relative_to(folder)) for path in files_under(folder))
            if lacking := [each for each in self.writes if not fnmatch.filter(names, each)]:
                raise UserError(
                    f"{self.name} has not written {', '.join(lacking)}, which its rule promises. "
                    "Nothing was stored. Mend the step, or the rule's `writes`."
                )
            manifest = Manifest(
                **self.config.model_dump(),
                kind=kind,
                checksums={name: checksum(folder / name) for name in names},
                facts=dict(draft.facts),
                skeleton=draft.skeleton,
                architecture=draft.architecture,
                figures=draft.figures,
                notices=self.notices,
                inputs=self.inputs,
                input_digests=self.input_digests,
                image=self.machine.image or os.environ.get("SUREFOOT_IMAGE"),
                revision=os.environ.get("SUREFOOT_REVISION", __version__),
                code=(code := os.environ.get("SUREFOOT_CODE") or code_digest()),
                is_release=is_release(code),
                hardware=self.hardware,
                provenance=self.provenance,
            )
            # A node that loses power must not leave a manifest that outlives its files.
            for name in names:
                flush_to_disk(folder / name)
            manifest.write(folder)
            if self.provenance:
                make_way(self.out, Artifact(folder, manifest))
        discard_checkpoints(self.out)
