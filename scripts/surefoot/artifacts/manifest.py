"""`manifest.json`: what an artifact is, what it holds and what it was made from."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self, cast

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from surefoot.artifacts.files import checksum, digest_of, read_json
from surefoot.errors import UserError

MANIFEST = "manifest.json"
DONE = ".done"
"""An empty file in a stored artifact, which is the output of its rule."""
FORMAT_VERSION = 1
_adapter_of = cache(TypeAdapter)


def folder_of(path: Path) -> Path:
    """Returns an artifact's folder. Rules name an artifact by a file in it, users by the folder."""
    return path.parent if path.name in (MANIFEST, DONE) else path


class Recipe(BaseModel):
    """All that a step is told, apart from its inputs."""

    step_version: int = 1
    settings: dict[str, Any] = {}
    seed: int | None = None


def recipe(version: int, seed: int | None = None, **settings: Any) -> Recipe:
    return Recipe(step_version=version, seed=seed, settings=to_jsonable_python(settings))


class RehearsedStep(BaseModel):
    """A step as a rehearsal runs it."""

    name: str
    module: str
    recipe: Recipe
    brief: bool
    """Whether the step takes seconds whatever its settings, and so gets no forecast."""
    given: dict[str, Path] = {}
    """The step's inputs that exist already, by role."""
    made: dict[str, str | list[str]] = {}
    """The step's inputs that the rehearsal makes, by role, as the names of their steps."""


class Provenance(BaseModel):
    """An artifact's key, and what the key was worked out from."""

    name: str
    rule: str
    key: str
    settings: dict[str, Any]
    """The settings that count in the key, by their dotted keys in the config."""
    inputs: dict[str, str]
    """The address of each artifact that it reads, by role."""
    files: dict[str, str]
    """A digest of the users' files that it reads, by the config key that names them."""
    stable_keys: dict[str, str]
    """A key for each `wsd` training, which holds for any number of steps up to the decay."""

    @property
    def address(self) -> str:
        """Returns where the artifact lies in the store."""
        return f"{self.rule}/{self.key}"


class Manifest(Recipe):
    kind: str
    format_version: int = FORMAT_VERSION
    checksums: dict[str, str]
    facts: dict[str, Any]
    figures: dict[str, float] = {}
    """What was measured on the way. Unlike facts, they are no part of the digest."""
    skeleton: str | None = None
    """The name of a motion dataset's skeleton. Release 0.1.0 stated none."""
    notices: list[str]
    inputs: dict[str, str]
    image: str | None
    revision: str
    provenance: Provenance | None = None
    """The artifact's key and its sources. Release 0.1.0, and steps run by hand, record none."""

    def was_made_by(self, recipe: Recipe) -> bool:
        return all(getattr(self, field) == getattr(recipe, field) for field in Recipe.model_fields)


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
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError(
                f"{described} has format version {version}, and this surefoot reads up to "
                f"{FORMAT_VERSION}. Upgrade surefoot."
            )
        try:
            manifest = Manifest.model_validate(content)
        except ValidationError as error:
            raise UserError(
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
            raise UserError(
                f"{path} is missing, or has changed since it was written. Restore it, or delete "
                f"{self.folder} and run the workflow again."
            )
        return path

    def check_files(self) -> None:
        for name in self.manifest.checksums:
            self.file(name)

    def require(self, fact: str, expected: object) -> None:
        """Refuses an artifact that was made with another tokenizer, dataset or model."""
        if self.facts.get(fact) != expected:
            raise UserError(
                f"{self.folder} does not match this run: its {fact} fingerprint is "
                f"{self.facts.get(fact)!s:.12}, and the run has {expected!s:.12}, so its numbers "
                f"would mean something else. Use the same {fact} for both, or make it again."
            )
