"""The users' files, known by their content wherever they lie."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surefoot.artifacts.files import checksum, digest_of
from surefoot.artifacts.manifest import MANIFEST, Provenance
from surefoot.config.brought import FILES_OF, WORD_VECTOR_FILES
from surefoot.config.paths import clip_files, is_named_json, text_files
from surefoot.errors import UserError

CORPUS, RECORDS, DATASET = "xlnet.corpus.files", "xlnet.records.path", "motion.dataset.path"
EVALUATOR = "motion.evaluator.path"
SETTLED_NANOSECONDS = 2 * 10**9
"""A file that changed more recently could change again without getting another date."""
READERS = 8


def _signature(path: str) -> list[int]:
    """No program can set `st_ctime`, so this changes even if a copy restores the old date."""
    found = os.stat(path)  # noqa: PTH116
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]


def _checksums(paths: list[Path], memory: Path) -> list[str]:
    """Reads only those files that have changed since their checksums were noted in `memory`."""
    known = {}
    with suppress(FileNotFoundError, ValueError):  # The memory only saves time.
        known = json.loads(memory.read_bytes())
    settled = time.time_ns() - SETTLED_NANOSECONDS
    signatures = {name: _signature(name) for name in map(str, paths)}
    found = {
        name: known[name] for name, now in signatures.items() if known.get(name, [])[1:] == now
    }
    if unknown := [name for name in signatures if name not in found]:
        with ThreadPoolExecutor(READERS) as pool:
            for name, read in zip(unknown, pool.map(checksum, map(Path, unknown)), strict=True):
                found[name] = [read, *signatures[name]]
        partial = memory.with_suffix(f".{os.uname().nodename}.{os.getpid()}")
        with suppress(OSError):
            memory.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps({n: f for n, f in found.items() if f[3] < settled}))
            partial.replace(memory)
    return [found[name][0] for name in map(str, paths)]


@dataclass(frozen=True)
class Files:
    """The files that one key of the config names."""

    setting: str
    locations: tuple[str, ...]
    """The value of that key."""
    memory: Path
    """The folder in which checksums are remembered."""

    @property
    def _are_clips(self) -> bool:
        return self.setting.startswith("motion.dataset.sources.") and self.setting.endswith(".path")

    @cached_property
    def paths(self) -> list[Path]:
        if self.setting == CORPUS:
            return text_files(self.locations)
        of = clip_files if self._are_clips else FILES_OF.get(self.setting, lambda at: [Path(at)])
        return of(self.locations[0])

    @property
    def path(self) -> Path:
        """The file or folder that a step is given, from which it finds the others."""
        if self.setting == DATASET:
            return Path(self.locations[0])
        return self.paths[1 if self.setting == "xlnet.model.path" else 0]

    @cached_property
    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.paths) / 1e6

    @cached_property
    def checksums(self) -> dict[Path, str]:
        paths = self.paths
        if self.setting in (RECORDS, DATASET, EVALUATOR):
            more = (MANIFEST, *WORD_VECTOR_FILES) if self.setting == EVALUATOR else (MANIFEST,)
            paths = [*paths, *(paths[0].with_name(name) for name in more)]
            paths = [path for path in paths if path.name[0] != "." and path.is_file()]
        name = digest_of([os.getcwd(), self.setting, self.locations])[:16]  # noqa: PTH109
        return dict(zip(paths, _checksums(paths, self.memory / f"{name}.json"), strict=True))

    @cached_property
    def key(self) -> str:
        """A digest of the contents, and of as much of each name as a step reads."""
        if self.setting == CORPUS:
            parts = [(str(is_named_json(path)), each) for path, each in self.checksums.items()]
        elif self._are_clips or self.setting in (RECORDS, DATASET):
            parts = sorted((path.name, each) for path, each in self.checksums.items())
        else:
            parts = [(path.suffix.lower(), each) for path, each in self.checksums.items()]
        return digest_of(parts)[:16]


def require_unchanged(made: Provenance, locations: dict[str, list[str]], memory: Path) -> None:
    """Keeps a job that has waited from storing other files' result under the planned key."""
    for setting, named in locations.items():
        if Files(setting, tuple(named), memory).key != made.files[setting]:
            raise UserError(
                f"The files of {setting} ({', '.join(named)}) have changed since this run began. "
                "Run the same command again, and it takes them as they are now."
            )
