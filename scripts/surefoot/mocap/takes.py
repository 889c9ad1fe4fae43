"""Pairs each source's files with its captions. A take is one file."""

import codecs
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surefoot.artifacts.tables import Table
from surefoot.config.dataset import Source
from surefoot.config.paths import clip_files
from surefoot.errors import UserError
from surefoot.mocap.bvh import text_of
from surefoot.mocap.caption_table import CaptionRow, read_captions
from surefoot.mocap.english import mostly_english


@dataclass(frozen=True)
class Take:
    id: str
    source: int
    path: Path | None
    """None for an id of the table that names no file."""
    rows: list[CaptionRow]
    among_english: bool = True
    """Whether most captions of its table are English."""

    @property
    def file_name(self) -> str:
        """As text that any file can hold, whatever the bytes of the name."""
        return os.fsencode(self.path.name if self.path else "").decode(errors="backslashreplace")


def _stem(name: str) -> str:
    """Tables give ids bare, with a suffix, or with their folder."""
    bare = re.sub(r"\.(bvh|npy)$", "", re.split(r"[/\\]", name)[-1], flags=re.IGNORECASE)
    return " ".join(unicodedata.normalize("NFC", bare).split())


def _name_of(path: Path, encoding: str) -> str:
    """A name that is not UTF-8 is in the source's encoding, or else in Latin-1."""
    is_unicode = codecs.lookup(encoding).name.startswith("utf")
    return text_of(os.fsencode(path.name), "latin-1" if is_unicode else encoding)


def _takes_of(source: Source, number: int) -> tuple[list[Take], Table]:
    files = [(_stem(_name_of(path, source.encoding)), path) for path in clip_files(source.path)]
    stems = {stem for stem, _ in files}
    in_any_case = defaultdict(list)
    for stem in stems:
        in_any_case[stem.casefold()].append(stem)
    captions, table = read_captions(source)
    rows_of: dict[str, list[CaptionRow]] = defaultdict(list)
    for written, rows in captions.items():
        alike = in_any_case[_stem(written).casefold()]
        rows_of[alike[0] if len(alike) == 1 else _stem(written)] += rows
    if not stems & rows_of.keys():
        raise UserError(
            f"No id of {source.captions} ({', '.join(list(rows_of)[:3]) or 'it has no rows'}) "
            f"names a file of {source.path} ({', '.join(sorted(stems)[:3])}). "
            "An id is a file's name without its suffix; check that leading zeros have survived."
        )
    fileless = [(stem, None) for stem in rows_of.keys() - stems]
    english = mostly_english(row.caption for rows in captions.values() for row in rows)
    takes = [
        Take(source.prefix + stem, number, path, rows_of.get(stem, []), english)
        for stem, path in [*files, *fileless]
    ]
    return takes, table


def find_takes(sources: Sequence[Source]) -> tuple[list[Take], list[Table]]:
    """Returns the takes, sorted so that the order of files and rows is moot, and their tables."""
    found = [_takes_of(source, number) for number, source in enumerate(sources)]
    takes = [take for own, _ in found for take in own]
    seen: dict[str, Take] = {}
    for take in takes:
        if take.path and (first := seen.setdefault(take.id, take)) is not take:
            raise UserError(
                f"{first.path} and {take.path} would both be clip {take.id}. "
                "Rename one, or give one of their sources a `prefix`."
            )
    return sorted(takes, key=lambda take: (take.id, take.source)), [table for _, table in found]
