"""Joins the imported shards into a dataset, and lists what the user should know of it."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import DatasetFacts
from surefoot.config.sections.dataset import DatasetSettings
from surefoot.disk import digest_of
from surefoot.errors import UserError
from surefoot.files.drawn_splits import DRAWN, read_splits, write_splits
from surefoot.mocap.dataset.duplicates import same_frames
from surefoot.mocap.dataset.leaks import Leaks
from surefoot.mocap.dataset.preview import PREVIEW, write_preview
from surefoot.mocap.dataset.rounding import keep_released_rounding
from surefoot.mocap.dataset.splits import has_only_descriptions, split_clips
from surefoot.mocap.dataset.writing import FAR_OUT, Row, outliers, write_dataset, write_table
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.importing.shards import Shards
from surefoot.mocap.importing.sources import check_ids, check_source
from surefoot.mocap.samples import SPLITS, fingerprint
from surefoot.mocap.skeleton import HUMANML3D

log = logging.getLogger(__name__)
FPS = HUMANML3D.fps


def _list_untimed(job: Job, takes: Sequence[Imported], folder: Path) -> None:
    rows = [
        (take.id, caption, clip.start / FPS, (clip.start + clip.frames) / FPS, clip.id)
        for take in takes
        for clip in take.clips
        for caption in clip.untimed
    ]
    if rows:
        write_table(folder / "untimed.tsv", "id caption start end piece", rows)
        job.notice(
            f"{len({row[0] for row in rows})} take(s) are cut into pieces, and have a caption that "
            f"may not hold for each piece, such as {rows[0][1]!r}. A piece with no other caption "
            "trains the VAE alone, unless its take is held out. The dataset's untimed.tsv lists "
            "them. To use them, give each action a row of the caption table, with a `start` and "
            "an `end` in seconds that are under 10 s apart."
        )


def _list_unmirrored(job: Job, takes: Sequence[Imported], folder: Path) -> None:
    clips = [clip for take in takes for clip in take.clips if clip.unmirrored]
    if rows := [(clip.id, caption) for clip in clips for caption in clip.unmirrored]:
        write_table(folder / "unmirrored.tsv", "id caption", rows)
        job.notice(
            f"{sum(clip.unmirrored == clip.captions for clip in clips)} clip(s) have no mirror, as "
            f"{len(rows)} caption(s) are not English or leave a side in doubt, such as "
            f"{rows[0][1]!r}. The dataset's unmirrored.tsv lists them."
        )


def _list_descriptions(
    job: Job, takes: Sequence[Imported], settings: DatasetSettings, folder: Path
) -> None:
    """Writes a caption table for each source that has none."""
    if has_only_descriptions(takes):
        split, use = "", "No source has captions, so the study is also validated and tested on them"
    else:
        split, use = "train", "They are trained on, and only people's captions are held out"
    for number, source in enumerate(settings.sources):
        rows = [
            (
                take.id.removeprefix(source.prefix),
                caption,
                c.start / FPS,
                (c.start + c.frames) / FPS,
                split,
            )
            for take in takes
            if take.source == number
            for c in take.clips
            if c.is_described and not c.is_mirror
            for caption in c.captions
        ]
        if rows:
            write_table(folder / f"descriptions_{number}.tsv", "id caption start end split", rows)
            job.notice(
                f"motion.dataset.sources.{number} has no `captions`, so its clips have "
                f"model-labelled descriptions from their joints and names. {use}. To correct them, "
                f"copy the dataset's descriptions_{number}.tsv, edit it, and name it as `captions`."
            )


def _list_outliers(job: Job, rows: list[Row], folder: Path) -> None:
    if rows:
        write_table(folder / "outliers.tsv", "id frame take seconds feature stds", rows)
        clip, frame, _, _, feature, distance = max(rows, key=lambda row: row[-1])
        job.notice(
            f"{len(rows)} frame(s) of {len({row[0] for row in rows})} clip(s) have a value beyond "
            f"{FAR_OUT} Std. The farthest is {feature} in frame {frame} of {clip}, at {distance} "
            "Std. They are kept, and the dataset's outliers.tsv lists them."
        )


def _kept_splits(job: Job, path: Path, takes: Sequence[Imported]) -> dict[str, str]:
    kept = read_splits(path)
    known = sum(take.id in kept for take in takes)
    if kept and not known:
        raise UserError(
            f"motion.dataset.splits: {path} has none of this study's takes. It has ids such as "
            f"{min(kept)!r}, and the sources {takes[0].id!r}. Name this study's file, or remove "
            "the setting."
        )
    job.notice(f"{known} of the {len(takes)} takes have their split from motion.dataset.splits.")
    return kept


def build_dataset(
    job: Job,
    *,
    imported: list[Path],
    kept: Path | None,
    joint_maps: Path | None,
    check_draw: Callable[[dict[str, str]], None],
) -> None:
    """Builds the dataset.

    `kept` has the splits of an earlier draw. `joint_maps` is the folder for maps that the user may
    have to fill in. `check_draw` may refuse the takes' splits, before anything is written.
    """
    settings = job.setting("dataset", DatasetSettings)
    artifacts = [Artifact.open(path, "imported") for path in imported]
    job.notices += artifacts[0].manifest.notices
    clips = Shards(artifacts)
    takes = clips.takes
    for number, source in enumerate(settings.sources):
        own = [take for take in takes if take.source == number]
        check_source(number, source, own, joint_maps or job.out.parent, job.notice)
    check_ids(takes)
    # Named by their content, which is the same for any number of shards.
    job.inputs["clips"] = digest_of({name: fingerprint(clip) for name, clip in clips.items()})

    copies = same_frames(takes, clips, job.scratch)
    drawn = _kept_splits(job, kept, takes) if kept else {}
    splits = split_clips(takes, copies, settings, drawn, job.notice)
    split_of = {clip: split for split in SPLITS for clip in splits[split]}
    check_draw({t.id: split_of[c.id] for t in takes for c in t.clips if c.id in split_of})
    leaks = Leaks.of(takes, copies, splits)
    remedy = "with `split_column: none` surefoot makes a split that keeps them together"
    for sentence in leaks.notices(remedy):
        job.notice(sentence)
    if rejected := sum(len(take.rejected) for take in takes):
        name, why = next(each for take in takes for each in take.rejected)
        job.notice(
            f"{rejected} clip(s) were left out; the dataset's rejected.tsv says why. The first is "
            f"{name}: {why}."
        )
    with job.publish("dataset") as draft:
        statistics = write_dataset(takes, clips, splits, draft.folder)
        write_preview(takes, clips, draft.folder / PREVIEW)
        write_splits(draft.folder / DRAWN, drawn)
        _list_untimed(job, takes, draft.folder)
        _list_unmirrored(job, takes, draft.folder)
        _list_descriptions(job, takes, settings, draft.folder)
        _list_outliers(job, list(outliers(takes, clips, statistics)), draft.folder)
        leaks.write(draft.folder)
        if job.provenance:
            keep_released_rounding(draft.folder, job.out.parent)
        draft.figures, draft.skeleton = leaks.figures, HUMANML3D.name
        draft.facts = DatasetFacts(
            takes=sum(bool(take.clips) for take in takes),
            rejected=rejected,
            clips={split: len(ids) for split, ids in splits.items()},
        )
        if has_only_descriptions(takes):
            draft.facts |= {"is_model_labelled": True}
    log.info("%s shows a few clips of each source", job.out / PREVIEW)
    log.info("clips: %s", ", ".join(f"{len(ids)} {split}" for split, ids in splits.items()))
