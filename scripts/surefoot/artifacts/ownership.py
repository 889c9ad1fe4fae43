"""Tells what surefoot wrote from what a user put there, before anything is replaced."""

from pathlib import Path

from surefoot.artifacts.manifest import DONE, MANIFEST, Artifact
from surefoot.errors import UserError

PAGE_TITLE = b"<title>surefoot"
"""How the title of each of our pages starts, within the first kilobyte."""


def is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as page:
        return PAGE_TITLE in page.read(1024)


def check_page(path: Path) -> None:
    """Refuses to write a page over anything but an earlier page of ours."""
    if path.exists() and not is_our_page(path):
        raise UserError(
            f"{path} is not a page that surefoot wrote, and would be lost. Move it, or write the "
            "page elsewhere."
        )


def foreign_files(folder: Path) -> list[Path]:
    """Returns the files in a folder that no manifest of that folder lists."""
    found = Artifact.readable(folder)
    listed = {MANIFEST, *found.manifest.checksums} if found else set()
    listed |= {mark.name for mark in folder.glob(f"{DONE}*") if not mark.stat().st_size}
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path for path in files if str(path.relative_to(folder)) not in listed)
