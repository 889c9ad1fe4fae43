"""Turns one shard's takes into features."""

import logging
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import demo_mocap

log = logging.getLogger(__name__)


@cached
def node(context: Context) -> Node:
    shards, of_splits = context.shards("motion"), ("val_share", "test_share", "seed")
    return Node(
        run,
        version=4,
        settings={"dataset": context.setting("motion.dataset", without=of_splits)},
        inputs={"demo": demo_mocap.node(context)},
        files=context.captures,
        shards=shards,
        minutes=10 + context.megabytes("motion") / shards / 20,
    )


def run(job: Job, *, demo: Path | None = None, shard: int = 0, shards: int = 1) -> None:
    from surefoot.mocap.importing.clips import import_take
    from surefoot.mocap.importing.shards import write_shard
    from surefoot.mocap.importing.takes import find_takes

    settings = job.setting("dataset", DatasetSettings)
    if demo:
        folder = job.read(demo, "demo_mocap").folder
        source = Source(path=str(folder), captions=str(folder / "captions.tsv"))
        settings = settings.model_copy(update={"sources": [source]})
    takes, tables = find_takes(settings.sources, settings.language)
    for table in tables if shard == 0 else ():
        (job.notice if table.passes_over else log.info)(table.summary)
    takes = takes[shard::shards]
    with job.publish("imported") as draft:
        write_shard(draft.folder, (import_take(take, settings) for take in takes), len(takes))
