"""Reads all records back with TensorFlow, and writes the index that training uses."""

import logging
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import RecordFileFacts, RecordIndexFacts, TokenizerFacts
from surefoot.artifacts.progress import Progress
from surefoot.config.inputs.artifacts import record_layout, records_folder
from surefoot.disk import checksum, digest_of
from surefoot.graph import Context, Node, target
from surefoot.steps.text import gather_records, tokenizer

log = logging.getLogger(__name__)


@target("records")
def node(context: Context) -> Node | None:
    if not context.xlnet.has_text:
        return None
    return Node(
        run,
        version=1,
        inputs={
            "records": gather_records.own_or_brought(context),
            "tokenizer": tokenizer.node(context),
        },
        minutes=10 + context.xlnet.records.num_passes * context.megabytes("xlnet") / 200,
        gb=3,
    )


def run(job: Job, *, records: Path, tokenizer: Path) -> None:
    import numpy as np

    from surefoot.records.verification import verify

    folder = records_folder(records)
    layout, ours = record_layout(folder), Artifact.find(folder, "records")
    pieces = job.read(tokenizer, "tokenizer")
    if ours:
        ours.require("tokenizer", pieces.digest)
    else:
        job.notice(
            "The records have no manifest. Their shapes and ids suit the tokenizer; that they were "
            "made with it is up to you."
        )
    vocab_size = pieces.facts_as(TokenizerFacts)["vocab_size"]
    files, counts = [], np.zeros(vocab_size, np.int64)
    progress = Progress("file", len(list(folder.glob("tfrecords/*.tfrecords"))))
    for file, file_counts in verify(folder, layout, vocab_size):
        files.append(file)
        counts += file_counts * (file.split == "train")
        progress.update(len(files))
    if ours:
        ours.check_files()
    job.inputs["records"] = ours.digest if ours else digest_of([checksum(f.path) for f in files])
    records_found = sum(len(file.offsets) - 1 for file in files)
    log.info("%d records in %d file(s) are sound", records_found, len(files))
    with job.publish("record_index") as draft:
        np.save(draft.folder / "offsets.npy", np.concatenate([file.offsets for file in files]))
        np.save(draft.folder / "targets.npy", np.concatenate([file.targets for file in files]))
        np.save(draft.folder / "unigram_counts.npy", counts)
        draft.facts = RecordIndexFacts(
            tokenizer=pieces.digest,
            records=job.inputs["records"],
            layout=layout.model_dump(by_alias=True),
            vocab_size=vocab_size,
            files=[
                RecordFileFacts(
                    name=f.path.name, split=f.split, pass_id=f.pass_id, batches=len(f.targets)
                )
                for f in files
            ],
        )
