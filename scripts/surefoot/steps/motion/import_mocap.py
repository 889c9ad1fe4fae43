"""Turns one shard's takes into features."""

import logging
from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.artifacts.progress import Progress
from surefoot.config.dataset import DatasetSettings, Source
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps.motion import demo_mocap

log = logging.getLogger(__name__)


@once
def node(given: Context) -> Node:
    shards, of_splits = given.shards("motion"), ("val_share", "test_share", "seed")
    return Node(
        run,
        version=4,
        settings={"dataset": given.setting("motion.dataset", without=of_splits)},
        inputs={"demo": demo_mocap.node(given)},
        files=given.captures,
        shards=shards,
        minutes=10 + given.megabytes("motion") / shards / 20,
    )


def run(job: Job, *, demo: Path | None = None, shard: int = 0, shards: int = 1) -> None:
    from surefoot.mocap.importing import import_take
    from surefoot.mocap.samples import FRAMES
    from surefoot.mocap.shards import TAKES, Takes
    from surefoot.mocap.takes import find_takes

    settings = job.setting("dataset", DatasetSettings)
    if demo:
        folder = job.read(demo, "demo_mocap").folder
        source = Source(path=str(folder), captions=str(folder / "captions.tsv"))
        settings = settings.model_copy(update={"sources": [source]})
    takes, tables = find_takes(settings.sources)
    for table in tables if shard == 0 else ():
        (job.notice if table.passes_over else log.info)(table.summary)
    takes, imported = takes[shard::shards], []
    progress = Progress("take", len(takes))
    with job.publish("imported") as draft:
        with (draft.folder / FRAMES).open("wb") as frames:
            for take in takes:
                result, clips = import_take(take, settings)
                imported.append(result)
                frames.writelines(clip.tobytes() for clip in clips)
                progress.update(len(imported))
        (draft.folder / TAKES).write_bytes(Takes.dump_json(imported))
