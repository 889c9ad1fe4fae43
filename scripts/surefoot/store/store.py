"""`results/store`, where each artifact lies under its rule and its key."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.manifest import RehearsedStep
from surefoot.disk import atomic, read_json
from surefoot.disk.self_checksums import BLANK, FIELD, fill_in
from surefoot.errors import DamagedError, require_known_format
from surefoot.graph import Input, Node
from surefoot.graph.users_files import Files
from surefoot.release import code_digest, code_files
from surefoot.store.soundness import Soundness

STORE, UNKEYED, FILES, CODE_ARCHIVES, STUDY = "store", "unkeyed", "files", "code", "study"
FORMAT_VERSION = 1


@dataclass
class Store:
    results: Path
    elsewhere: dict[str, Path] = field(default_factory=dict)
    """The artifacts that lie outside the store, by key, such as an earlier release's."""
    soundness: Soundness = field(default_factory=Soundness)

    @property
    def root(self) -> Path:
        return self.results / STORE

    def folders(self, node: Node) -> list[Path]:
        """Returns where the step's result is, or else will be."""
        return [self.elsewhere[node.key]] if node.key in self.elsewhere else self.own_folders(node)

    def own_folders(self, node: Node) -> list[Path]:
        """Returns the folder of each of the step's jobs."""
        if node.shards:
            shards = range(node.shards)
            return [self.root / f"{node.address}-{shard}-of-{node.shards}" for shard in shards]
        return [self.root / node.address]

    def has(self, node: Node) -> bool:
        return all((folder / MANIFEST).exists() for folder in self.folders(node))

    def find(self, node: Node) -> Artifact | None:
        return Artifact.readable(self.folders(node)[0])

    def at(self, address: str) -> Artifact | None:
        return Artifact.readable(self.root / address)

    def artifacts(self, rule: str = "*") -> Iterator[Artifact]:
        return filter(None, map(Artifact.readable, sorted(self.root.glob(f"{rule}/[!.]*/"))))

    def input_digests(self, node: Node) -> dict[str, str] | None:
        """Returns the digests of the step's sources by address, or None if one is missing."""
        found = {each.address: self.find(each) for each in node.sources}
        digests = {address: each.digest for address, each in found.items() if each}
        return digests if len(digests) == len(found) else None

    def path_of(self, source: Input | list[Node]) -> Path | list[Path]:
        """Returns the path or paths that a step is given for an input."""
        if isinstance(source, Files):
            return source.path
        if isinstance(source, Node) and not source.shards:
            return self.folders(source)[0] / MANIFEST
        nodes = source if isinstance(source, list) else [source]
        return [folder / MANIFEST for node in nodes for folder in self.folders(node)]

    def arguments(self, node: Node, shard: int = 0) -> dict[str, Any]:
        """Returns the keyword arguments of the step's `run`."""
        if node.rehearses:
            return {"steps": [self._rehearsed_step(each, node) for each in node.rehearses]}
        inputs = {role: self.path_of(source) for role, source in node.inputs.items() if source}
        folders = {role: self.results / path for role, path in node.folders.items()}
        return inputs | folders | ({"shard": shard, "shards": node.shards} if node.shards else {})

    def _rehearsed_step(self, node: Node, rehearsal: Node) -> str:
        rehearsed = {each.name for each in rehearsal.rehearses}
        step = RehearsedStep(
            name=node.name, module=node.module, config=node.config, brief=not node.devices
        )
        for role, source in node.inputs.items():
            if isinstance(source, list):
                step.made[role] = [each.name for each in source]
            elif isinstance(source, Node) and source.name in rehearsed:
                step.made[role] = source.name
            elif source:
                step.stored[role] = Path(str(self.path_of(source)))
        return step.model_dump_json()

    def read(self, name: str) -> dict[str, Any] | None:
        """Returns one of the store's own records, or None if there is none of that name."""
        if not (path := self.root / f"{name}.json").exists():
            return None
        try:
            record: dict[str, Any] = read_json(path)
            require_known_format(path, record.pop("format_version"), FORMAT_VERSION)
            record.pop(FIELD, None)
        except (DamagedError, AttributeError, KeyError, TypeError) as error:
            raise DamagedError(f"{path} is damaged. Restore it, or delete it.") from error
        return record

    def write(self, name: str, record: dict[str, Any]) -> None:
        with atomic(self.root / f"{name}.json") as partial:
            # ASCII escapes let a file's name that is not UTF-8 come back as it was.
            whole = {"format_version": FORMAT_VERSION} | record | {FIELD: BLANK}
            partial.write_text(f"{json.dumps(whole, indent=2, default=str)}\n", encoding="ascii")
            fill_in(partial)

    def note_files(self, files: Files) -> None:
        """Keeps each file's checksum, so that a later change can be traced to its file."""
        if not (self.root / FILES / f"{files.key}.json").exists():
            checksums = {str(path): each for path, each in files.checksums.items()}
            self.write(f"{FILES}/{files.key}", {"checksums": checksums})

    def code_archive(self, digest: str) -> Path:
        return self.root / CODE_ARCHIVES / f"{digest[:12]}.zip"

    def keep_code(self) -> None:
        """Keeps the code that is about to run, since the study's copy may be edited later."""
        if (path := self.code_archive(code_digest())).exists():
            return
        with atomic(path) as partial:
            with ZipFile(partial, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
                archive.comment = f"{FIELD} {BLANK}".encode()
                for name, file in code_files().items():
                    archive.write(file, name)
            fill_in(partial)

    @cached_property
    def commits(self) -> dict[str, str]:
        """Returns the commit that each `model@revision` had when the study first used it."""
        return dict((self.read("hub") or {}).get("commits", {}))

    def pin(self, commits: dict[str, str]) -> None:
        self.commits.update(commits)
        self.write("hub", {"commits": self.commits})
