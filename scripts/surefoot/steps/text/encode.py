"""Encodes one shard's chunks of the corpus."""

from pathlib import Path

import numpy as np

from surefoot.artifacts.job import Job
from surefoot.artifacts.progress import Progress
from surefoot.text.corpus import HELD_OUT, chunk_lines, chunk_name
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import UNK


def run(job: Job, *, corpus: Path, tokenizer: Path, shard: int = 0, shards: int = 1) -> None:
    text, encoder = job.read(corpus, "corpus"), Encoder.of(job.read(tokenizer, "tokenizer"))
    names = [*map(chunk_name, range(text.facts["chunks"])), HELD_OUT][shard::shards]
    progress = Progress("chunk", len(names))
    with job.publish("encoded") as draft:
        for done, name in enumerate(names, 1):
            stream = encoder.stream(
                chunk_lines(text.file(name)), use_eod=job.setting("use_eod", bool)
            )
            np.savez(
                draft.folder / f"{name}.npz", ids=stream.ids, starts_sentence=stream.starts_sentence
            )
            draft.facts[name] = {
                "tokens": len(stream.ids),
                "unknown": int((stream.ids == UNK).sum()),
            }
            progress.update(done)
