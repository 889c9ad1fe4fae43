"""Reads the user's text, and sets the held-out documents aside."""

import tempfile
from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.paths import text_files
from surefoot.config.xlnet import CorpusSettings
from surefoot.errors import UserError
from surefoot.text.corpus import choose_held_out, spool, write_chunks
from surefoot.text.reading import sentences

BYTES_OF_A_LONG_SENTENCE = 600  # in any script


def run(job: Job, *, demo: Path | None = None) -> None:
    settings = job.setting("corpus", CorpusSettings)
    files = (
        [job.read(demo, "demo_text").file("stories.txt")] if demo else text_files(settings.files)
    )
    with job.publish("corpus") as draft, tempfile.TemporaryFile(dir=draft.folder) as clean:
        documents = spool(sentences(files, settings), settings.seed, clean)
        if not documents.lines:
            raise UserError(
                f"xlnet.corpus.files: {settings.files} holds no text. Name files that do."
            )
        is_held_out = choose_held_out(documents, settings.held_out)
        if settings.held_out and not is_held_out.any():
            job.notice(
                f"The corpus has {len(is_held_out)} document(s), none short enough to hold out, so "
                "there will be no held-out loss. A blank line ends a document; or set "
                "xlnet.corpus.document_a_line."
            )
        mean = documents.sizes.sum() / documents.lines
        if mean > BYTES_OF_A_LONG_SENTENCE and not settings.split_sentences:
            job.notice(
                f"The corpus's lines have {mean:.0f} bytes on average, and each counts as one "
                "sentence. If they are paragraphs, name their language in "
                "xlnet.corpus.split_sentences."
            )
        draft.facts = {
            "chunks": write_chunks(clean, documents, is_held_out, draft.folder),
            "documents": len(is_held_out),
            "held_out_documents": int(is_held_out.sum()),
            "training_bytes": int(documents.sizes[~is_held_out].sum()),
        }
