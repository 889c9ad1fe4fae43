"""Cuts one shard's takes of AMASS and HumanAct12 into HumanML3D's clips."""

import logging
from itertools import starmap

from surefoot.artifacts import Job
from surefoot.config.sections.dataset import HumanMl3dSettings
from surefoot.files.humanml3d import KEY, SAMPLE
from surefoot.graph import Context, Node, cached

log = logging.getLogger(__name__)


@cached
def node(context: Context) -> Node:
    shards = context.shards("motion")
    return Node(
        run,
        version=1,
        settings={"humanml3d": context.setting(KEY)},
        files=context.captures,
        shards=shards,
        minutes=10 + context.megabytes("motion") / shards / 20,
    )


def run(job: Job, *, shard: int = 0, shards: int = 1) -> None:
    from surefoot.mocap.humanml3d.clips import Benchmark
    from surefoot.mocap.importing.shards import write_shard

    benchmark = Benchmark(job.setting("humanml3d", HumanMl3dSettings))
    # Every shard checks first, so that wrong downloads cost seconds.
    if (difference := benchmark.check_sample()) is not None:
        log.info("clip %s is within %.1g of the repository's", SAMPLE, difference)
    elif shard == 0:
        job.notice(
            f"The clips were not compared with the official ones, as index.csv has no {SAMPLE}, or "
            f"{benchmark.repository.sample} is missing."
        )
    takes = list(benchmark.repository.takes.items())[shard::shards]
    with job.publish("imported") as draft:
        write_shard(draft.folder, starmap(benchmark.import_take, takes), len(takes))
