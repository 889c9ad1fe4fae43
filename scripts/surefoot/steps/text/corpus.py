"""Reads the user's text, and sets the held-out documents aside."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.paths import text_files
from surefoot.config.xlnet import CorpusSettings
from surefoot.errors import UserError
from surefoot.text.corpus import choose_held_out, sentences, survey, write_chunks


def run(job: Job, *, demo: Path | None = None) -> None:
    settings = job.setting("corpus", CorpusSettings)
    files = (
        [job.read(demo, "demo_text").file("stories.txt")] if demo else text_files(settings.files)
    )
    documents = survey(sentences(files, settings.encoding), settings.seed)
    if not documents:
        raise UserError(f"xlnet.corpus.files: {settings.files} holds no text. Name files that do.")
    chosen = choose_held_out(documents, settings.held_out)
    is_held_out = [document.fingerprint in chosen for document in documents]
    if settings.held_out and not chosen:
        job.notice(
            f"The corpus has {len(documents)} document(s), none short enough to hold out, so there "
            "will be no held-out loss. A blank line ends a document."
        )
    with job.publish("corpus") as draft:
        draft.facts = {
            "chunks": write_chunks(sentences(files, settings.encoding), is_held_out, draft.folder),
            "documents": len(documents),
            "held_out_documents": sum(is_held_out),
            "training_bytes": sum(d.size for d in documents if d.fingerprint not in chosen),
        }
