"""The users' files, known by their content wherever they lie."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.manifest import Provenance
from surefoot.config.inputs.artifacts import FILES_OF, WORD_VECTOR_FILES
from surefoot.config.inputs.layout import format_by_name
from surefoot.config.sections.text import TABLES
from surefoot.disk import checksum, digest_of, read_note, write_note
from surefoot.errors import UserError
from surefoot.files.body_models import model_files
from surefoot.files.humanml3d import KEY, Repository, amass_files
from surefoot.files.lines import COMPRESSED_SUFFIXES, unpacking_of
from surefoot.files.paths import clip_files, telling_parts, text_files
from surefoot.files.scenes import linked_files
from surefoot.files.sheets import table_files
from surefoot.files.splits import splits_of_files

RECORDS, DATASET = "xlnet.records.path", "motion.dataset.path"
EVALUATOR, ENCODER = "motion.evaluator.path", "encoder.model.path"
SPLITS = "motion.dataset.splits"
REPOSITORY, AMASS = f"{KEY}.repository", f"{KEY}.amass"
FILES_SAMPLED, PACKED = 5, (*COMPRESSED_SUFFIXES, ".parquet")
SETTLED_NANOSECONDS = 2 * 10**9
"""A file that changed more recently could change again without getting another date."""
READERS = 8


def _signature(path: str) -> list[int]:
    """Returns what shows that a file has changed.

    No program can set `st_ctime`, so this changes even if a copy restores the old date.
    """
    found = os.stat(path)  # noqa: PTH116
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]


def _state(signatures: Iterable[tuple[str, list[int]]]) -> str:
    """Returns a digest that changes when any of these files does."""
    digest = hashlib.sha256()
    for named in signatures:
        digest.update(ascii(named).encode())
    return digest.hexdigest()


def _checksums(paths: list[Path], memory: Path) -> tuple[list[str], str | None]:
    """Reads only those files that have changed since their checksums were noted in `memory`.

    Also returns the state in which the files have these checksums, if all have settled.
    """
    known, settled = read_note(memory) or {}, time.time_ns() - SETTLED_NANOSECONDS
    signatures = {name: _signature(name) for name in map(str, paths)}
    found = {
        name: known[name] for name, now in signatures.items() if known.get(name, [])[1:] == now
    }
    if unknown := [name for name in signatures if name not in found]:
        with ThreadPoolExecutor(READERS) as pool:
            for name, read in zip(unknown, pool.map(checksum, map(Path, unknown)), strict=True):
                found[name] = [read, *signatures[name]]
        write_note(memory, {name: each for name, each in found.items() if each[3] < settled})
    have_settled = all(signature[2] < settled for signature in signatures.values())
    state = _state(signatures.items()) if have_settled else None
    return [found[name][0] for name in map(str, paths)], state


@dataclass(frozen=True)
class Files:
    """The files that one setting names."""

    setting: str
    locations: tuple[str, ...]
    """The value of that setting, and then those of the settings that choose among its files."""
    memory: Path
    """The folder in which checksums are remembered."""

    @property
    def _are_clips(self) -> bool:
        return self.setting.startswith("motion.dataset.sources.") and self.setting.endswith(".path")

    @property
    def _are_body_models(self) -> bool:
        return self.setting.endswith(".body_models")

    @property
    def _are_text(self) -> bool:
        return ".corpus." in self.setting

    @property
    def _are_pairs(self) -> bool:
        return ".minimal_pairs." in self.setting

    @property
    def _are_table(self) -> bool:
        is_named_so = self.setting.rpartition(".")[2] in (*TABLES, "captions")
        return is_named_so and not (self._are_text or self._are_pairs)

    @cached_property
    def paths(self) -> list[Path]:
        if self._are_text or self._are_pairs:
            return text_files(self.locations)
        if self._are_table:
            return table_files(Path(self.locations[0]))
        if self._are_clips:
            clips = clip_files(*self.locations)
            return [*clips, *(file for clip in clips for file in linked_files(clip, "buffers"))]
        if self._are_body_models:
            return [model.path for model in model_files(self.locations[0])]
        if self.setting == REPOSITORY:
            return Repository(self.locations[0]).files
        if self.setting == AMASS:
            return list(amass_files(self.locations[0], Repository(self.locations[1])).values())
        return FILES_OF.get(self.setting, lambda at: [Path(at)])(self.locations[0])

    @property
    def path(self) -> Path:
        """Returns the file or folder that a step is given, from which it finds the others."""
        if self.setting == DATASET or self._are_table:
            return Path(self.locations[0])
        return self.paths[1 if self.setting == "xlnet.model.path" else 0]

    @cached_property
    def splits(self) -> list[str | None]:
        """Returns the split that each file is named as, if any."""
        return splits_of_files(self.paths)

    @cached_property
    def megabytes(self) -> float:
        """Packed text counts as it unpacks, judged by its largest files."""
        sizes = {path: path.stat().st_size / 1e6 for path in self.paths}
        if not self._are_text:
            return sum(sizes.values())
        kinds, total = defaultdict(list), 0.0
        for path in sorted(sizes, key=sizes.__getitem__):
            kinds[path.suffix if path.suffix.lower() in PACKED else ""].append(path)
        for paths in kinds.values():
            total += max(map(unpacking_of, paths[-FILES_SAMPLED:])) * sum(
                map(sizes.__getitem__, paths)
            )
        return total

    @cached_property
    def _counted(self) -> list[Path]:
        """Returns the files whose content counts."""
        if self.setting not in (RECORDS, DATASET, EVALUATOR):
            return self.paths
        more = (MANIFEST, *WORD_VECTOR_FILES) if self.setting == EVALUATOR else (MANIFEST,)
        paths = [*self.paths, *(self.paths[0].with_name(name) for name in more)]
        return [path for path in paths if path.name[0] != "." and path.is_file()]

    def _note(self, suffix: str) -> Path:
        name = digest_of([os.getcwd(), self.setting, self.locations])[:16]  # noqa: PTH109
        return self.memory / f"{name}{suffix}"

    @cached_property
    def _read(self) -> tuple[list[str], str | None]:
        return _checksums(self._counted, self._note(".json"))

    @cached_property
    def checksums(self) -> dict[Path, str]:
        return dict(zip(self._counted, self._read[0], strict=True))

    @cached_property
    def contents(self) -> dict[Path, str]:
        """Returns the checksums, with the artifact's digest in place of a manifest's.

        A manifest also says where and by which code it was made, and no step reads that.
        """
        manifests = (path for path in self.checksums if path.name == MANIFEST)
        found = {
            path: Artifact.readable(path.parent) for path in manifests if self.setting in FILES_OF
        }
        return self.checksums | {path: each.digest for path, each in found.items() if each}

    @property
    def all_read(self) -> dict[Path, str]:
        """Returns the checksums, and those of the other files that a model of ours brings along.

        Its manifest stands for them in the key.
        """
        is_tokenizer = self.setting == "xlnet.tokenizer.path"
        is_model = self.setting in ("motion.vae.path", "motion.model.path", EVALUATOR)
        if not ((is_tokenizer or is_model) and (ours := Artifact.readable(self.paths[0].parent))):
            return self.checksums
        listed = {} if is_tokenizer else ours.manifest.checksums
        beside = {ours.folder / name: each for name, each in listed.items()}
        beside[ours.folder / MANIFEST] = checksum(ours.folder / MANIFEST)
        return {path: each for path, each in beside.items() if path.exists()} | self.checksums

    def key_of(self, contents: dict[Path, str]) -> str:
        """Returns a digest of the contents, and of as much of each name as a step reads."""
        if self._are_text or (self._are_table and self.path.is_dir()):
            named = zip(contents.items(), self.splits, strict=True)
            parts = [(f"{format_by_name(path)} {split}", each) for (path, each), split in named]
        elif self._are_clips:
            names = ("/".join(telling_parts(path, self.locations[0])) for path in contents)
            parts = sorted(zip(names, contents.values(), strict=True))
        elif self._are_body_models:
            parts = [(m.gender, contents[m.path]) for m in model_files(self.locations[0])]
        elif self.setting == DATASET:
            # A clip's id may name a folder within `texts` and `new_joint_vecs`.
            depth = len(self.path.parts) + 1
            names = ("/".join(path.parts[depth:]) or path.name for path in contents)
            parts = sorted(zip(names, contents.values(), strict=True))
        elif self.setting in (RECORDS, REPOSITORY, ENCODER):
            parts = sorted((path.name, each) for path, each in contents.items())
        else:
            parts = [(path.suffix.lower(), each) for path, each in contents.items()]
        return digest_of(parts)[:16]

    @cached_property
    def key(self) -> str:
        key, (_, state) = self.key_of(self.contents), self._read
        if state:
            write_note(self._note(".key"), [state, key])
        return key

    def has_key(self, key: str) -> bool:
        """Returns whether the files still have this key.

        Unchanged ones need no checksum in memory.
        """
        state = _state((name, _signature(name)) for name in map(str, self._counted))
        return read_note(self._note(".key")) == [state, key] or self.key == key


def require_unchanged(made: Provenance, locations: dict[str, list[str]], memory: Path) -> None:
    """Keeps a job that has waited from storing other files' result under the planned key."""
    for setting, named in locations.items():
        if not Files(setting, tuple(named), memory).has_key(made.files[setting]):
            raise UserError(
                f"The files of {setting} ({', '.join(named)}) have changed since this run began. "
                "Run the same command again, and it takes them as they are now."
            )
