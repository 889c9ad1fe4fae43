"""Users' text files as clean sentences: plain or JSON Lines, packed or not, split if asked."""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from xopen import xopen

from surefoot.config.paths import is_named_json
from surefoot.config.xlnet import CorpusSettings
from surefoot.errors import UserError
from surefoot.text.corpus import END_OF_DOCUMENT

Lines = Iterator[tuple[int, str]]


def _lines(path: Path, encoding: str) -> Lines:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    way_out = "Set xlnet.corpus.encoding to the file's encoding, or leave the file out."
    number = 0
    try:
        with xopen(path, "rt", encoding=codec, threads=0) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UserError(f"{path}, line {number}, is not {encoding} text. {way_out}")
                # Files that were joined keep their byte-order marks.
                yield number, line.removeprefix("\N{BYTE ORDER MARK}")
    except UserError:
        raise
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"{path}, line {number}, is not {encoding} text: it has the bytes "
            f"{error.object[error.start : error.end].hex(' ')}. {way_out}"
        ) from error
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        raise UserError(f"{path} cannot be read ({error}). Restore it, or leave it out.") from error


def _json_object(line: str) -> dict[str, object] | None:
    try:
        value = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _from_json(path: Path, lines: Lines, field: str) -> Iterator[str]:
    """Each object is one document, so the blank lines within it only part its paragraphs."""
    for number, line in lines:
        if not line.strip():
            continue
        if (record := _json_object(line)) is None:
            raise UserError(
                f"{path}, line {number}, is not a JSON object. JSON Lines has one on each line. If "
                "the file is plain text, set xlnet.corpus.format: text."
            )
        text = record.get(field, False)
        if not isinstance(text, str | None):
            raise UserError(
                f"{path}, line {number}, has no text under {field!r}; its keys are "
                f"{', '.join(list(record)[:10])}. Name the right one in xlnet.corpus.text_field."
            )
        # JSON can spell a NUL and half a surrogate pair, which are no characters.
        clean = (text or "").replace("\0", " ").encode(errors="replace").decode()
        yield from filter(str.strip, clean.replace("\r", "\n").split("\n"))
        yield ""


def _paragraphs(path: Path, settings: CorpusSettings) -> Iterator[str]:
    """A blank one ends a document."""
    lines = _lines(path, settings.encoding)
    if (first := next(((n, line) for n, line in lines if line.strip()), None)) is None:
        return iter(())
    lines = chain([first], lines)
    looks_like_json = bool(is_named_json(path) or _json_object(first[1]))
    if settings.format == "jsonl" or (settings.format == "auto" and looks_like_json):
        return _from_json(path, lines, settings.text_field)
    if settings.document_a_line:
        return (paragraph for _, line in lines for paragraph in (line, ""))
    return (line for _, line in lines)


def _splitter(language: str | None) -> Callable[[str], Sequence[str]]:
    if not language:
        return lambda line: (line,)
    from sentencex import segment

    return lambda line: list(filter(None, map(str.strip, segment(language, line))))


def sentences(files: Sequence[Path], settings: CorpusSettings) -> Iterator[bytes]:
    """Lines in UTF-8. A document ends once, at any run of blank lines or at its file's end."""
    split = _splitter(settings.split_sentences)
    for path in files:
        in_document = False
        for paragraph in chain(map(str.strip, _paragraphs(path, settings)), [""]):
            if paragraph:
                in_document = True
                for sentence in split(paragraph):
                    yield f"{sentence}\n".encode()
            elif in_document:
                in_document = False
                yield END_OF_DOCUMENT
