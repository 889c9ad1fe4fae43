"""Gives the users' files their places in a pack, which say nothing of the author's machine."""

import getpass
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from surefoot.config.dotted import location_settings, with_values
from surefoot.config.sections.study import BRANCHES
from surefoot.files.splits import split_in
from surefoot.sharing.archive import DATA

STUDY_SETTINGS = "seed", "seeds", "variants", "containers", *BRANCHES
"""The config's top level, without what belongs to a machine."""


@cache
def path_settings() -> frozenset[str]:
    return frozenset(each for each in location_settings() if not each.endswith(("hub", "revision")))


def portable(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name in STUDY_SETTINGS}


def locations_in(config: Mapping[str, Any]) -> list[str]:
    found = list[str]()

    def note(setting: str, value: object) -> None:
        if setting in path_settings():
            found.append(str(value))

    with_values(config, note)
    return found


def last_name(path: str | Path) -> str:
    """Returns a path's last name, unless that is the user's own, as a home folder's is."""
    name = Path(path).name
    return "files" if name in ("", "..", getpass.getuser(), Path.home().name) else name


def _outermost(paths: Iterable[Path]) -> list[Path]:
    found = set(paths)
    return sorted(path for path in found if found.isdisjoint(path.parents))


class Relocation:
    """Moves each file or folder that the config names to `data/NUMBER/NAME`.

    All else that a step reads from a path stays: the names within a folder, and those of splits.
    """

    def __init__(
        self, directory: Path, config: Mapping[str, Any], groups: Sequence[Sequence[str]]
    ) -> None:
        """`groups` has the files of each setting. Relative paths start at `directory`."""
        self.directory, self.config = directory, portable(config)
        # Some readers follow a link that the config names, and report where it leads.
        self.links: dict[Path, Path] = {}
        named = list(map(self.absolute, locations_in(self.config)))
        self.links = {path.resolve(): path for path in named if path.resolve() != path}
        named = list(map(self.absolute, named))
        files = [list(map(self.absolute, group)) for group in groups if group]
        known = {file for group in files for file in group}
        roots = _outermost(
            path if path in known or path.exists() else self._before_pattern(path) for path in named
        )
        for file in sorted(known):
            if set(roots).isdisjoint((file, *file.parents)):  # Such as a glTF file's buffer.
                shared = (Path(os.path.commonpath([root, file])) for root in roots)
                roots = _outermost([*roots, max(shared, key=lambda path: len(path.parts))])
        shared_folders = [Path(os.path.commonpath(group)) for group in files]
        self.places: dict[Path, Path] = {}
        for number, root in enumerate(roots, 1):
            above = (
                each
                for each, group in zip(shared_folders, files, strict=True)
                if each in root.parents and any(file.is_relative_to(root) for file in group)
            )
            start = min(above, default=root.parent)
            splits = filter(split_in, root.parent.relative_to(start).parts)
            self.places[root] = Path(DATA, str(number), *splits, last_name(root))

    @staticmethod
    def _before_pattern(path: Path) -> Path:
        plain, *pattern = re.split(r"[*?[]", str(path), maxsplit=1)
        return Path(f"{plain}_").parent if pattern else path

    def absolute(self, path: str | Path) -> Path:
        whole = Path(os.path.normpath(self.directory / os.path.expanduser(path)))  # noqa: PTH111
        real = next((each for each in (whole, *whole.parents) if each in self.links), None)
        return self.links[real] / whole.relative_to(real) if real else whole

    def of(self, path: str | Path) -> str:
        path = self.absolute(path)
        root = next(each for each in (path, *path.parents) if each in self.places)
        return str(self.places[root] / path.relative_to(root))

    @property
    def moved_config(self) -> dict[str, Any]:
        def moved(setting: str, value: object) -> object:
            return self.of(str(value)) if setting in path_settings() else value

        return dict(with_values(self.config, moved))
