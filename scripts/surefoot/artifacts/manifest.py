"""`manifest.json`: what an artifact is, what it holds and what it was made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from surefoot.artifacts.files import checksum, digest_of, read_json
from surefoot.errors import UserError

MANIFEST = "manifest.json"
FORMAT_VERSION = 1


def folder_of(path: Path) -> Path:
    """Rules name an artifact by its manifest, and users by its folder."""
    return path.parent if path.name == MANIFEST else path


class Recipe(BaseModel):
    """All that a rule's result depends on, apart from its inputs. A new recipe reruns the rule."""

    step_version: int = 1
    settings: dict[str, Any] = {}
    seed: int | None = None


class Manifest(Recipe):
    kind: str
    format_version: int = FORMAT_VERSION
    checksums: dict[str, str]
    facts: dict[str, Any]
    figures: dict[str, float] = {}
    """What was measured on the way. Unlike facts, they are no part of the digest."""
    notices: list[str]
    inputs: dict[str, str]
    image: str | None
    revision: str

    def follows(self, recipe: Recipe) -> bool:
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
        """For folders that other programs may have written."""
        return cls.open(folder, *kinds) if (folder / MANIFEST).exists() else None

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest.facts

    @property
    def digest(self) -> str:
        """Names the content, wherever it lies and however it was made."""
        return digest_of([self.manifest.checksums, self.facts])

    def file(self, name: str) -> Path:
        """A file of the artifact, once its checksum is confirmed."""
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
