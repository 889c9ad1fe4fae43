"""Finds what a study's config does not need, and deletes it."""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surefoot.artifacts import MANIFEST
from surefoot.artifacts.outline import OUTLINE, Outline
from surefoot.artifacts.ownership import foreign_files
from surefoot.artifacts.replacing import REPLACED
from surefoot.artifacts.resuming import (
    resume_folder_of,
    stable_checkpoints,
    stable_folder_name,
    usable_suffixes,
)
from surefoot.config.dotted import lookup
from surefoot.config.inputs.artifacts import FILES_OF
from surefoot.config.sections.base import LARGEST
from surefoot.disk import remove
from surefoot.graph.node import KEY_LENGTH
from surefoot.inventory.present import Present
from surefoot.store.public import public_paths, show, shown_at
from surefoot.store.store import FILES, UNKEYED, Store
from surefoot.upgrade.rekeying import is_of_earlier_release

ENTRY = re.compile(r"\.?([0-9a-f]{16}(?:-\d+-of-\d+)?)(?:\..*)?")
"""An artifact in the store, or a hidden file of its job's."""


@dataclass(frozen=True)
class Unneeded:
    title: str
    paths: list[Path]
    """The files and folders to delete. The first is the one that the listing shows."""
    is_run: bool = False
    """Whether it is a run's public folder, in which the user's own files stay."""

    @property
    def bytes(self) -> int:
        total = 0
        for path in self.paths:
            inner = (Path(at, name) for at, _, names in os.walk(path) for name in names)
            for file in inner if path.is_dir() else [path]:
                with suppress(FileNotFoundError):
                    total += file.lstat().st_size
        return total


def _shown(store: Store, folders: Iterable[Path]) -> Iterator[Path]:
    """Yields the results that public paths show. They stay, even if the config has moved on."""
    for path in (path for folder in folders for path in public_paths(folder)):
        if (artifact := shown_at(path)) and (made := artifact.manifest.provenance):
            yield store.root / made.address
        elif path.is_file():
            stored = store.root.glob(f"*/{'?' * KEY_LENGTH}/{path.name}")
            yield from (each.parent for each in stored if filecmp.cmp(each, path, shallow=False))


def _needed(present: Present, is_busy: bool) -> set[Path]:
    """Returns the needed folders, with `-*` for a step's shards, and the needed files."""
    store, directory = present.store, present.store.results.resolve() / present.origin["directory"]
    needed = set(_shown(store, {store.results, *present.outlines}))
    outlines = list(present.outlines.items())
    if is_of_earlier_release(present.origin):  # The next run takes over what that one has left.
        outlines += Present.of_last_run(store.results).outlines.items()
    for folder, outline in outlines:
        needed |= {folder / step.artifact for step in outline.steps.values()}
        needed |= {folder / outline.report} if outline.report else set()
        needed |= {directory / at for key in FILES_OF if (at := lookup(outline.settings, key))}
    if is_busy:
        needed |= {store.root / address for address in present.origin["jobs"]}
        needed |= {store.results / "runs" / run for run in present.origin["runs"]}
    resolved = {path.resolve() for path in needed}
    return resolved | {parent for path in resolved for parent in path.parents}


def _stored(
    present: Present, entries: dict[Path, list[Path]], needed: set[Path], resumable: set[Path]
) -> Iterator[Unneeded]:
    logs = present.store.results / "logs"
    links = list(filter(Path.is_symlink, logs.glob("*.log")))
    for out, paths in entries.items():
        key, found = out.name.partition("-")[0], shown_at(out)
        if {out.resolve(), out.resolve().with_name(f"{key}-*")} & needed or present.is_alive(out):
            continue
        if found and foreign_files(out):
            continue
        saved = list((resume := resume_folder_of(out)).glob("*"))
        if resumable.intersection(saved):
            paths = [*(p for p in paths if p != resume), *(s for s in saved if s not in resumable)]
        if paths:
            paths = sorted(paths, key=lambda path: path != out)
            paths += [link for link in links if link.readlink().stem == out.name]
            paths += [*logs.glob(f"jobs/{out.name}.*log"), *logs.glob(f"tensorboard/*/{key}")]
            made = found and found.manifest.provenance
            yield Unneeded(made.name if made else f"{out.parent.name}, unfinished", paths)


def _resumable(present: Present) -> set[Path]:
    """Returns the folders of checkpoints from which the present config can go on, or train on."""
    found = set()
    for folder, outline in present.outlines.items():
        stored, finished = outline.stored(folder), outline.finished(folder)
        for name, step in outline.steps.items():
            if not ((made := step.provenance) and (step.trains or made.stable_keys)):
                continue
            sources = outline.sources(name)
            # An input that is yet to be made may come out as any earlier one.
            are_known = finished.keys() >= set(sources)
            suffixes = usable_suffixes([stored[s] for s in sources]) if are_known else ["*"]
            resume = resume_folder_of(present.store.root / made.address)
            for suffix in suffixes:
                found |= set() if name in finished else {*resume.glob(f"*-{made.key}{suffix}")}
                for named in made.stable_keys.items():
                    saved = stable_checkpoints(resume, stable_folder_name(*named) + suffix, LARGEST)
                    kept = (path for path in saved if REPLACED not in path.parts[-4:-3])
                    found |= {path.parent for path in (*kept, *saved[-1:])}
    return found


def _unusable_checkpoints(present: Present, resumable: set[Path]) -> Iterator[Unneeded]:
    """Yields the checkpoints that rest on replaced inputs, or are of an abandoned forcing."""
    steps = (step for outline in present.outlines.values() for step in outline.steps.values())
    for address in sorted({step.provenance.address for step in steps if step.provenance}):
        for folder in sorted(resume_folder_of(present.store.root / address).glob("*")):
            if folder not in resumable and any(folder.glob("step-*")):
                yield Unneeded("checkpoints", [folder])


def _replaced(store: Store, needed: set[Path], resumable: set[Path]) -> Iterator[Unneeded]:
    for folder in sorted(store.root.glob(f"{REPLACED}/[!.]*")):
        is_needed = folder.resolve() in needed or resumable.intersection(folder.glob("*"))
        if not (is_needed or (shown_at(folder) and foreign_files(folder))):
            yield Unneeded("replaced", [folder])


def _left_by_the_release(store: Store, needed: set[Path]) -> Iterator[Unneeded]:
    results = store.results
    artifacts = [*results.glob(f"work/*/{MANIFEST}"), *store.root.glob(f"{UNKEYED}/*/{MANIFEST}")]
    folders = [path.parent for path in artifacts if shown_at(path.parent)]
    folders = [folder for folder in folders if not foreign_files(folder)]
    for branch in ("xlnet", "motion"):
        folders += [*results.glob(f"work/{branch}_shards"), *results.glob(f"{branch}/.*.resume")]
    folders += (each for each in store.root.glob("*") if re.search(r"-[0-9a-f]{12}$", each.name))
    for folder in folders:
        if folder.resolve() not in needed and any(folder.iterdir()):
            yield Unneeded("without a key", [folder])


def unneeded(present: Present) -> list[Unneeded]:
    """Lists what can be deleted.

    While any job or workflow is alive, all that its run may still read or write is needed.
    """
    store, entries = present.store, dict[Path, list[Path]]()
    for path in sorted(store.root.glob("*/*")):
        if (named := ENTRY.fullmatch(path.name)) and path.parent.name not in (FILES, "splits"):
            entries.setdefault(path.with_name(named[1]), []).append(path)
    is_busy = present.is_running or any(map(present.is_alive, entries))
    needed, resumable = _needed(present, is_busy), _resumable(present)
    can_judge = not (is_busy or is_of_earlier_release(present.origin))
    runs = (path.parent for path in sorted(store.results.glob(f"runs/*/{OUTLINE}")))
    return [
        *(
            Unneeded("a run", [folder], is_run=True)
            for folder in runs
            if folder not in present.outlines
            and folder.resolve() not in needed
            and Outline.of(folder)
        ),
        *_stored(present, entries, needed, resumable),
        *(_unusable_checkpoints(present, resumable) if can_judge else ()),
        *_replaced(store, needed, resumable),
        *_left_by_the_release(store, needed),
    ]


def delete_path(path: Path) -> None:
    """Deletes a file or a folder. A folder is renamed first, so that no run finds half of it."""
    if path.is_dir() and not path.is_symlink():
        remove(doomed := path.with_name(f".{path.name.lstrip('.')}.deleted"))
        path = path.rename(doomed)
    remove(path)


def delete(store: Store, item: Unneeded) -> None:
    if not item.is_run:
        for path in filter(os.path.lexists, item.paths):
            delete_path(path)
        return
    (folder,) = item.paths
    for path in list(public_paths(folder)):
        show(store, None, "", path)
    (folder / OUTLINE).unlink()
    for inner, _, _ in os.walk(folder, topdown=False):
        if not any(Path(inner).iterdir()):
            Path(inner).rmdir()
