"""Writes one shard's record files."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps.text import encode, tokenizer


@once
def node(given: Context) -> Node:
    shards = given.shards("xlnet")
    return Node(
        run,
        version=1,
        settings={"records": given.setting("xlnet.records")},
        inputs={"encoded": encode.node(given), "tokenizer": tokenizer.node(given)},
        shards=shards,
        minutes=10 + given.xlnet.records.num_passes * given.megabytes("xlnet") / shards / 200,
        gb=3,
    )


def run(job: Job, *, encoded: list[Path], tokenizer: Path, shard: int = 0, shards: int = 1) -> None:
    from surefoot.records.shards import write_shard

    write_shard(job, encoded=encoded, tokenizer=tokenizer, shard=shard, shards=shards)
