"""Finds damage to stored artifacts, and mends it from the sound copies that the study holds."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.replacing import make_way
from surefoot.disk import atomic, link_or_copy
from surefoot.store.public import public_paths, shown_at
from surefoot.store.soundness import has_checksum
from surefoot.store.store import UNKEYED, Store


@dataclass(frozen=True)
class Damage:
    folder: Path
    described_by: Artifact | None
    """The artifact or, where its manifest is lost, a copy of it. None if there is neither."""
    copies: dict[str, Path | None]
    """A sound copy of each file that is missing or has changed, where there is one."""

    @property
    def can_be_mended(self) -> bool:
        return all(self.copies.values())

    @property
    def cause(self) -> str:
        first, *others = sorted(self.copies, key=lambda name: bool(self.copies[name]))
        path = self.folder / first
        more = f", as are {len(others)} more of its files" if others else ""
        return f"{path} is {'damaged' if path.exists() else 'missing'}{more}"

    @property
    def way_out(self) -> str:
        """Says what the user can do, if the artifact can be neither mended nor made cheaply."""
        return (
            f"{self.cause}, and the study has no sound copy. Restore it from a backup. Or delete "
            f"{self.folder}, and the next run trains it again."
        )

    def mend(self) -> None:
        """Builds the artifact anew from sound files. What was damaged is set aside."""
        assert self.described_by
        with atomic(self.folder) as partial:
            for name in (*self.described_by.manifest.checksums, MANIFEST):
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                if copy := self.copies.get(name):
                    shutil.copyfile(copy, partial / name)
                else:
                    link_or_copy(self.folder / name, partial / name)
            make_way(self.folder, self.described_by)


class Inspector:
    def __init__(self, store: Store) -> None:
        self.store = store

    @cached_property
    def _public_paths(self) -> list[Path]:
        runs = (self.store.results, *self.store.results.glob("runs/*/"))
        return [path for run in runs for path in public_paths(run)]

    @cached_property
    def _public(self) -> list[Artifact]:
        return [*filter(None, map(shown_at, self._public_paths)), *self.store.artifacts(UNKEYED)]

    @cached_property
    def _whole_copies(self) -> dict[Path, Artifact]:
        """Returns the copies of whole artifacts, by the folder in the store that they came from."""
        made = ((each.manifest.provenance, each) for each in self._public)
        # An export is a part of its step's artifact, and yet has that step's provenance.
        return {
            self.store.root / step.address: each
            for step, each in made
            if step and each.manifest.kind != "huggingface"
        }

    @cached_property
    def _by_checksum(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for artifact in (*self._public, *self.store.artifacts()):
            for name, written in artifact.manifest.checksums.items():
                found[written].append(artifact.folder / name)
        return found

    def _copy_of(self, name: str, written: str) -> Path | None:
        # A public file, and the manifest of an export, are listed in no public manifest.
        unlisted = (
            path / MANIFEST if name.endswith(MANIFEST) else path
            for path in self._public_paths
            if path.name == name.partition("/")[0]
        )
        candidates = (*self._by_checksum.get(written, ()), *unlisted)
        return next((path for path in candidates if has_checksum(path, written)), None)

    def damage_of(self, folder: Path) -> Damage | None:
        """Returns None for a sound artifact, and for one that is simply not there."""
        stored, copies = Artifact.readable(folder), dict[str, Path | None]()
        if not (described_by := stored or self._whole_copies.get(folder)):
            return Damage(folder, None, {MANIFEST: None}) if (folder / MANIFEST).exists() else None
        if not stored:
            copies[MANIFEST] = described_by.folder / MANIFEST
        made = described_by.manifest
        for name in self.store.soundness.damaged_files(Artifact(folder, made)):
            copies[name] = self._copy_of(name, made.checksums[name])
        damage = Damage(folder, described_by, copies)
        # Without a manifest, a folder has never counted as finished.
        is_absent = not (damage.can_be_mended or (folder / MANIFEST).exists())
        return damage if copies and not is_absent else None
