"""Finds the test rows that a model has trained on. The verdict leaves them out."""

from collections.abc import Callable
from pathlib import Path

from surefoot.artifacts import Job, folder_of
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.graph import Context, Input, Node, cached_per_task
from surefoot.steps.text import corpus, read_checkpoint, read_labels, tokenizer


def declared(context: Context, start: Input | None, *, is_known: bool, is_trained: bool) -> Node:
    """`is_known` says whether the weights in `start` come with fingerprints."""
    is_xlnet = context.branch == "xlnet"
    return Node(
        run,
        version=2,
        **context.of_task("find_seen_rows"),
        settings={"has_start": bool(start)},
        inputs={
            "labelled": read_labels.node(context),
            "corpus": corpus.node(context) if is_trained else None,
            "start": start if is_known else None,
            "tokenizer": tokenizer.node(context) if is_known and is_xlnet else None,
        },
        runtime="encoder" if is_known and not is_xlnet else "data",
        minutes=10 + context.megabytes(context.branch) / 50,
        gate_of=context.branch,
    )


@cached_per_task
def node(context: Context) -> Node:
    start, is_known = (
        read_checkpoint.starting_weights(context),
        read_checkpoint.has_fingerprints(context),
    )
    return declared(context, start, is_known=is_known, is_trained=context.xlnet.train.steps > 0)


def run(
    job: Job,
    *,
    labelled: Path,
    corpus: Path | None = None,
    start: Path | None = None,
    tokenizer: Path | None = None,
) -> None:
    from surefoot.disk.fingerprints import Fingerprints
    from surefoot.finetuning.labelled import Example
    from surefoot.finetuning.seen_rows import find_seen_rows
    from surefoot.records.fingerprints import was_trained_on
    from surefoot.text.encoding import Encoder

    if not start:
        find_seen_rows(
            job, labelled, corpus, None, start_is_known=not job.setting("has_start", bool)
        )
        return
    encode: Callable[[list[str]], list[list[int]]]
    if tokenizer:
        seen = Fingerprints.read(XlnetFiles.under(folder_of(start)).config.parent)
        encode = Encoder.of(job.read(tokenizer, "tokenizer")).encode
    else:
        from surefoot.encoder.loading import plain, tokenizer_in

        folder = job.read(start, "released_encoder").folder
        seen, pieces = Fingerprints.read(folder), plain(tokenizer_in(folder))

        def encode(texts: list[str]) -> list[list[int]]:
            # Within a document a space comes before a text, and may be part of its first token.
            both = [space + text for text in texts for space in ("", " ")]
            return [each.ids for each in pieces.encode_batch(both, add_special_tokens=False)]

    def has_seen(row: Example) -> bool:
        return any(was_trained_on(ids, seen) for ids in encode([row.text, row.second]))

    find_seen_rows(job, labelled, corpus, has_seen, start_is_known=seen.is_whole)
