"""Writes one shard's record files."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import encode, tokenizer


@cached
def node(context: Context) -> Node:
    shards = context.shards("xlnet")
    return Node(
        run,
        version=1,
        settings={"records": context.setting("xlnet.records")},
        inputs={"encoded": encode.node(context), "tokenizer": tokenizer.node(context)},
        shards=shards,
        minutes=10 + context.xlnet.records.num_passes * context.megabytes("xlnet") / shards / 200,
        gb=3,
    )


def run(job: Job, *, encoded: list[Path], tokenizer: Path, shard: int = 0, shards: int = 1) -> None:
    from surefoot.records.shards import write_shard

    write_shard(job, encoded=encoded, tokenizer=tokenizer, shard=shard, shards=shards)
