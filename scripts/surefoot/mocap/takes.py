"""Pairs each source's files with its captions. A take is one file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surefoot.config.motion import Source
from surefoot.config.paths import clip_files
from surefoot.errors import UserError
from surefoot.mocap.captions import Annotation, read_captions


@dataclass(frozen=True)
class Take:
    id: str
    source: int
    path: Path | None
    """None for an id of the table that names no file."""
    annotations: list[Annotation]


def _stem(name: str) -> str:
    """Tables give ids bare, with a suffix, or with their folder."""
    bare = re.sub(r"\.(bvh|npy)$", "", re.split(r"[/\\]", name)[-1], flags=re.IGNORECASE)
    return " ".join(unicodedata.normalize("NFC", bare).split())


def _takes_of(source: Source, number: int) -> list[Take]:
    files = [(_stem(path.name), path) for path in clip_files(source.path)]
    stems = {stem for stem, _ in files}
    in_any_case = defaultdict(list)
    for stem in stems:
        in_any_case[stem.casefold()].append(stem)
    annotations: dict[str, list[Annotation]] = defaultdict(list)
    for written, rows in read_captions(Path(source.captions), source.encoding).items():
        alike = in_any_case[_stem(written).casefold()]
        annotations[alike[0] if len(alike) == 1 else _stem(written)] += rows
    if not stems & annotations.keys():
        raise UserError(
            f"No id of {source.captions} ({', '.join(list(annotations)[:3]) or 'it has no rows'}) "
            f"names a file of {source.path} ({', '.join(sorted(stems)[:3])}). "
            "An id is a file's name without its suffix; check that leading zeros have survived."
        )
    fileless = [(stem, None) for stem in annotations.keys() - stems]
    return [
        Take(source.prefix + stem, number, path, annotations.get(stem, []))
        for stem, path in [*files, *fileless]
    ]


def find_takes(sources: Sequence[Source]) -> list[Take]:
    """Sorted by id, so that the order of files and rows changes nothing."""
    takes = [take for number, source in enumerate(sources) for take in _takes_of(source, number)]
    seen: dict[str, Take] = {}
    for take in takes:
        if take.path and (first := seen.setdefault(take.id, take)) is not take:
            raise UserError(
                f"{first.path} and {take.path} would both be clip {take.id}. "
                "Rename one, or give one of their sources a `prefix`."
            )
    return sorted(takes, key=lambda take: (take.id, take.source))
