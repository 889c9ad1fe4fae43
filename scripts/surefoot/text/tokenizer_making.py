"""Trains or adopts a tokenizer, and measures how well it fits the corpus."""

import logging
from pathlib import Path

from surefoot.artifacts import Artifact, Job, folder_of
from surefoot.artifacts.facts import CorpusFacts, TokenizerFacts
from surefoot.config.sections.xlnet import TokenizerSettings
from surefoot.disk import checksum
from surefoot.files.paths import file_in
from surefoot.text import tokenizer
from surefoot.text.corpus import HELD_OUT, chunk_lines, chunk_name
from surefoot.text.encoding import Encoder
from surefoot.text.normalise import Normaliser
from surefoot.text.symbols import UNK

log = logging.getLogger(__name__)

MOST_UNKNOWN = 0.01


def _train(job: Job, settings: TokenizerSettings, corpus: Artifact) -> bytes:
    facts = corpus.facts_as(CorpusFacts)
    chunks = (corpus.file(chunk_name(number)) for number in range(facts["chunks"]))
    lines = (line for chunk in chunks for line in chunk_lines(chunk))
    text = tokenizer.sample(lines, facts["training_bytes"], settings)
    return tokenizer.train(
        text, settings, job.setting("key", str), exact=job.setting("exact", bool)
    )


def _brought(job: Job, settings: TokenizerSettings, path: Path) -> bytes:
    brought = file_in(path, tokenizer.MODEL)
    tokenizer.load(brought)
    ours = Artifact.find(brought.parent)
    if ours and ours.manifest.kind != "download" and brought.name in ours.manifest.checksums:
        ours.file(brought.name)
    else:
        job.notice(
            f"{brought.name} has no manifest. Its special ids are right. Text is read with "
            f"uncased: {settings.uncased} and strip_marks: {settings.strip_marks}, which by "
            "default follow its tokenizer_config.json, or else the original XLNet."
        )
    job.inputs["tokenizer"] = checksum(brought)
    return brought.read_bytes()


def _fit(encoder: Encoder, corpus: Artifact) -> dict[str, float]:
    """Measures the tokenizer's fit on the held-out text, or without any on the first chunk."""
    lines = chunk_lines(corpus.file(HELD_OUT)) or chunk_lines(corpus.file(chunk_name(0)))
    ids = encoder.stream(lines, use_eod=False).ids
    figures = {
        "unknown_share": float((ids == UNK).sum() / max(1, len(ids))),
        "pieces_per_character": len(ids) / max(1, sum(map(len, lines))),
    }
    log.info(
        "%.3f%% unknown tokens, %.3f pieces per character",
        100 * figures["unknown_share"],
        figures["pieces_per_character"],
    )
    return figures


def make_tokenizer(job: Job, *, corpus: Path | None = None, download: Path | None = None) -> None:
    """Trains or adopts the tokenizer. `download` is a hub model, whose tokenizer it then takes."""
    settings = job.setting("tokenizer", TokenizerSettings)
    text = job.read(corpus, "corpus") if corpus else None
    if brought := settings.path or (download and folder_of(download)):
        model = _brought(job, settings, Path(brought))
    else:
        assert text
        model = _train(job, settings, text)
    with job.publish("tokenizer") as draft:
        (draft.folder / tokenizer.MODEL).write_bytes(model)
        pieces = tokenizer.load(draft.folder / tokenizer.MODEL)
        normalise = Normaliser(settings.uncased, settings.strip_marks)
        draft.facts = facts = TokenizerFacts(
            vocab_size=pieces.vocab_size(),
            uncased=settings.uncased,
            strip_marks=settings.strip_marks,
        )
        if text:
            if spells_unk := "spells_unk" in text.facts_as(CorpusFacts):
                facts["spells_unk"] = True
            draft.figures = _fit(Encoder(pieces, normalise, spells_unk=spells_unk), text)
            if (share := draft.figures["unknown_share"]) > MOST_UNKNOWN:
                advice = (
                    "The text spells them as <unk>; its raw version would keep the words"
                    if spells_unk
                    else "This tokenizer does not suit the text; train one on it"
                    if brought
                    else "Check xlnet.corpus.encoding, or raise xlnet.tokenizer.character_coverage"
                )
                job.notice(f"{share:.1%} of the corpus's tokens are unknown. {advice}.")
