"""Tells whether an artifact's files are as they were written, and reads each only once for that."""

import os
from dataclasses import dataclass
from pathlib import Path

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.disk import checksum, digest_of, read_note, write_note

LINKED = ".tfrecords"
"""Public paths have hard links to these files, as they can fill a disk."""


def has_checksum(path: Path, written: str) -> bool:
    return path.is_file() and checksum(path) == written


def signature(path: str | Path) -> tuple[int, ...]:
    """Returns what changes with a file. Each new link changes `st_ctime`, and harms nothing."""
    found = os.stat(path)  # noqa: PTH116
    changed = 0 if str(path).endswith(LINKED) else found.st_ctime_ns
    return found.st_size, found.st_mtime_ns, found.st_ino, changed


def _state(artifact: Artifact) -> str | None:
    names = (MANIFEST, *artifact.manifest.checksums)
    try:
        return digest_of([signature(f"{artifact.folder}/{name}") for name in names])
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass(frozen=True)
class Soundness:
    memory: Path | None = None
    """The folder that notes in which state each artifact was found sound. It only saves time."""

    def _note(self, artifact: Artifact) -> Path | None:
        name = digest_of(os.path.realpath(artifact.folder))[:16]
        return self.memory and self.memory / f"{name}.sound"

    def damaged_files(self, artifact: Artifact) -> list[str]:
        """Names the files that are missing, or differ from their checksums."""
        state, note = _state(artifact), self._note(artifact)
        if note and state and read_note(note) == state:
            return []
        checksums = artifact.manifest.checksums.items()
        found = [name for name, each in checksums if not has_checksum(artifact.folder / name, each)]
        if note and not found:
            write_note(note, state)
        return found

    def remember(self, artifact: Artifact, *, is_sound: bool = True) -> None:
        """Notes checksums as just confirmed, or else has the files read again next time."""
        if note := self._note(artifact):
            write_note(note, _state(artifact) if is_sound else None)
