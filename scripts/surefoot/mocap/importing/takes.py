"""Pairs each source's files with its captions. A take is one file, or one of its animations."""

import codecs
import os
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from surefoot.captions.file_names import captions_of_names
from surefoot.captions.language import Language
from surefoot.captions.table import CaptionRow, read_captions
from surefoot.config.sections.dataset import Source
from surefoot.errors import UserError
from surefoot.files.paths import CAPTURE_READERS, clip_files, telling_parts
from surefoot.files.scenes import file_and_animation, is_scene
from surefoot.files.tables import Table
from surefoot.mocap.formats.bvh.parser import text_of
from surefoot.mocap.formats.gltf.reader import animation_names
from surefoot.mocap.formats.gltf.scene import plain_name

SUFFIX = re.compile(f"({'|'.join(map(re.escape, CAPTURE_READERS))})(?=$|[/\\\\])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Take:
    id: str
    source: int
    path: Path | None
    """The take's file, or None for an id of the table that names no file."""
    rows: list[CaptionRow]
    language: Language = field(default_factory=Language)
    """The language of its table."""
    is_described: bool = False
    """Whether its source has no table. Its one row then holds what its name says, if anything."""

    @property
    def file_name(self) -> str:
        """Returns the file's name as valid text, whatever its bytes."""
        return os.fsencode(file_and_animation(self.path)[0].name if self.path else "").decode(
            errors="backslashreplace"
        )


def _parts(name: str) -> list[str]:
    """Splits an id into folders and stem. Tables give ids bare, with a suffix, or with folders."""
    *folders, stem = re.split(r"[/\\]", unicodedata.normalize("NFC", SUFFIX.sub("", name)))
    named = (folder for folder in folders if folder.strip("."))
    return [sys.intern(" ".join(part.split())) for part in (*named, stem)]


class _File(NamedTuple):
    name: str
    """The file's stem. That of an `.npz` file comes after its folders within the source."""
    path: Path
    parts: list[str]
    """The file's stem, after those folders that an id may not contradict."""


def _file(path: Path, source: Source) -> _File:
    """Names a file. A name that is not UTF-8 is in the source's encoding, or else in Latin-1."""
    is_unicode = codecs.lookup(source.encoding).name.startswith("utf")
    encoding = "latin-1" if is_unicode else source.encoding
    named = (text_of(os.fsencode(part), encoding) for part in telling_parts(path, source.path))
    parts, depth = _parts("/".join(named)), len(path.relative_to(source.path).parts)
    return _File("_".join(parts[-max(1, depth) :]), path, parts)


def _animations_in(scene: Path) -> list[str]:
    try:
        return list(filter(None, animation_names(scene)))
    except (UserError, OSError):
        return []  # It is still a take, whose import gives the reason.


def _animation(scene: _File, name: str) -> _File:
    return _File(f"{scene.name}/{name}", scene.path / name, [*scene.parts, _parts(name)[-1]])


def _with_animations(files: list[_File], ids: Iterable[str]) -> Iterator[_File]:
    """A scene stands for each of its animations if an id names one, as `FILE/NAME`."""
    named, stems = defaultdict(set), {file.parts[-1].casefold() for file in files}
    for *folders, last in map(_parts, ids):
        if folders and folders[-1] != last:
            named[folders[-1].casefold()].add(last)
    for file in files:
        if not (is_scene(file.path) and (wanted := named[file.parts[-1].casefold()])):
            yield file
            continue
        names = _animations_in(file.path)
        known = stems | {_parts(name)[-1].casefold() for name in names}
        names += sorted({plain_name(name) for name in wanted if name.casefold() not in known})
        yield from (_animation(file, name) for name in names if name)


def _name_meant(written: str, alike: list[_File], source: Source) -> str:
    """Returns the file that an id names.

    `alike` are the files with this id's stem, in any letter case.
    """
    wanted = _parts(written)

    def agreement(file: _File) -> int:
        pairs = zip(reversed(file.parts), reversed(wanted), strict=False)
        return sum(takewhile(bool, (own.casefold() == other.casefold() for own, other in pairs)))

    if len({file.parts[-1] for file in alike}) > 1:
        alike = [file for file in alike if file.parts[-1] == wanted[-1]]
    fitting = [f for f in alike if agreement(f) >= min(2, len(wanted), len(f.parts))]
    if not fitting:
        return "_".join(wanted) if alike else wanted[-1]
    most = max(map(agreement, fitting))
    first, *others = (file for file in fitting if agreement(file) == most)
    if other := next((file for file in others if file.name != first.name), None):
        raise UserError(
            f"The id {written} of {source.captions} fits both {first.path} and {other.path}. "
            f"Write it with its folders, as {first.path.relative_to(source.path)}."
        )
    return first.name


def _described_takes(source: Source, number: int) -> list[Take]:
    """A scene with several animations stands for each of them."""
    files = []
    for file in (_file(path, source) for path in clip_files(source.path, source.body_models)):
        names = _animations_in(file.path) if is_scene(file.path) else []
        files += [_animation(file, name) for name in names] if names[1:] else [file]
    said = captions_of_names([file.parts[-1] for file in files])
    return [
        Take(source.prefix + file.name, number, file.path, [CaptionRow(words)], is_described=True)
        for file, words in zip(files, said, strict=True)
    ]


def _takes_of(source: Source, number: int, stated: str) -> tuple[list[Take], Table | None]:
    if not source.captions:
        return _described_takes(source, number), None
    captions, table = read_captions(source)
    whole = [_file(path, source) for path in clip_files(source.path, source.body_models)]
    files = list(_with_animations(whole, captions))
    by_stem = defaultdict(list)
    for file in files:
        by_stem[file.parts[-1].casefold()].append(file)
    names = {file.name for file in files}
    rows_of: dict[str, list[CaptionRow]] = defaultdict(list)
    for written, rows in captions.items():
        alike = by_stem[_parts(written)[-1].casefold()]
        rows_of[written if written in names else _name_meant(written, alike, source)] += rows
    if not names & rows_of.keys():
        raise UserError(
            f"No id of {source.captions} ({', '.join(list(captions)[:3]) or 'it has no rows'}) "
            f"names a file of {source.path} ({', '.join(sorted(names)[:3])}). "
            "An id is a file's name without its suffix, or FILE/NAME for one of its animations; "
            "check that leading zeros have survived."
        )
    found = [(file.name, file.path) for file in files]
    fileless = [(name, None) for name in rows_of.keys() - names]
    language = Language.of((row.caption for rows in captions.values() for row in rows), stated)
    takes = [
        Take(source.prefix + name, number, path, rows_of.get(name, []), language)
        for name, path in [*found, *fileless]
    ]
    return takes, table


def find_takes(sources: Sequence[Source], language: str = "auto") -> tuple[list[Take], list[Table]]:
    """Returns the takes, sorted so that the order of files and rows is moot, and their tables."""
    found = [_takes_of(source, number, language) for number, source in enumerate(sources)]
    takes = [take for own, _ in found for take in own]
    seen: dict[str, Take] = {}
    for take in takes:
        if take.path and (first := seen.setdefault(take.id, take)) is not take:
            raise UserError(
                f"{first.path} and {take.path} would both be clip {take.id}. "
                "Rename one, or give one of their sources a `prefix`."
            )
    return sorted(takes, key=lambda take: (take.id, take.source)), [t for _, t in found if t]
