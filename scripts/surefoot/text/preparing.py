"""Turns the user's text into a corpus, and says what was found in it."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from surefoot.artifacts import Job
from surefoot.artifacts.facts import CorpusFacts
from surefoot.artifacts.job import Draft
from surefoot.config.sections.encoder import EncoderCorpusSettings
from surefoot.errors import UserError
from surefoot.files.paths import CorpusFiles, text_files
from surefoot.text.copies import CHARACTERS_AN_EDIT, Index, essence
from surefoot.text.corpus import (
    HELD_OUT,
    Documents,
    chunk_lines,
    chunk_name,
    held_out_name,
    spool,
    write_chunks,
)
from surefoot.text.holding_out import choose_held_out
from surefoot.text.reading import USUAL_LANGUAGE, Reader

log = logging.getLogger(__name__)

BYTES_OF_A_LONG_SENTENCE = 600  # in any script
ENDS_OF_DOCUMENTS = {
    "lines": "A blank line ends a document; or set corpus.document_a_line",
    "wrapped": "Three blank lines end a document; for two, set corpus.layout to `abstracts`",
}
MOST_SENTENCES_CHECKED = 20_000
SENTENCES_FOR_AN_UNK = 100
"""In a corpus that has `<unk>` this often, it marks a word that was removed."""


def _describe_reading(job: Job, reader: Reader) -> None:
    for table in reader.tables.values():
        (job.notice if table.passes_over else log.info)(table.summary)
    if reader.other_keys:
        log.info("read the key %r; passed over %s", reader.column, list(reader.other_keys)[:12])
    language = reader.settings.split_sentences or USUAL_LANGUAGE
    for layout, count in reader.layouts.items():
        if layout != "lines" and reader.settings.layout == "auto":
            job.notice(
                f"{count} file(s) of the corpus were read with `layout: {layout}`, and split into "
                f"sentences by the rules for `{language}`. corpus.layout and "
                "corpus.split_sentences change that."
            )
    if reader.framed_books:
        job.notice(f"Project Gutenberg's notices were left out of {reader.framed_books} file(s).")


def _report_leak(job: Job, draft: Draft, chunks: int, named_set: str = "") -> None:
    with (draft.folder / held_out_name(named_set)).open("rb") as file:
        step = 1 + sum(1 for _ in file) // MOST_SENTENCES_CHECKED
        file.seek(0)
        sample = (essence(line.decode()) for number, line in enumerate(file) if not number % step)
        sentences = [each for each in sample if len(each) >= CHARACTERS_AN_EDIT]
    training = (line for n in range(chunks) for line in chunk_lines(draft.folder / chunk_name(n)))
    leaked = len(Index(sentences).within(map(essence, training))) if sentences else 0
    draft.figures[f"leaked_share_{named_set}".rstrip("_")] = leaked / max(1, len(sentences))
    if leaked:
        job.notice(
            f"The held-out {f'set {named_set}' if named_set else 'text'} leaks: {leaked:,} of "
            f"{len(sentences):,} checked sentences "
            f"({leaked / len(sentences):.1%}) are in the training text too, or differ from it in a "
            "few characters. That flatters the held-out loss."
        )


def _advise(job: Job, reader: Reader, documents: Documents, held_out: int) -> None:
    settings = reader.settings
    if settings.held_out and not held_out:
        ending = ENDS_OF_DOCUMENTS.get(reader.layouts.most_common(1)[0][0], "Add more files")
        job.notice(
            f"The corpus has {len(documents.sizes)} document(s), none short enough to hold out, so "
            f"there will be no held-out loss. {ending}, or name corpus.held_out_files."
        )
    mean = documents.sizes.sum() / documents.lines
    if mean > BYTES_OF_A_LONG_SENTENCE and not settings.split_sentences:
        job.notice(
            f"The corpus's lines have {mean:.0f} bytes on average, and each counts as one "
            "sentence. If they are paragraphs, name their language in "
            "corpus.split_sentences."
        )


def _hold_out(reader: Reader, files: list[Path], path: Path) -> int:
    """Writes the text of these files to `path`, and returns the number of its documents."""
    with path.open("wb") as file:
        documents = len(spool(reader.lines(files), reader.settings.seed, file).sizes)
    if not documents:
        raise UserError(f"{files[0]} is held out, but holds no text. Remove it.")
    return documents


def prepare_corpus(job: Job, *, demo: Path | None = None) -> None:
    settings = job.setting("corpus", EncoderCorpusSettings)  # It takes XLNet's too.
    stories = [str(job.read(demo, "demo_text").file("stories.txt"))] if demo else None
    named = {name: text_files(patterns) for name, patterns in settings.named_sets.items()}
    apart = [file for each in named.values() for file in each]
    files = CorpusFiles.of(
        stories or settings.files, settings.patterns.get("held_out_files", ()), apart
    )
    reader = Reader(settings)
    with_unk = 0

    def counted(lines: Iterable[bytes]) -> Iterator[bytes]:
        nonlocal with_unk
        for line in lines:
            with_unk += b"<unk>" in line
            yield line

    with job.publish("corpus") as draft, tempfile.TemporaryFile(dir=draft.folder) as clean:
        documents = spool(counted(reader.lines(files.training)), settings.seed, clean)
        if not documents.lines:
            raise UserError(f"corpus.files: {settings.files} holds no text to train on. Add some.")
        share = 0 if files.held_out else settings.held_out
        is_held_out, is_clean = choose_held_out(clean, documents, share)
        chunks, given = write_chunks(clean, documents, is_held_out, draft.folder), 0
        if files.held_out:
            given = _hold_out(reader, files.held_out, draft.folder / HELD_OUT)
        if files.held_out or files.copies:
            job.notice(files.summary)
        for name, own in named.items():
            _hold_out(reader, own, draft.folder / held_out_name(name))
            _report_leak(job, draft, chunks, name)
        held_out = given + int(np.sum(is_held_out))
        _describe_reading(job, reader)
        _advise(job, reader, documents, held_out)
        if given or not is_clean:
            _report_leak(job, draft, chunks)
        draft.facts = facts = CorpusFacts(
            chunks=chunks,
            documents=len(is_held_out) + given,
            held_out_documents=held_out,
            training_bytes=int(documents.sizes[~is_held_out].sum()),
        )
        if with_unk * SENTENCES_FOR_AN_UNK >= documents.lines:
            facts["spells_unk"] = True
