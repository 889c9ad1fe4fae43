"""Finds the test rows that a model has trained on. The verdict leaves them out."""

from pathlib import Path

from surefoot.artifacts import Job, folder_of
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.graph import Context, Node, cached_per_task
from surefoot.steps.text import corpus, read_checkpoint, read_labels, tokenizer


@cached_per_task
def node(context: Context) -> Node:
    start = read_checkpoint.starting_weights(context)
    is_known = read_checkpoint.has_fingerprints(context)
    return Node(
        run,
        version=2,
        **context.of_task("find_seen_rows"),
        settings={"has_start": bool(start)},
        inputs={
            "labelled": read_labels.node(context),
            "corpus": corpus.node(context) if context.xlnet.train.steps else None,
            "start": start if is_known else None,
            "tokenizer": tokenizer.node(context) if is_known else None,
        },
        minutes=10 + context.megabytes("xlnet") / 50,
        is_gate=True,
    )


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

    if not (start and tokenizer):
        find_seen_rows(
            job, labelled, corpus, None, start_is_known=not job.setting("has_start", bool)
        )
        return
    seen = Fingerprints.read(XlnetFiles.under(folder_of(start)).config.parent)
    encoder = Encoder.of(job.read(tokenizer, "tokenizer"))

    def has_seen(row: Example) -> bool:
        return any(was_trained_on(ids, seen) for ids in encoder.encode([row.text, row.second]))

    find_seen_rows(job, labelled, corpus, has_seen, start_is_known=seen.is_whole)
