"""Encodes one shard's chunks of the corpus."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import ChunkFacts, CorpusFacts
from surefoot.artifacts.progress import Progress
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import corpus, tokenizer


@cached
def node(context: Context) -> Node:
    shards = context.shards("xlnet")
    return Node(
        run,
        version=1,
        settings={"use_eod": context.setting("xlnet.records.use_eod")},
        inputs={"corpus": corpus.node(context), "tokenizer": tokenizer.node(context)},
        shards=shards,
        minutes=10 + context.megabytes("xlnet") / shards / 100,
    )


def run(job: Job, *, corpus: Path, tokenizer: Path, shard: int = 0, shards: int = 1) -> None:
    import numpy as np

    from surefoot.text.corpus import HELD_OUT, chunk_lines, chunk_name
    from surefoot.text.encoding import Encoder
    from surefoot.text.symbols import UNK

    text, encoder = job.read(corpus, "corpus"), Encoder.of(job.read(tokenizer, "tokenizer"))
    names = [*map(chunk_name, range(text.facts_as(CorpusFacts)["chunks"])), HELD_OUT][shard::shards]
    progress = Progress("chunk", len(names))
    with job.publish("encoded") as draft:
        draft.facts = counts = dict[str, ChunkFacts]()
        for done, name in enumerate(names, 1):
            stream = encoder.stream(
                chunk_lines(text.file(name)), use_eod=job.setting("use_eod", bool)
            )
            np.savez(
                draft.folder / f"{name}.npz", ids=stream.ids, starts_sentence=stream.starts_sentence
            )
            counts[name] = ChunkFacts(
                tokens=len(stream.ids),
                unknown=int((stream.ids == UNK).sum()),
            )
            progress.update(done)
