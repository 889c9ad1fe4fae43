"""The files from which HumanML3D is built: its repository, AMASS and two body models."""

import csv
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from surefoot.errors import UserError
from surefoot.files.body_models import first_model, model_files
from surefoot.files.npz import opened_zip

KEY = "motion.dataset.humanml3d"
NEWER_NAMES = {
    "BioMotionLab_NTroje": "BMLrub",
    "DFaust_67": "DFaust",
    "Eyes_Japan_Dataset": "EyesJapanDataset",
    "MPI_HDM05": "HDM05",
    "MPI_Limits": "PosePrior",
    "MPI_mosh": "MoSh",
    "SSM_synced": "SSM",
    "Transitions_mocap": "Transitions",
}
"""The index has the subsets' old names, and AMASS's download page has these."""
HUMANACT12, SAMPLE = "humanact12", "012314"
SPLITS, GENDERS = ("train", "val", "test"), ("male", "female")
INDEX_COLUMNS = ("source_path", "start_frame", "end_frame", "new_name")
INDEX_ROW = re.compile(
    r"(?:\./)?pose_data/(?P<subset>[^/.][^/]*)/(?P<take>(?:[^/.][^/]*/)*[^/]+)\.npy\n"
    r"(?P<start>\d{1,9})\n(?P<end>-?\d{1,9})\n(?P<id>\w+)\.npy"
)
"""Matches the needed columns of a row of `index.csv`, joined by line breaks."""
LARGEST_MEMBER = 2**26
RESTORE = "Restore it with `git checkout`"


class TakeName(NamedTuple):
    subset: str
    name: str
    """The take's path within its subset, without a suffix."""

    def __str__(self) -> str:
        return f"{self.subset}/{self.name}"


class IndexRow(NamedTuple):
    id: str
    start: int
    end: int


class Packed:
    """Files that the repository has as a zip, which users may have unpacked and deleted."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self.zip, self.suffix = folder.with_suffix(".zip"), suffix
        self.place = self.zip if self.zip.exists() or not folder.is_dir() else folder

    @cached_property
    def members(self) -> dict[str, str]:
        """Returns each file's path in the zip or on disk, by its stem."""
        if self.place == self.zip:
            with opened_zip(self.zip, str(self.zip)) as archive:
                names = archive.namelist()
        else:
            names = sorted(map(str, self.place.rglob(f"*{self.suffix}")))
        return {PurePosixPath(name).stem: name for name in names if name.endswith(self.suffix)}

    @property
    def files(self) -> list[Path]:
        return [self.zip] if self.place == self.zip else list(map(Path, self.members.values()))

    def read(self, stems: Iterable[str]) -> Iterator[bytes]:
        if self.place != self.zip:
            yield from (Path(self.members[stem]).read_bytes() for stem in stems)
            return
        with opened_zip(self.zip, str(self.zip)) as archive:
            for member in (archive.getinfo(self.members[stem]) for stem in stems):
                if member.file_size > LARGEST_MEMBER:
                    raise zipfile.BadZipFile(member.filename)
                yield archive.read(member)


class Repository:
    """A clone of https://github.com/EricGuo5513/HumanML3D."""

    def __init__(self, location: str) -> None:
        self.folder = Path(location)
        self.index_file, self.data = self.folder / "index.csv", self.folder / "HumanML3D"
        self.sample = self.data / "new_joint_vecs" / f"{SAMPLE}.npy"
        self.texts = Packed(self.data / "texts", ".txt")
        self.humanact12 = Packed(self.folder / "pose_data" / HUMANACT12, ".npy")
        named = ("Mean.npy", "Std.npy", *(f"{split}.txt" for split in SPLITS))
        self.required_files = [self.index_file, *map(self.data.joinpath, named)]

    @cached_property
    def takes(self) -> dict[TakeName, list[IndexRow]]:
        """Returns the clips that `index.csv` cuts from each take."""
        takes, seen = defaultdict(list), set()
        with self.index_file.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for cells in (table := csv.DictReader(file)):
                row = INDEX_ROW.fullmatch("\n".join(cells.get(c) or "" for c in INDEX_COLUMNS))
                if not row or row["id"] in seen:
                    raise UserError(
                        f"{self.index_file}, line {table.line_num}, is not a new clip's "
                        f"{','.join(INDEX_COLUMNS)}. {RESTORE}"
                    )
                seen.add(row["id"])
                clip = IndexRow(row["id"], int(row["start"]), int(row["end"]))
                takes[TakeName(row["subset"], row["take"])].append(clip)
        return dict(sorted(takes.items()))

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        lists = {split: self.data / f"{split}.txt" for split in SPLITS}
        return {s: path.read_text("utf-8-sig", "replace").split() for s, path in lists.items()}

    @property
    def files(self) -> list[Path]:
        has_humanact12 = any(take.subset == HUMANACT12 for take in self.takes)
        return [
            *self.required_files,
            *filter(Path.is_file, [self.sample]),
            *self.texts.files,
            *(self.humanact12.files if has_humanact12 else ()),
        ]


def names_of(subset: str) -> list[str]:
    """Returns the subset's old name, and its new one if it has one."""
    return [subset, *filter(None, [NEWER_NAMES.get(subset)])]


def entries_named(folder: Path, subset: str) -> list[Path]:
    """Returns the subset's folders and archives in `folder`, by either name in any letter case."""
    names = {name.casefold() for name in names_of(subset)}
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [entry for entry in entries if entry.name.partition(".")[0].casefold() in names]


def subset_folders(amass: Path, subset: str) -> list[Path]:
    """Unpacking an archive into a folder of its own name leaves the subset one level down."""
    outer = entries_named(amass, subset)
    inner = (each for folder in outer for each in entries_named(folder, subset))
    return list(filter(Path.is_dir, (*outer, *inner)))


def amass_files(amass: str, repository: Repository) -> dict[TakeName, Path]:
    """Returns each take's expected path, in that of its subset's folders which holds most takes."""
    by_subset, files = defaultdict(list), dict[TakeName, Path]()
    for take in repository.takes:
        if take.subset != HUMANACT12:
            by_subset[take.subset].append(take)
    for subset, takes in by_subset.items():
        folders = subset_folders(Path(amass), subset) or [Path(amass, subset)]
        choices = ({take: folder / f"{take.name}.npz" for take in takes} for folder in folders)
        files |= max(choices, key=lambda paths: sum(map(os.path.isfile, paths.values())))
    return files


def body_model_files(location: str) -> dict[str, Path]:
    """Returns the paths of the male and the female model."""
    models = model_files(location)
    found = {g: path for g in GENDERS if (path := first_model(models, g, smplx=False))}
    if missing := [gender for gender in GENDERS if gender not in found]:
        has_smplx = any(model.is_smplx for model in models)
        raise UserError(
            f"{location} lacks {' and '.join(f'smplh/{gender}/model.npz' for gender in missing)}. "
            + ("Its SMPL-X models have other joints and shape parameters. " if has_smplx else "")
            + "Unpack the Extended SMPL+H model there"
        )
    return found
