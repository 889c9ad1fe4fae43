"""Decides whether a job replaces a stored result, and sets the old one aside."""

from pathlib import Path

from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.ownership import foreign_files
from surefoot.disk import free_name
from surefoot.errors import DamagedError

REPLACED = "replaced"


def is_current(out: Path) -> bool:
    """Returns whether a result is stored, and was made from the artifacts that are stored now."""
    stored, store = Artifact.readable(out), out.parent.parent
    return bool(stored and not stored.changed_inputs(lambda at: Artifact.readable(store / at)))


def set_aside(path: Path) -> Path:
    """Moves an entry of a rule's folder in the store to where only `clean` deletes it."""
    rule = path.parent
    (folder := rule.with_name(REPLACED)).mkdir(exist_ok=True)
    return path.rename(free_name(folder / f"{rule.name}-{path.name.lstrip('.')}", "-"))


def _holds_nothing_more(old: Path, new: Artifact) -> bool:
    if foreign_files(old):
        return False
    if not (earlier := Artifact.readable(old)):
        return True
    try:
        earlier.check_files()
    except DamagedError:
        return False
    return earlier.digest == new.digest


def make_way(old: Path, new: Artifact) -> None:
    """Sets a stored folder aside, unless replacing it by `new` would lose nothing."""
    if not _holds_nothing_more(old, new):
        set_aside(old)
