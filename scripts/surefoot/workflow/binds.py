"""The folders to bind into a container, so that the users' paths work inside it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from surefoot.errors import UserError
from surefoot.images.apptainer import UNBOXED

IMAGES_OWN = {Path(name) for name in ("/", "/opt", "/usr", "/etc", "/bin", "/lib64")}
MOST_LINKS = 40  # Linux's own limit


class UnbindableError(UserError):
    def __init__(self, folder: Path) -> None:
        self.cause = (
            f"Apptainer cannot bind {folder}: its name has a comma or a colon, or the image has a "
            "folder of that name."
        )
        super().__init__(f"{self.cause} Move what it holds. Or: {UNBOXED}")


def _spellings(path: Path) -> Iterator[Path]:
    """Yields the path, and what it becomes as each link in it is followed."""
    for _ in range(MOST_LINKS):
        yield Path(os.path.normpath(path))
        link = next((part for part in (*reversed(path.parents), path) if part.is_symlink()), None)
        if link is None:
            return
        path = link.parent / link.readlink() / path.relative_to(link)


def folders_to_bind(folders: Iterable[Path], files: Iterable[Path]) -> list[Path]:
    """Returns the fewest folders to bind, outside the working directory, which Snakemake binds."""
    wanted = {folder.absolute() for folder in folders}
    for file in files:
        spellings = _spellings(file.absolute()) if file.is_symlink() else [file.absolute()]
        wanted.update(spelling.parent for spelling in spellings)
    # The folder before a `..` must be there too, or the path leads nowhere.
    left = {at.parent for folder in wanted for at in (folder, *folder.parents) if at.name == ".."}
    wanted |= {folder for folder in left if folder.name != ".."}
    needed = {spelling for folder in wanted for spelling in _spellings(folder)} | {Path.cwd()}
    outermost = sorted(folder for folder in needed if needed.isdisjoint(folder.parents))
    for folder in outermost:
        if folder in IMAGES_OWN or set(",:") & set(str(folder)):
            raise UnbindableError(folder)
    return [folder for folder in outermost if folder != Path.cwd()]
