"""`manifest.json`: what an artifact is, what it holds and what it was made from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self, cast

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from surefoot.disk import checksum, digest_of, read_json
from surefoot.disk.self_checksums import write_checked_json
from surefoot.errors import DamagedError, UserError, require_known_format

MANIFEST = "manifest.json"
DONE = ".done"
"""Starts the name of an empty file in a stored artifact, which is its rule's output in one run."""
FORMAT_VERSION = 1
_adapter_of = cache(TypeAdapter)


def folder_of(path: Path) -> Path:
    """Returns an artifact's folder. Rules name an artifact by a file in it, users by the folder."""
    return path.parent if path.name == MANIFEST or path.name.startswith(DONE) else path


class StepConfig(BaseModel):
    """All that a step is told, apart from its inputs."""

    step_version: int = 1
    settings: dict[str, Any] = {}
    seed: int | None = None


def step_config(version: int, seed: int | None = None, **settings: Any) -> StepConfig:
    return StepConfig(step_version=version, seed=seed, settings=to_jsonable_python(settings))


class RehearsedStep(BaseModel):
    """A step as a rehearsal runs it."""

    name: str
    module: str
    config: StepConfig
    brief: bool
    """Whether the step takes seconds whatever its settings, and so gets no forecast."""
    stored: dict[str, Path] = {}
    """The step's inputs that exist already, by role."""
    made: dict[str, str | list[str]] = {}
    """The step's inputs that the rehearsal makes, by role, as the names of their steps."""


class Provenance(BaseModel):
    """An artifact's key, and what the key was worked out from."""

    name: str
    rule: str
    key: str
    settings: dict[str, Any]
    """The settings that count in the key, by their dotted names in the config."""
    inputs: dict[str, str]
    """The address of each artifact that it reads, by role."""
    files: dict[str, str]
    """A digest of the users' files that it reads, by the setting that names them."""
    stable_keys: dict[str, str]
    """A key for each `wsd` training, which holds for any number of steps up to the decay."""

    @property
    def address(self) -> str:
        """Returns where the artifact lies in the store."""
        return f"{self.rule}/{self.key}"


class HardwareUsed(BaseModel):
    """All of a machine on which the last bits of a result depend."""

    processor: str
    instruction_set: str | None
    gpu: str | None
    threads: int
    devices: int
    compiled: bool
    micro_batch_size: int | None
    """The most rows that a device computed at once, if the job trained on micro-batches."""
    precision: str | None = None
    """The precision of the training steps' products, if the job trained."""
    resumed: bool
    """Whether an earlier job, perhaps on other hardware, took the first training steps."""


class Manifest(StepConfig):
    kind: str
    format_version: int = FORMAT_VERSION
    checksums: dict[str, str]
    facts: dict[str, Any]
    figures: dict[str, float] = {}
    """What was measured on the way. Unlike facts, they are no part of the digest."""
    skeleton: str | None = None
    """The name of a motion dataset's skeleton. Release 0.1.0 stated none."""
    architecture: str | None = None
    """An evaluator's kind: `gru` or `contrastive`. Releases up to 7a8df68 stated none."""
    notices: list[str]
    inputs: dict[str, str]
    input_digests: dict[str, str] | None = None
    """The digest of each stored artifact that it was made from, by address. The inputs of shards
    stand for those shards. Releases up to 7a8df68, and steps run by hand, record none."""
    image: str | None
    revision: str
    code: str | None = None
    """A digest of the code that ran. Releases up to 7a8df68 record neither it nor the next two."""
    is_release: bool | None = None
    """Whether that code is a release as it was published."""
    hardware: HardwareUsed | None = None
    packed: list[str] | None = None
    """In a pack, the files that went into it."""
    provenance: Provenance | None = None
    """The artifact's key and its sources. Release 0.1.0, and steps run by hand, record none."""

    def write(self, folder: Path) -> None:
        unset = {"packed"} if self.packed is None else None
        write_checked_json(folder / MANIFEST, self.model_dump(mode="json", exclude=unset))

    @property
    def files(self) -> Collection[str]:
        """Names the files that its folder holds. A pack may leave some out."""
        return self.checksums if self.packed is None else self.packed

    def was_made_by(self, config: StepConfig) -> bool:
        return all(
            getattr(self, field) == getattr(config, field) for field in StepConfig.model_fields
        )


@dataclass(frozen=True)
class Artifact:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path, *kinds: str) -> Self:
        """Opens a folder, or its manifest, and refuses any kind but those named."""
        folder = folder_of(path)
        described = folder / MANIFEST
        if not described.is_file():
            raise UserError(f"{folder} has no {MANIFEST}: it is unfinished, or not surefoot's.")
        content = read_json(described)
        version = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(version, int):
            require_known_format(described, version, FORMAT_VERSION)
        try:
            manifest = Manifest.model_validate(content)
        except ValidationError as error:
            raise DamagedError(
                f"{described} is damaged, or not surefoot's. Restore it, or make the folder again."
            ) from error
        if kinds and manifest.kind not in kinds:
            raise UserError(
                f"{folder} holds an artifact of kind {manifest.kind!r}, where "
                f"{' or '.join(map(repr, kinds))} is needed. Check the path."
            )
        return cls(folder, manifest)

    @classmethod
    def find(cls, folder: Path, *kinds: str) -> Self | None:
        """Opens the artifact, or returns None for a folder that another program has written."""
        return cls.open(folder, *kinds) if (folder / MANIFEST).exists() else None

    @classmethod
    def readable(cls, folder: Path) -> Self | None:
        """Opens the artifact, or returns None if its manifest is missing or damaged."""
        try:
            return cls.find(folder)
        except DamagedError:
            return None

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest.facts

    def facts_as[Facts](self, kind: type[Facts]) -> Facts:
        """Returns the facts, once they are confirmed to be of that type from `artifacts.facts`."""
        try:
            _adapter_of(kind).validate_python(self.facts)  # type: ignore[arg-type]
        except ValidationError as error:
            fact = ".".join(map(str, error.errors()[0]["loc"]))
            raise UserError(
                f"{self.folder / MANIFEST} is damaged: its fact {fact} is missing, or of another "
                "type. Restore it, or make the folder again."
            ) from error
        return cast("Facts", self.facts)

    @property
    def digest(self) -> str:
        """Returns a digest of the content, wherever it lies and however it was made."""
        return digest_of([self.manifest.checksums, self.facts])

    def file(self, name: str) -> Path:
        """Returns a file of the artifact, once its checksum is confirmed."""
        path = self.folder / name
        if not path.is_file() or checksum(path) != self.manifest.checksums.get(name):
            raise DamagedError(
                f"{path} is missing, or has changed since it was written. Restore it, or delete "
                f"{self.folder} and run the workflow again."
            )
        return path

    def check_files(self) -> None:
        for name in self.manifest.checksums:
            self.file(name)

    @property
    def is_of_earlier_release(self) -> bool:
        """Returns whether it was made before manifests had `input_digests`."""
        return self.manifest.input_digests is None

    def changed_inputs(self, find: Callable[[str], "Artifact | None"]) -> list[str]:
        """Returns the addresses at which `find` now gives another artifact than this one read."""
        made = self.manifest
        if made.input_digests is not None:
            now = {address: find(address) for address in made.input_digests}
            return [
                at for at, each in now.items() if each and each.digest != made.input_digests[at]
            ]
        # Earlier releases noted each input's digest, or one of its checksums, under its role, its
        # kind or its step's name.
        named: dict[str, dict[str, set[str]]] = {}
        for role, address in made.provenance.inputs.items() if made.provenance else ():
            if each := find(address):
                step = each.manifest.provenance
                for name in {role, each.manifest.kind, step.name if step else role}:
                    digests = {each.digest, *each.manifest.checksums.values()}
                    named.setdefault(name, {})[address] = digests
        changed = (
            address
            for name, noted in made.inputs.items()
            if not any(noted in digests for digests in named.get(name, {}).values())
            for address in named.get(name, {})
        )
        return list(dict.fromkeys(changed))

    def require(self, fact: str, expected: object) -> None:
        """Refuses an artifact that was made with another tokenizer, dataset or model."""
        if self.facts.get(fact) != expected:
            raise UserError(
                f"{self.folder} does not match this run: its {fact} fingerprint is "
                f"{self.facts.get(fact)!s:.12}, and the run has {expected!s:.12}, so its numbers "
                f"would mean something else. Use the same {fact} for both, or make it again."
            )
