"""Divides the encoded corpus into record files, and writes one shard's share of them."""

import itertools
from pathlib import Path

import numpy as np

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import ChunkFacts, RecordShardFacts, TokenizerFacts
from surefoot.artifacts.progress import Progress
from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.config.sections.xlnet import RecordSettings
from surefoot.errors import UserError
from surefoot.records.layout import batches_in, forward_rows
from surefoot.records.parts import group_into_parts
from surefoot.records.writing import write_pass
from surefoot.text.corpus import HELD_OUT
from surefoot.text.encoding import Encoder, Stream

NOTABLE_UNKNOWN_SHARE = 0.01


def _joined(chunks: list[str], owner: dict[str, Artifact]) -> Stream:
    parts = [np.load(owner[name].file(f"{name}.npz")) for name in chunks]
    return Stream(*(np.concatenate([part[field] for part in parts]) for field in Stream._fields))


def write_shard(
    job: Job, *, encoded: list[Path], tokenizer: Path, shard: int = 0, shards: int = 1
) -> None:
    settings, pieces = job.setting("records", RecordSettings), job.read(tokenizer, "tokenizer")
    layout = RecordLayout(
        bsz_per_host=settings.batch_size,
        uncased=pieces.facts_as(TokenizerFacts)["uncased"],
        **settings.model_dump(),
    )
    parts = [job.read(path, "encoded", role=f"encoded-{n}") for n, path in enumerate(encoded)]
    owner = {name: part for part in parts for name in part.facts}
    counts = {name: part.facts_as(dict[str, ChunkFacts])[name] for name, part in owner.items()}
    chunks = sorted(set(owner) - {HELD_OUT})
    tokens, held_out = [counts[name]["tokens"] for name in chunks], counts[HELD_OUT]["tokens"]
    one_batch = f"one batch takes {forward_rows(layout) * layout.seq_len:,}"
    if not batches_in(sum(tokens), layout):
        raise UserError(
            f"The corpus has {sum(tokens):,} training tokens, and {one_batch}. Add text, or lower "
            f"xlnet.records.batch_size ({layout.batch_size}) or seq_len ({layout.seq_len})."
        )
    groups = enumerate(group_into_parts(tokens, layout))
    files = [
        (f"train-{part}-{number}", chunks[members.start : members.stop])
        for (part, members), number in itertools.product(groups, range(settings.num_passes))
    ]
    if batches_in(held_out, layout):
        files.append(("dev-0-0", [HELD_OUT]))
    elif held_out:
        job.notice(
            f"The held-out text has {held_out:,} tokens, and {one_batch}, so there will be no "
            "held-out loss. Raise xlnet.corpus.held_out."
        )
    unknown = sum(counts[name]["unknown"] for name in chunks) / sum(tokens)
    if unknown > NOTABLE_UNKNOWN_SHARE:
        job.notice(f"{unknown:.1%} of the tokens are <unk>. Does the tokenizer suit this language?")
    own, starts_word = files[shard::shards], Encoder.of(pieces).starts_word()
    progress = Progress("file", len(own))
    with job.publish("record_shard") as draft:
        for done, (stem, members) in enumerate(own, 1):
            write_pass(
                _joined(members, owner), layout, starts_word, stem, settings.seed, draft.folder
            )
            progress.update(done)
        draft.facts = RecordShardFacts(
            layout=layout.model_dump(by_alias=True),
            training_tokens=sum(tokens),
            held_out_tokens=held_out,
        )
