"""A pack's files: a zip that is the same for the same content, or the folder it unpacks into."""

import hashlib
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from surefoot.disk import atomic, files_under
from surefoot.disk.self_checksums import BLANK, BLOCK_BYTES, FIELD, fill_in, tail_of
from surefoot.errors import DamagedError, UserError
from surefoot.graph.users_files import READERS
from surefoot.store.starting_models import RECORD as STARTING_MODELS

SUMS, CONFIG, RESULTS, DATA, CODE, IMAGES = (
    "SHA256SUMS config.yaml results data code images".split()
)
HUB_RECORDS = "hub", STARTING_MODELS
"""The store's records that pin the hub's models."""
MARK = "surefoot pack,"
ALREADY_DENSE = ".safetensors", ".sif", ".npz", ".tar", ".bin", ".f32", ".f16", ".npy"
ZIP_FAULTS = BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError
"""What `zipfile` raises for damage, depending on the byte that was hit."""


def is_plain_name(name: str) -> bool:
    """Returns whether a name stays within its folder, and fits on a line of `SHA256SUMS`."""
    is_inside = {"", ".", ".."}.isdisjoint(name.split("/"))
    return is_inside and not re.search(r"[\\\x00-\x1f\ud800-\udfff]", name)


def is_our_pack(path: Path) -> bool:
    return path.is_file() and MARK.encode() in tail_of(path)[1]


class PackWriter:
    def __init__(self, archive: ZipFile) -> None:
        self.archive, self.checksums = archive, dict[str, str]()

    def add(self, name: str, source: Path) -> None:
        if not is_plain_name(name):
            raise UserError(
                f"{source} has a name that a zip cannot hold: it is not UTF-8, or has a backslash "
                "or a control character. Rename it, or pack without --with-data."
            )
        entry, digest = ZipInfo(name), hashlib.sha256()
        entry.compress_type = ZIP_STORED if name.endswith(ALREADY_DENSE) else ZIP_DEFLATED
        entry.external_attr, entry.file_size = 0o100644 << 16, source.stat().st_size
        with source.open("rb") as file, self.archive.open(entry, "w") as member:
            while block := file.read(BLOCK_BYTES):
                digest.update(block)
                member.write(block)
        self.checksums[name] = digest.hexdigest()


@contextmanager
def writing_pack(path: Path) -> Iterator[PackWriter]:
    """The zip ends with the checksums of its members, and then with its own."""
    with atomic(path) as partial:
        with ZipFile(partial, "w") as archive:
            yield (writer := PackWriter(archive))
            # A crate's readers look for an entry of each folder that it describes.
            for folder in sorted({Path(name).parent for name in writer.checksums} - {Path()}):
                archive.mkdir(str(folder), 0o755)
            lines = (f"{each}  {name}\n" for name, each in sorted(writer.checksums.items()))
            (entry := ZipInfo(SUMS)).external_attr = 0o100644 << 16
            archive.writestr(entry, "".join(lines), ZIP_DEFLATED)
            archive.comment = f"{MARK} {FIELD} {BLANK}".encode()
        fill_in(partial)


class Pack:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = None if path.is_dir() else ZipFile(path)
        except ZIP_FAULTS as error:
            raise DamagedError(
                f"{path} is no zip, or is damaged ({error}). Name a pack, or fetch it again."
            ) from error
        if SUMS not in self.names:
            raise DamagedError(f"{path} has no {SUMS}, so it is damaged, or no pack of surefoot's.")
        if odd := [name for name in self.names if not is_plain_name(name)]:
            raise DamagedError(f"{path} holds {odd[0]!r}, a name that surefoot never writes.")

    @cached_property
    def names(self) -> list[str]:
        if self._archive:
            return [name for name in self._archive.namelist() if not name.endswith("/")]
        return sorted(str(path.relative_to(self.path)) for path in files_under(self.path))

    def _open(self, name: str) -> IO[bytes]:
        return self._archive.open(name) if self._archive else (self.path / name).open("rb")

    @cached_property
    def listed(self) -> dict[str, str]:
        """Returns the checksum that each file is said to have."""
        try:
            with self._open(SUMS) as file:
                lines = (line.split("  ", 1) for line in file.read().decode().split("\n")[:-1])
                return {name: checksum for checksum, name in lines}
        except ZIP_FAULTS as error:
            raise DamagedError(f"{self.path / SUMS} is damaged. Fetch the pack again.") from error

    def _checksum(self, name: str) -> str:
        digest = hashlib.sha256()
        try:
            with self._open(name) as file:
                while block := file.read(BLOCK_BYTES):
                    digest.update(block)
        except ZIP_FAULTS as error:
            return f"unreadable: {error}"
        return digest.hexdigest()

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Returns the checksum that each file has."""
        names = [name for name in self.names if name != SUMS]
        with ThreadPoolExecutor(READERS) as pool:
            return dict(zip(names, pool.map(self._checksum, names), strict=True))

    def extract(self, names: Iterable[str], folder: Path) -> None:
        """Writes plain files alone, even for a member that is a link."""
        for name in names:
            with (
                atomic(folder / name) as partial,
                self._open(name) as source,
                partial.open("wb") as target,
            ):
                shutil.copyfileobj(source, target, BLOCK_BYTES)
