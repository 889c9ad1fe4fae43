"""Finds what was damaged or edited in a study's results, in one of its folders, or in a pack."""

import os
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.outline import OUTLINE, Outline, Step, matching
from surefoot.artifacts.replacing import REPLACED
from surefoot.disk import checksum
from surefoot.disk.self_checksums import has_self_checksum, is_intact
from surefoot.errors import UserError
from surefoot.graph.graph import REPORT, TABLE_FILES
from surefoot.graph.users_files import READERS
from surefoot.sharing import shown_scores
from surefoot.sharing.archive import RESULTS, SUMS, Pack
from surefoot.steps.report import MOTION_CARD
from surefoot.store.store import CODE_ARCHIVES, FILES, STORE, STUDY, Store
from surefoot.wording.credits import CARD

CHANGED = "has changed since it was written"
DESCRIBING = (MANIFEST, OUTLINE, REPORT, *TABLE_FILES)
"""With the tables and the store's records, these are the files of a pack that are parsed."""


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def run_folders(results: Path) -> list[Path]:
    """Lists the folders in which a run has left its outline."""
    return [path.parent for path in (*results.glob(OUTLINE), *results.glob(f"runs/*/{OUTLINE}"))]


def results_around(folder: Path) -> Path | None:
    """Returns the results folder that this one is, or lies in."""
    around = (
        folder,
        *(folder.joinpath(*[".."] * n) for n in range(1, len(folder.resolve().parts))),
    )
    return next(
        (_plain(each) for each in around if (each / STORE).is_dir() and run_folders(each)), None
    )


@dataclass
class Audit:
    in_pack: Mapping[Path, str] | None = None
    """Each file's checksum, if these are a pack's. Only those to be parsed are then on disk."""
    faults: dict[Path, str] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)
    """The steps that are yet to run, which is no fault."""
    confirmed: int = 0
    _expected: list[tuple[Path, str]] = field(default_factory=list)
    _artifacts: dict[Path, Artifact | None] = field(default_factory=dict)

    def confirm(self, path: Path, *, is_required: bool = False) -> bool:
        if not path.is_file():
            self.faults[path] = "is missing"
        elif (is_required or has_self_checksum(path)) and not is_intact(path):
            self.faults[path] = CHANGED
        self.confirmed += 1
        return path not in self.faults

    def _open(self, folder: Path) -> Artifact | None:
        """Returns None for a manifest that is absent, or at fault."""
        if (folder := _plain(folder)) not in self._artifacts:
            path, found = folder / MANIFEST, None
            if path.is_file() and self.confirm(path):
                if not (found := Artifact.readable(folder)):
                    self.faults[path] = "is damaged, or not surefoot's"
                elif found.manifest.code and not has_self_checksum(path):
                    self.faults[path], found = CHANGED, None
            self._artifacts[folder] = found
        return self._artifacts[folder]

    def add_artifacts(self, folder: Path) -> None:
        """Adds the files of every manifest under a folder."""
        for parent, folders, names in folder.walk():
            found = self._open(parent) if MANIFEST in names else None
            listed = found.manifest.checksums if found else {}
            for name in found.manifest.files if found else ():
                # A pack takes the author's paths out of an export's own manifest too.
                if self.in_pack is None or not name.endswith(f"/{MANIFEST}"):
                    self._expected.append((_plain(parent) / name, listed.get(name, "unlisted")))
            plain = {name.partition("/")[0] for name in listed}
            plain -= {name.partition("/")[0] for name in listed if name.endswith(MANIFEST)}
            folders[:] = (n for n in folders if n[0] != "." and n not in (REPLACED, *plain))

    def add_store(self, store: Store) -> None:
        for pattern in ("*.json", f"{FILES}/*.json", "splits/*.json", f"{CODE_ARCHIVES}/*.zip"):
            for path in store.root.glob(pattern):
                self.confirm(path)
        for path in store.root.glob("*/.*.resume/*/step-*.pt"):
            self._expected.append((path, path.stem.rpartition("-")[2]))

    def _add_public(self, stored: Artifact, part: str, path: Path) -> None:
        made = stored.manifest
        if self.in_pack is not None and path not in self.in_pack:
            return
        if part in made.checksums:
            self._expected.append((path, made.checksums[part]))
        elif part == MANIFEST or not part:
            self._expected.append(
                (path if part else path / MANIFEST, checksum(stored.folder / MANIFEST))
            )
        elif nested := made.checksums.get(f"{part}/{MANIFEST}"):
            self._expected.append((path / MANIFEST, nested))

    def _check_link(self, name: str, step: Step, made: Artifact, files: set[str] | None) -> None:
        """`files` are the digests of the users' files that the study has a record of."""
        planned, own, path = step.provenance, made.manifest.provenance, made.folder / MANIFEST
        if planned and own and (planned.address, planned.files) != (own.address, own.files):
            self.faults[path] = f"is not the result that the outline names for {name}"
        elif (
            own
            and files is not None
            and (lost := [s for s, k in own.files.items() if k not in files])
        ):
            self.faults[path] = f"was made from other files of {lost[0]} than the study records"

    def add_run(self, folder: Path, store: Store, within: Path) -> dict[str, Artifact]:
        """Follows each result back to the users' files, and returns the sound ones by their steps.

        Of the public paths, only those `within` that folder are added.
        """
        if not self.confirm(folder / OUTLINE):
            return {}
        outline, record = Outline.of(folder), store.root / f"{STUDY}.json"
        files = None
        if has_self_checksum(folder / OUTLINE) and self.confirm(record, is_required=True):
            files = {each["key"] for each in (store.read(STUDY) or {})["files"]}
        places = {name: matching(folder, step.artifact) for name, step in outline.steps.items()}
        found = {name: next(filter(None, map(self._open, at)), None) for name, at in places.items()}
        made = {name: each for name, each in found.items() if each}
        for name, artifact in made.items():
            self._check_link(name, outline.steps[name], artifact, files)
            for source in (each for each in outline.sources(name) if each not in made):
                path = _plain(places[source][0] / MANIFEST)
                self.faults.setdefault(path, f"is missing, and {name} was made from it")
            for source in outline.changed_inputs(name, made):
                cause = f"is not the result of {source} that {name} was made from"
                self.faults.setdefault(made[source].folder / MANIFEST, cause)
            for shown, part in outline.steps[name].public.items():
                if (folder / shown).is_relative_to(within):
                    self._add_public(artifact, part, folder / shown)
        self.unfinished.update(outline.pending(made))
        if report := self._open(folder / outline.report) if outline.report else None:
            if (folder / MOTION_CARD).is_relative_to(within):
                self._add_public(report, CARD, folder / MOTION_CARD)
            if folder.is_relative_to(within):
                self.confirm(folder / REPORT, is_required=bool(report.manifest.code))
        return made

    def _checksum(self, path: Path) -> str | None:
        if self.in_pack is not None:
            return self.in_pack.get(path)
        return checksum(path) if path.is_file() else None

    def read_files(self) -> None:
        """Reads each added file once, however many manifests list it or links lead to it."""
        same: dict[object, Path] = {}

        def first_link(path: Path) -> Path:
            found = path.stat() if path.is_file() else None
            return same.setdefault((found.st_dev, found.st_ino) if found else path, path)

        firsts = {path: first_link(path) for path, _ in self._expected}
        with ThreadPoolExecutor(READERS) as pool:
            read = dict(zip(same.values(), pool.map(self._checksum, same.values()), strict=True))
        for path, expected in self._expected:
            if not (read[firsts[path]] or "").startswith(expected or "unlisted"):
                self.faults.setdefault(path, CHANGED if read[firsts[path]] else "is missing")
        self.confirmed += len(firsts)

    def note(self, faults: shown_scores.Faults, subject: Path) -> None:
        try:
            for path, cause in faults:
                self.faults.setdefault(path, cause)
        except (UserError, ValueError, LookupError, TypeError, AttributeError, OSError) as error:
            self.faults.setdefault(subject, f"has scores that cannot be read ({error!r:.200})")

    @property
    def has_results(self) -> bool:
        return bool(self._expected or self.unfinished)

    def is_sound(self, artifact: Artifact) -> bool:
        return not any(path.is_relative_to(artifact.folder) for path in self.faults)

    def check_tables(self) -> None:
        """Earlier releases laid their tables out in other ways, so their checksums must do."""
        for each in filter(None, self._artifacts.values()):
            if (
                each.manifest.code
                and shown_scores.METRICS in each.manifest.files
                and self.is_sound(each)
            ):
                self.note(shown_scores.of_tables(each), each.folder / shown_scores.METRICS)


def audit_of(folder: Path, in_pack: Mapping[Path, str] | None = None) -> Audit:
    audit, folder = Audit(in_pack), _plain(folder)
    audit.add_artifacts(folder)
    runs = {}
    if results := results_around(folder):
        # The paths must be spelt alike, to tell which lie within the folder.
        if not folder.is_relative_to(results):
            return audit_of(folder.resolve(), in_pack)
        store = Store(results)
        runs = {run: audit.add_run(run, store, folder) for run in run_folders(results)}
        if folder == results:
            audit.add_store(store)
    audit.read_files()
    audit.check_tables()
    for run, made in runs.items():
        sound = {name: each for name, each in made.items() if audit.is_sound(each)}
        audit.note(shown_scores.of_gathered_tables(sound), run / OUTLINE)
    for run in dict.fromkeys([*runs, *([results] if results else [])]):
        page = run / REPORT
        if run.is_relative_to(folder) and page.is_file() and has_self_checksum(page):
            if not audit.confirm(page):
                continue
            if run not in runs:
                audit.note(shown_scores.of_comparison(page), page)
            elif not audit.unfinished:
                audit.note(shown_scores.of_report(page, runs[run]), page)
    return audit


def audit_of_pack(pack: Pack) -> Audit:
    """Faults are named as if the pack were a folder."""
    has_own = pack.path.is_file() and has_self_checksum(pack.path)
    with ThreadPoolExecutor(1) as beside:
        is_whole = beside.submit(is_intact, pack.path) if has_own else None
        found, listed = pack.checksums, pack.listed
    faults = {name: "is missing" for name in listed if name not in found}
    for name, each in found.items():
        if each != listed.get(name):
            faults[name] = CHANGED if name in listed else f"is not listed in {SUMS}"

    def is_parsed(name: str) -> bool:
        path = Path(name)
        is_record = path.parent.name in (STORE, FILES)
        return path.parts[0] == RESULTS and (
            is_record or path.stem == "metrics" or path.name in DESCRIBING
        )

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        readable = (name for name, each in found.items() if not each.startswith("unreadable"))
        pack.extract(filter(is_parsed, readable), root)
        audit = audit_of(root / RESULTS, {root / name: each for name, each in found.items()})
        if not run_folders(root / RESULTS):
            audit.faults[root / RESULTS / OUTLINE] = "is missing"
    faults = {os.path.relpath(path, root): cause for path, cause in audit.faults.items()} | faults
    audit.faults = {pack.path / name: cause for name, cause in faults.items()}
    if is_whole and not is_whole.result() and not faults:
        audit.faults[pack.path] = CHANGED
    audit.confirmed = len(found)
    return audit
