"""Joins the imported shards into HumanML3D, and checks it against the repository's statistics."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import DatasetFacts
from surefoot.captions.annotations import Annotation
from surefoot.config.sections.dataset import HumanMl3dSettings
from surefoot.errors import UserError
from surefoot.files.humanml3d import HUMANACT12, RESTORE, Repository
from surefoot.mocap.dataset.duplicates import same_frames
from surefoot.mocap.dataset.leaks import Leaks
from surefoot.mocap.dataset.preview import PREVIEW, write_preview
from surefoot.mocap.dataset.statistics_check import StatisticsCheck
from surefoot.mocap.dataset.verification import read_statistics
from surefoot.mocap.dataset.writing import write_clips, write_lists, write_rejected, write_table
from surefoot.mocap.features import statistics
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.importing.shards import Shards
from surefoot.mocap.samples import Statistics
from surefoot.mocap.skeleton import HUMANML3D, Floats

log = logging.getLogger(__name__)


def _copy_captions(repository: Repository, takes: Sequence[Imported], folder: Path) -> None:
    """Copies the caption files as they are, and notes the captions for the preview and leaks."""
    clips = [clip for take in takes for clip in take.clips if clip.id in repository.texts.members]
    for clip, content in zip(clips, repository.texts.read(c.id for c in clips), strict=True):
        (folder / "texts" / f"{clip.id}.txt").write_bytes(content)
        for line in content.decode("utf-8-sig", "replace").splitlines():
            with suppress(ValueError):  # The dataset's verification names each such line.
                clip.captions.append(Annotation.parse(line).caption)


def _statistics(job: Job, repository: Repository, clips: Mapping[str, Floats]) -> Statistics:
    """Returns the repository's statistics if they describe these clips, and else those of all
    splits.
    """
    official = read_statistics(repository.data)
    if len(official.mean) != HUMANML3D.width:
        raise UserError(f"{repository.data}/Mean.npy is not HumanML3D's. {RESTORE}.")
    check = StatisticsCheck(official, repository.data)
    for clip in clips.values():
        check.add(clip)
    if not (fault := check.fault):
        log.info("the repository's Mean.npy and Std.npy describe these clips")
        return official
    job.notice(
        f"{fault}. So some takes differ from the official ones, and scores may not compare with "
        "published ones. The dataset has its own statistics instead."
    )
    return Statistics(*statistics(clips.values(), HUMANML3D))


def _list_short(job: Job, repository: Repository, takes: Sequence[Imported], folder: Path) -> None:
    wanted = {
        row.id: row.end - row.start
        for take, rows in repository.takes.items()
        for row in rows
        if take.subset != HUMANACT12
    }
    rows = [
        (clip.id, take.id, clip.frames + 1, wanted[clip.id])
        for take in takes
        for clip in take.clips
        if clip.frames + 1 < wanted.get(clip.id, 0)
    ]
    if rows:
        write_table(folder / "short.tsv", "id take frames wanted", rows)
        job.notice(
            f"{len(rows)} clip(s), such as {rows[0][0]}, end early, as index.csv asks for more "
            "frames than their takes have. The dataset's short.tsv lists them."
        )


def build_humanml3d(job: Job, imported: list[Path]) -> None:
    repository = Repository(str(job.setting("humanml3d", HumanMl3dSettings).repository))
    artifacts = [Artifact.open(path, "imported") for path in imported]
    job.notices += artifacts[0].manifest.notices
    clips, splits = Shards(artifacts), repository.splits
    takes, rejected = clips.takes, [each for take in clips.takes for each in take.rejected]
    if not clips:
        raise UserError(f"No row of {repository.index_file} gives a clip. {RESTORE}.")
    with job.publish("dataset") as draft:
        write_clips(clips, draft.folder)
        _copy_captions(repository, takes, draft.folder)
        write_lists(splits, draft.folder)
        _statistics(job, repository, clips).save(draft.folder)
        write_rejected(takes, draft.folder)
        write_preview(takes, clips, draft.folder / PREVIEW)
        _list_short(job, repository, takes, draft.folder)
        leaks = Leaks.of(takes, same_frames(takes, clips, job.scratch), splits)
        for sentence in leaks.notices("published scores have the same advantage"):
            job.notice(sentence)
        leaks.write(draft.folder)
        draft.figures, draft.skeleton = leaks.figures, HUMANML3D.name
        draft.facts = DatasetFacts(
            takes=sum(bool(take.clips) for take in takes),
            rejected=len(rejected),
            clips={split: len(ids) for split, ids in splits.items()},
            is_humanml3d=True,
        )
    log.info("clips: %s", ", ".join(f"{len(ids)} {split}" for split, ids in splits.items()))
