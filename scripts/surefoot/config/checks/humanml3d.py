"""The plan's checks of AMASS, the body models and HumanML3D's repository. They read headers."""

import csv
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from surefoot.config.dotted import lookup
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.dataset import DatasetSettings, HumanMl3dSettings
from surefoot.errors import UserError
from surefoot.files.body_models import SMPLX_JOINTS
from surefoot.files.humanml3d import (
    HUMANACT12,
    KEY,
    RESTORE,
    Repository,
    TakeName,
    amass_files,
    body_model_files,
    entries_named,
    names_of,
    subset_folders,
)
from surefoot.files.npz import opened_zip, shapes_in

SETTLED_BY_THE_BENCHMARK = ("sources", "mirror", "val_share", "test_share", "seed")
SMPLX, NEW_LINE = "SMPL-X", "\n    "
NOT_THE_BENCHMARK = (
    "SMPL-X does not give HumanML3D: its fits differ, and it labels CMU's 60 fps takes as 120 fps, "
    "which puts the index's ranges out of bounds. Download SMPL+H G instead."
)


def _raised_by(check: Callable[[], object]) -> list[str]:
    try:
        check()
    except (UserError, OSError, csv.Error) as error:
        return [f"cannot be used. {error}."]
    return []


def _lacking(what: str, names: list[str]) -> Iterator[str]:
    if names:
        yield f"lacks {what}. {RESTORE}:{NEW_LINE}{', '.join(names)}"


def _repository_faults(repository: Repository) -> Iterator[str]:
    packed = repository.texts, repository.humanact12
    wanted = [*repository.required_files, repository.texts.place]
    has_index = repository.index_file.is_file()
    damaged = _raised_by(lambda: repository.takes) if has_index else []
    takes = repository.takes if has_index and not damaged else {}
    acted = [PurePosixPath(take.name).name for take in takes if take.subset == HUMANACT12]
    if acted:
        wanted.append(repository.humanact12.place)
    if missing := [str(p.relative_to(repository.folder)) for p in wanted if not p.exists()]:
        yield f"lacks {', '.join(missing)}. Name the top folder of a whole clone of HumanML3D."
    for each in (each for each in packed if each.place.exists()):
        damaged += _raised_by(partial(getattr, each, "members"))
    yield from damaged
    if missing or damaged:
        return
    ids = {f"{mirror}{row.id}" for rows in takes.values() for row in rows for mirror in ("", "M")}
    listed = [name for names in repository.splits.values() for name in names]
    yield from _lacking("these clips in index.csv", sorted(set(listed) - ids))
    yield from _lacking("these captions", [n for n in listed if n not in repository.texts.members])
    yield from _lacking(
        "these takes of HumanAct12", [n for n in acted if n not in repository.humanact12.members]
    )


@cache
def _header_fault(path: Path, modified: int) -> str | None:
    """Says what is wrong with a take's header.

    `modified` keeps the cache from answering for an earlier file.
    """
    try:
        with opened_zip(path) as archive:
            shapes = shapes_in(archive, "poses", "trans", "mocap_framerate", "mocap_frame_rate")
    except (UserError, OSError) as error:
        return str(error)
    if math.prod(shapes.get("poses", ())[1:]) == 3 * SMPLX_JOINTS:
        return SMPLX
    has_motion = {"poses", "trans"} < shapes.keys()  # The other settings are the rate's.
    return None if has_motion else "it lacks `poses`, `trans` or `mocap_framerate`"


def _file_fault(path: Path) -> str | None:
    return _header_fault(path, path.stat().st_mtime_ns) if path.is_file() else "it is missing"


def _both_names(subset: str) -> str:
    old, *newer = names_of(subset)
    return f"{old} (now called {newer[0]})" if newer else old


def _amass_faults(amass: Path, files: Mapping[TakeName, Path]) -> Iterator[str]:
    by_subset: dict[str, dict[TakeName, str | None]] = defaultdict(dict)
    for take, path in files.items():
        by_subset[take.subset][take] = _file_fault(path)
    smplx = []
    for subset, of_takes in by_subset.items():
        if not (faults := {take: fault for take, fault in of_takes.items() if fault}):
            continue
        name, folders = _both_names(subset), subset_folders(amass, subset)
        stageii = (path for folder in folders for path in folder.rglob("*_stageii.npz"))
        if SMPLX in faults.values() or (len(faults) == len(of_takes) and any(stageii)):
            smplx.append(name)
        elif folders:
            lines = "".join(f"{NEW_LINE}{files[take]}: {fault}" for take, fault in faults.items())
            yield (
                f"has no sound copy of {len(faults)} of the {len(of_takes)} files of {name}. "
                f"Download it again as SMPL+H G, and unpack all of it.{lines}"
            )
        else:
            archives = entries_named(amass, subset)
            way_out = f"Unpack {archives[0]}" if archives else "Download it as SMPL+H G"
            yield f"lacks the subset {name}, of which {len(of_takes)} file(s) are used. {way_out}."
    if smplx:
        yield f"holds the SMPL-X download of {', '.join(smplx)}. {NOT_THE_BENCHMARK}"


def _humanml3d(settings: HumanMl3dSettings) -> Iterator[Mistake]:
    folders: dict[str, str] = {}
    for name, location in settings:
        if not location:
            reason = "is missing. HumanML3D is built from `repository`, `amass` and `body_models`."
            yield Mistake(f"{KEY}.{name}", ..., reason)
        elif not Path(location).is_dir():
            fault = "is a file. Name a folder" if Path(location).exists() else "does not exist"
            reason = f"{fault}. Relative paths start at {Path.cwd()}."
            yield Mistake(f"{KEY}.{name}", location, reason)
        else:
            folders[name] = location
    faults: dict[str, list[str]] = {}
    if "repository" in folders:
        repository = Repository(folders["repository"])
        faults["repository"] = list(_repository_faults(repository))
        if "amass" in folders and not _raised_by(lambda: repository.takes):
            files = amass_files(folders["amass"], repository)
            faults["amass"] = list(_amass_faults(Path(folders["amass"]), files))
    if "body_models" in folders:
        faults["body_models"] = _raised_by(lambda: body_model_files(folders["body_models"]))
    for name, reasons in faults.items():
        yield from (Mistake(f"{KEY}.{name}", folders[name], reason) for reason in reasons)


def humanml3d_mistakes(dataset: DatasetSettings, written: Mapping[str, Any]) -> Iterator[Mistake]:
    """Yields what keeps HumanML3D from being built.

    `written` is what the user wrote, before presets and defaults.
    """
    if dataset.humanml3d.is_given and not dataset.path:
        for name in SETTLED_BY_THE_BENCHMARK:
            if (value := lookup(written, setting := f"motion.dataset.{name}")) not in (None, []):
                reason = f"has no effect, as {KEY} builds the benchmark as published. Remove one."
                yield Mistake(setting, value, reason)
        yield from _humanml3d(dataset.humanml3d)
