"""Shows stored artifacts at their public paths, and loses nothing that lay there before."""

import filecmp
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.ownership import foreign_files, is_our_page
from surefoot.config.sections.study import BRANCHES, TEXT_BRANCHES
from surefoot.disk import atomic, backup_of, link_or_copy, recover
from surefoot.errors import DamagedError, UserError
from surefoot.store.soundness import LINKED, has_checksum, signature
from surefoot.store.store import UNKEYED, Store

WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
FINETUNE_FOLDERS = [(branch, "finetune") for branch in TEXT_BRANCHES]
_confirmed_links = set[object]()


def public_paths(run: Path) -> Iterator[Path]:
    """Yields what lies at the public paths under a run's folder."""
    patterns = "report.html", "comparison.*", *(f"{name}/[!.]*" for name in BRANCHES)
    for path in (waiting := [path for pattern in patterns for path in run.glob(pattern)]):
        is_of_a_task = path.parent.name == "finetune" and (path / "metrics.json").exists()
        if path.is_dir() and (path.parts[-2:] in FINETUNE_FOLDERS or is_of_a_task):
            waiting += path.iterdir()
        else:
            yield path


def shown_at(path: Path) -> Artifact | None:
    try:
        return Artifact.find(path)
    except UserError:  # With a manifest that is not ours, neither is the folder.
        return None


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _wrote_file(store: Store, path: Path) -> bool:
    stored = store.root.glob(f"*/*/{path.name}") if path.is_file() else ()
    return is_our_page(path) or any(_same_file(path, each) for each in stored)


def _shares_clips(source: Path, shown: Artifact) -> bool:
    """Releases up to 7a8df68 hard-linked a dataset's clips and captions."""
    name = next((name for name in shown.manifest.checksums if name.startswith("texts/")), None)
    return bool(name and (source / name).exists() and (source / name).samefile(shown.folder / name))


def _is_file(artifact: Artifact, part: str) -> bool:
    return part == MANIFEST or part in artifact.manifest.checksums


def _has_part(artifact: Artifact | None, part: str) -> bool:
    if not artifact:
        return False
    return not part or _is_file(artifact, part) or _is_file(artifact, f"{part}/{MANIFEST}")


def is_shown(store: Store, artifact: Artifact | None, part: str, path: Path) -> bool:
    """Returns whether a public path is up to date, and sound.

    If the artifact has no such part, nothing of ours should lie at `path`.
    """
    if not (artifact and _has_part(artifact, part)):
        return not (shown_at(path) or _wrote_file(store, path))
    if part == MANIFEST:
        return _same_file(artifact.folder / MANIFEST, path)
    if part in artifact.manifest.checksums:
        return has_checksum(path, artifact.manifest.checksums[part])
    source = artifact.folder / part
    if not (_same_file(source / MANIFEST, path / MANIFEST) and (shown := shown_at(path))):
        return False
    return not (store.soundness.damaged_files(shown) or _shares_clips(source, shown))


def _is_confirmed(path: Path, written: str) -> bool:
    """Reads a file only once, though each of a study's variants gets a link to it."""
    if path.suffix != LINKED:
        return has_checksum(path, written)
    if (seen := (signature(path), written)) not in _confirmed_links and has_checksum(path, written):
        _confirmed_links.add(seen)
    return seen in _confirmed_links


def _copy_confirmed(store: Store, whole: Artifact, name: Path, target: Path) -> None:
    """Copies a file of a stored artifact, and confirms the copy's checksum.

    No edit of a copy reaches the store. What is linked instead becomes read-only.
    """
    source, written = whole.folder / name, whole.manifest.checksums.get(str(name))
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_file():
        (link_or_copy if source.suffix == LINKED else shutil.copyfile)(source, target)
    if written and not (target.exists() and _is_confirmed(target, written)):
        store.soundness.remember(whole, is_sound=False)  # Such damage changes no date.
        raise DamagedError(
            f"{source} is damaged, and was not published. Run the same command again: it mends the "
            "file, or says how to."
        )
    if source.suffix == LINKED and (mode := target.stat().st_mode) & WRITABLE:
        target.chmod(mode & ~WRITABLE)


def _keep_in_store(store: Store, shown: Artifact) -> None:
    """Moves a public folder into the store. An earlier release kept no other copy."""
    made, kept = shown.manifest.provenance, f"{shown.manifest.kind}-{shown.digest[:16]}"
    if made and (store.root / made.address / MANIFEST).exists():
        return
    if not (target := store.root / UNKEYED / kept).exists():
        with atomic(target) as partial:
            shutil.copytree(shown.folder, partial, symlinks=True, copy_function=link_or_copy)


def _show_folder(store: Store, whole: Artifact | None, part: str, path: Path) -> Iterator[str]:
    old, new = shown_at(path), Artifact.open(whole.folder / part) if whole else None
    if old and not (new and new.digest == old.digest):
        _keep_in_store(store, old)
    with atomic(path) as partial:
        partial.mkdir()
        if whole and new:
            for name in (*new.manifest.checksums, MANIFEST):
                _copy_confirmed(store, whole, Path(part, name), partial / name)
        if not old and path.exists() and (path.is_file() or any(path.iterdir())):
            yield f"{path} was not as surefoot wrote it, and is now {path.rename(backup_of(path))}."
        if old:
            edited = {path / name for name in store.soundness.damaged_files(old)}
            for file in [*sorted(filter(Path.is_file, edited)), *foreign_files(path)]:
                target = partial / file.relative_to(path)
                if file in edited or target.exists():
                    target = backup_of(target)
                    yield f"Your {file} is now {file.with_name(target.name)}."
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, target, follow_symlinks=False)
    if new:
        store.soundness.remember(Artifact(path, new.manifest))
    elif not (path.is_symlink() or any(path.iterdir())):
        path.rmdir()


def _show_file(store: Store, whole: Artifact | None, part: str, path: Path) -> Iterator[str]:
    def keep_users_file() -> Iterator[str]:
        if path.exists() and not _wrote_file(store, path):
            yield f"Your {path} is now {path.rename(backup_of(path))}."

    if whole:
        with atomic(path) as partial:
            _copy_confirmed(store, whole, Path(part), partial)
            yield from keep_users_file()
    else:
        yield from keep_users_file()
        path.unlink(missing_ok=True)


def show(store: Store, artifact: Artifact | None, part: str, path: Path) -> list[str]:
    """Puts a part of an artifact at its public path; "" is all of it.

    If there is no such part, what is ours leaves the path. Returns a notice for each user's file
    that was renamed.
    """
    backup = recover(path)
    notices = [f"What lay in {path} when a run was killed is now in {backup}."] if backup else []
    if is_shown(store, artifact, part, path):
        return notices
    whole = artifact if _has_part(artifact, part) else None
    is_file = _is_file(whole, part) if whole else not path.is_dir()
    return [*notices, *(_show_file if is_file else _show_folder)(store, whole, part, path)]
