"""Turns one shard's takes into features."""

import logging
from pathlib import Path

from pydantic import TypeAdapter

from surefoot.artifacts.job import Job
from surefoot.artifacts.progress import Progress
from surefoot.config.dataset import DatasetSettings, Source
from surefoot.mocap.importing import Imported, import_take
from surefoot.mocap.samples import FRAMES
from surefoot.mocap.takes import find_takes

log = logging.getLogger(__name__)
TAKES = "takes.json"
Takes = TypeAdapter(list[Imported])


def run(job: Job, *, demo: Path | None = None, shard: int = 0, shards: int = 1) -> None:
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
