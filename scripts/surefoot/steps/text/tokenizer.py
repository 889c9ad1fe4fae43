"""Trains a tokenizer on a corpus, or checks and adopts the user's."""

from pathlib import Path

from surefoot.artifacts.files import checksum
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.config.paths import file_in
from surefoot.config.xlnet import TokenizerSettings
from surefoot.text import tokenizer
from surefoot.text.corpus import chunk_lines, chunk_name


def _train(job: Job, settings: TokenizerSettings, corpus: Artifact) -> bytes:
    chunks = (corpus.file(chunk_name(number)) for number in range(corpus.facts["chunks"]))
    lines = (line for chunk in chunks for line in chunk_lines(chunk))
    text = tokenizer.sample(lines, corpus.facts["training_bytes"], settings)
    return tokenizer.train(
        text, settings, job.setting("key", str), exact=job.setting("exact", bool)
    )


def run(job: Job, *, corpus: Path | None = None) -> None:
    settings = job.setting("tokenizer", TokenizerSettings)
    if corpus:
        model = _train(job, settings, job.read(corpus, "corpus"))
    else:
        brought = file_in(job.setting("tokenizer", dict)["path"], tokenizer.MODEL)
        tokenizer.load(brought)
        ours = Artifact.find(brought.parent)
        if ours and brought.name in ours.manifest.checksums:
            ours.file(brought.name)
        else:
            job.notice(
                f"{brought.name} has no manifest. Its special ids are right; that it suits "
                f"uncased: {settings.uncased} and strip_marks: {settings.strip_marks} is up to you."
            )
        model, job.inputs["tokenizer"] = brought.read_bytes(), checksum(brought)
    with job.publish("tokenizer") as draft:
        (draft.folder / tokenizer.MODEL).write_bytes(model)
        draft.facts = {
            "vocab_size": tokenizer.load(draft.folder / tokenizer.MODEL).vocab_size(),
            "uncased": settings.uncased,
            "strip_marks": settings.strip_marks,
        }
