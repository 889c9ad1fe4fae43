"""Shows stored artifacts at their public paths, and loses nothing that lay there before."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from surefoot.artifacts.files import atomic, checksum, link_or_copy
from surefoot.artifacts.manifest import DONE, MANIFEST, Artifact
from surefoot.artifacts.ownership import foreign_files, is_our_page
from surefoot.errors import UserError
from surefoot.store.store import UNKEYED, Store

LINKED_KINDS = ("records", "dataset")
"""The kinds that are hard-linked, being large and easy to make again. Models are copied, so that an
edit cannot reach them."""


def copy_artifact(artifact: Artifact, folder: Path, *, linked: bool = False) -> None:
    folder.mkdir()
    for name in (*artifact.manifest.checksums, MANIFEST):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_bulk = artifact.manifest.kind in LINKED_KINDS and "/" in name
        copy = link_or_copy if is_bulk or (linked and name != MANIFEST) else shutil.copyfile
        copy(artifact.folder / name, folder / name)


def backup_of(path: Path) -> Path:
    """Returns a free name beside `path`."""
    ends = itertools.chain([""], map(str, itertools.count(2)))
    names = (path.with_name(f"{path.name}.bak{end}") for end in ends)
    return next(name for name in names if not os.path.lexists(name))


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _wrote_file(store: Store, path: Path) -> bool:
    stored = store.root.glob(f"*/*/{path.name}") if path.is_file() else ()
    return is_our_page(path) or any(_same_file(path, each) for each in stored)


def shown_at(path: Path) -> Artifact | None:
    try:
        return Artifact.find(path)
    except UserError:  # With a manifest that is not ours, neither is the folder.
        return None


def is_shown(store: Store, source: Path, path: Path) -> bool:
    """Returns whether a public path is up to date.

    If the artifact has no part `source`, nothing of ours should lie at `path`.
    """
    if source.is_dir():
        has_all = path.is_dir() and set(os.listdir(source)) <= {DONE, *os.listdir(path)}  # noqa: PTH208
        return has_all and _same_file(source / MANIFEST, path / MANIFEST)
    if source.exists():
        return _same_file(source, path)
    return not (shown_at(path) or _wrote_file(store, path))


def _edited_files(store: Store, shown: Artifact) -> Iterator[Path]:
    made = shown.manifest.provenance
    for name, written in shown.manifest.checksums.items():
        path, stored = shown.folder / name, store.root / made.address / name if made else None
        is_link = stored and stored.exists() and path.exists() and path.samefile(stored)
        if not is_link and path.is_file() and checksum(path) != written:
            yield path


def _keep_in_store(store: Store, shown: Artifact) -> None:
    """Moves a public folder into the store. An earlier release kept no other copy."""
    made, kept = shown.manifest.provenance, f"{shown.manifest.kind}-{shown.digest[:16]}"
    if made and (store.root / made.address / MANIFEST).exists():
        return
    if not (target := store.root / UNKEYED / kept).exists():
        with atomic(target) as partial:
            shutil.copytree(shown.folder, partial, symlinks=True, copy_function=link_or_copy)


def _show_folder(store: Store, new: Artifact | None, path: Path) -> Iterator[str]:
    old = shown_at(path)
    if old and not (new and new.digest == old.digest):
        _keep_in_store(store, old)
    if not old and path.exists() and (path.is_file() or any(path.iterdir())):
        yield f"{path} was not as surefoot wrote it, and is now {path.rename(backup_of(path))}."
    with atomic(path) as partial:
        copy_artifact(new, partial) if new else partial.mkdir()
        edited = list(_edited_files(store, old)) if old else []
        for file in [*edited, *foreign_files(path)] if old else []:
            target = partial / file.relative_to(path)
            if file in edited or target.exists():
                target = backup_of(target)
                yield f"Your {file} is now {file.with_name(target.name)}."
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, target, follow_symlinks=False)
    if not (new or path.is_symlink() or any(path.iterdir())):
        path.rmdir()


def show(store: Store, source: Path, path: Path) -> list[str]:
    """Puts a result at its public path, with a notice for each user's file that was renamed."""
    if is_shown(store, source, path):
        return []
    if source.is_dir() or (not source.exists() and path.is_dir()):
        return list(_show_folder(store, Artifact.find(source), path))
    notices = []
    if path.exists() and not _wrote_file(store, path):
        notices.append(f"Your {path} is now {path.rename(backup_of(path))}.")
    if source.exists():
        with atomic(path) as partial:
            shutil.copyfile(source, partial)
    else:
        path.unlink()
    return notices
