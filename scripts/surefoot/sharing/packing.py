"""Writes a finished study as a pack."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile

import yaml

from surefoot import __version__
from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.manifest import Manifest
from surefoot.artifacts.outline import Outline, matching
from surefoot.config.inputs.artifacts import FILES_OF
from surefoot.disk import checksum, files_under, write_json
from surefoot.errors import UserError
from surefoot.graph.graph import REPORT, TABLE
from surefoot.images.apptainer import as_one_file
from surefoot.inventory.present import Present
from surefoot.sharing.archive import CODE, CONFIG, DATA, HUB_RECORDS, IMAGES, RESULTS, writing_pack
from surefoot.sharing.array_sums import array_sums
from surefoot.sharing.crate import METADATA, crate_of
from surefoot.sharing.relocating import Relocation
from surefoot.sharing.withholding import (
    for_pack,
    image_without_folder,
    packed_files,
    without_folders,
)
from surefoot.steps.report import MOTION_CARD
from surefoot.store.store import FILES, STUDY, Store
from surefoot.wording.credits import CARD

type WritePage = Callable[[Path, list[Path], Path], None]
"""Writes the page of one run or of several, and may read only the folder that comes last."""

READ_BY_THE_REPORT = ".json", ".csv", ".tex", ".tsv", ".svg"
README = """\
# A surefoot study

`results/report.html` shows it. With surefoot installed:

```sh
surefoot verify study.zip
surefoot reproduce study.zip --out again --data FOLDER
```

`config.yaml` is its config, and `code/` the code that ran, with its locks.
`results/store/study.json` lists the data by SHA-256. Each public folder's manifest, and
those of its files that were packed, lie here:

| Result | In this pack |
|---|---|
"""


class Packer:
    """Lays out the pack's small files in a folder, and notes where the large ones lie."""

    def __init__(self, results: Path, folder: Path, *, with_data: bool, with_images: bool) -> None:
        self.folder, self.with_data, self.with_images = folder, with_data, with_images
        self.study, self.store = Present.of_last_run(results), Store(folder / RESULTS)
        if not (record := self.study.store.read(STUDY)):
            raise UserError(
                f"{results} was last run by an earlier release, which kept no record of its "
                "config. Run the workflow once more, which trains nothing again, and then pack."
            )
        if self.study.is_running:
            raise UserError(f"A run is still using {results}. Wait for it, and then pack.")
        self.record, directory = record, results.resolve() / self.study.origin["directory"]
        groups = [list(each["checksums"]) for each in record["files"]]
        self.relocation = Relocation(directory, record["config"], groups)
        self.elsewhere: dict[str, Path] = {}
        """The files that go into the pack from where they lie, by their names in it."""
        self.manifests: dict[str, Manifest] = {}
        self.sums: dict[str, list[float]] = {}
        self.places: dict[str, str] = {}
        self.notices: list[str] = []

    def _add(self, name: str, source: Path) -> None:
        """Copies a file that the report may read, and streams any other."""
        if source.suffix in READ_BY_THE_REPORT and not name.startswith(DATA):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, self.folder / name)
        else:
            self.elsewhere[name] = source

    def _add_manifest(self, name: str, made: Manifest, files: list[str]) -> Manifest:
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        (cleaned := for_pack(made, files, with_data=self.with_data)).write(self.folder / name)
        return cleaned

    def _add_artifact(self, name: str, artifact: Artifact, *, is_shard: bool = False) -> Manifest:
        made = artifact.manifest
        files = packed_files(made, with_data=self.with_data, with_images=self.with_images)
        files = [] if is_shard else files  # The step that gathers them has it all.
        for file in files:
            if file.endswith(f"/{MANIFEST}"):
                inner = Artifact.open(artifact.folder / file).manifest
                own = packed_files(inner, with_data=self.with_data, with_images=self.with_images)
                self._add_manifest(f"{name}/{Path(file).parent}", inner, own)
            else:
                self._add(f"{name}/{file}", artifact.folder / file)
        return self._add_manifest(name, made, files)

    def add_run(self, run: Path, outline: Outline) -> None:
        results = self.study.store.results
        if pending := outline.pending(finished := outline.finished(run)):
            raise UserError(
                f"{run} is unfinished: {', '.join(pending[:5])} must still run. Run the workflow "
                "to its end, and then pack."
            )
        here = Path(RESULTS, os.path.relpath(run, results))
        outline = outline.model_copy(deep=True, update={"report": None})
        for name, step in outline.steps.items():
            step.image = image_without_folder(step.image)
            step.config.settings = without_folders(step.config.settings)
            for folder in matching(run, step.artifact) if name in finished else ():
                at = os.path.normpath(here / os.path.relpath(folder, run))
                if at not in self.manifests and (artifact := Artifact.readable(folder)):
                    self.manifests[at] = self._add_artifact(at, artifact, is_shard=step.is_sharded)
                    if not (step.trains or step.is_sharded):
                        self.sums[at] = array_sums(artifact)
                for path, part in step.public.items():
                    if part.startswith("metrics."):
                        self._add(str(here / path), folder / part)
                    elif (self.folder / at / part / MANIFEST).exists():
                        self.places[str(here / path)] = str(Path(at, part))
        if (run / MOTION_CARD).is_file() and "evaluate" in finished:
            self._add(str(here / MOTION_CARD), run / MOTION_CARD)
        artifacts = {step.artifact for step in outline.steps.values()}
        for name, path in outline.reported.items():
            if path not in artifacts:  # It is a result of another study.
                brought = self.relocation.of(run.resolve() / path)
                outline.reported[name] = os.path.relpath(brought, here)
        outline.settings = without_folders(outline.settings)
        outline.write(self.folder / here)

    def add_data(self) -> dict[str, str]:
        """Lists the users' files, and returns the checksum that each packed one must have."""
        expected = {}
        for files in self.record["files"]:
            moved = {}
            for path, written in files["checksums"].items():
                name, source = self.relocation.of(path), self.relocation.absolute(path)
                is_ours = source.name == MANIFEST and files["setting"] in FILES_OF
                # Another study's manifest counts by its digest, and may have paths in it too.
                if is_ours and (brought := Artifact.readable(source.parent)):
                    self._add_manifest(str(Path(name).parent), brought.manifest, [])
                    written = checksum(self.folder / name)
                elif self.with_data:
                    if not source.is_file():
                        raise UserError(_lost(source, files["setting"], "is missing"))
                    self._add(name, source)
                    expected[name] = written
                moved[name] = written
            files["checksums"] = moved
            self.store.write(f"{FILES}/{files['key']}", {"checksums": moved})
        return expected

    def add_records(self) -> None:
        config = self.relocation.moved_config
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        (self.folder / CONFIG).write_text(text, encoding="utf-8")
        self.store.write(STUDY, self.record | {"config": config, "array_sums": self.sums})
        for name in HUB_RECORDS:
            if record := self.study.store.read(name):
                self.store.write(name, record)
        rows = (f"| `{path}` | `{place}` |\n" for path, place in self.places.items())
        (self.folder / CARD).write_text(README + "".join(rows), encoding="utf-8")

    def add_code(self) -> None:
        codes = {made.code for made in self.manifests.values()} | {self.record["code"]}
        if None in codes:
            self.notices.append(
                "The pack lacks the code of an earlier release, which made some results."
            )
        for code in sorted(filter(None, codes)):
            if not (path := self.study.store.code_archive(code)).exists():
                raise UserError(
                    f"{path} is missing, and has code that ran. Restore it from a backup."
                )
            with ZipFile(path) as archive:
                archive.extractall(self.folder / CODE / code[:12])

    def add_images(self) -> None:
        steps = (
            step for outline in self.study.outlines.values() for step in outline.steps.values()
        )
        names = {step.image for step in steps if step.image}
        if not names or any("/" in name for name in names):
            raise UserError(
                "--with-images packs surefoot's own images, and this study runs without "
                "containers, or in software of your own. Pack without it."
            )
        for name in sorted(names):
            self._add(f"{IMAGES}/{name}.sif", as_one_file(name))

    def add_pages(self, write_page: WritePage) -> None:
        """Writes the pages anew from what the pack holds, so that they can show nothing else."""
        runs = [
            self.store.results / run.relative_to(self.study.store.results)
            for run in self.study.outlines
        ]
        for run in runs:
            write_page(run / REPORT, [run], self.folder)
        if runs[1:]:
            write_page(page := self.store.results / f"{TABLE}.html", runs, self.folder)
            page.rename(page.with_name(REPORT))


def _lost(path: Path, setting: str, how: str) -> str:
    return (
        f"{path} of {setting} {how} since the study ran. Put back the file that it read, or pack "
        "without --with-data."
    )


def write_pack(
    results: Path,
    out: Path,
    write_page: WritePage,
    *,
    with_data: bool,
    with_images: bool,
) -> list[str]:
    """Returns notices."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as temporary:
        folder = Path(temporary).resolve()
        packer = Packer(results, folder, with_data=with_data, with_images=with_images)
        for run, outline in packer.study.outlines.items():
            packer.add_run(run, outline)
        expected = packer.add_data()
        packer.add_records()
        packer.add_code()
        if with_images:
            packer.add_images()
        packer.add_pages(write_page)
        files = {str(path.relative_to(folder)): path for path in files_under(folder)}
        with writing_pack(out) as pack:
            for name, source in sorted((files | packer.elsewhere).items()):
                pack.add(name, source)
                if expected.get(name, pack.checksums[name]) != pack.checksums[name]:
                    raise UserError(_lost(source, "the config", "has changed"))
            outlines = packer.study.outlines.values()
            credited = list({c.section: c for each in outlines for c in each.credits}.values())
            crate = crate_of(pack.checksums, packer.manifests, packer.record, credited, __version__)
            write_json(folder / METADATA, crate)
            pack.add(METADATA, folder / METADATA)
    return packer.notices
