"""Users' corpus files as clean sentences, in any format and layout."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from surefoot.config.inputs.layout import (
    Line,
    format_of,
    has_gutenberg_frame,
    head_of,
    layout_of,
    lines_of,
)
from surefoot.config.sections.text import CorpusSettings
from surefoot.errors import UserError
from surefoot.files.lines import json_objects
from surefoot.files.tables import Table, stream_table
from surefoot.text.corpus import END_OF_DOCUMENT
from surefoot.text.layouts import PARAGRAPHS, without_gutenberg_frame

IF_PLAIN_TEXT = "If the file is plain text, set corpus.format: text."
USUAL_LANGUAGE = "en"
"""The language whose rules split prose if the user names none. They know all scripts' stops."""


def _splitter(language: str | None) -> Callable[[str], Sequence[str]]:
    if not language:
        return lambda line: (line,)
    from sentencex import segment

    return lambda line: list(filter(None, map(str.strip, segment(language, line))))


def _lines_of_records(texts: Iterable[str]) -> Iterator[Line]:
    for text in texts:
        # JSON can spell a NUL and half a surrogate pair, which are no characters.
        clean = text.replace("\0", " ").encode(errors="replace").decode()
        lines = clean.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        yield from map(str.strip, lines)
        yield None


class Reader:
    """Reads a corpus's files, and keeps what the user should be told about them."""

    def __init__(self, settings: CorpusSettings) -> None:
        self.settings = settings
        self.column = settings.columns.get("text", settings.text_field)
        self.layouts: Counter[str] = Counter()
        self.tables: dict[tuple[str, ...], Table] = {}
        """The first table with each header."""
        self.other_keys: dict[str, None] = {}
        """The keys of JSON Lines that were passed over."""
        self.framed_books = 0

    def _from_json(self, path: Path) -> Iterator[str]:
        for number, record in json_objects(path, lines_of(path, self.settings), IF_PLAIN_TEXT):
            text = record.pop(self.column, False)
            if not isinstance(text, str | None):
                raise UserError(
                    f"{path}, line {number}, has no text under {self.column!r}; its keys are "
                    f"{', '.join(list(record)[:10])}. Name yours in corpus.text_field."
                )
            self.other_keys = self.other_keys or dict.fromkeys(record)
            yield text or ""

    def _from_table(self, path: Path) -> Iterator[str]:
        settings = self.settings
        try:
            options = settings.model_dump(include={"encoding", "columns", "sheet"})
            table = stream_table(path, {"text": [self.column]}, ["text"], **options)
        except UserError as error:
            is_delimited = {".csv", ".tsv"} & set(map(str.lower, path.suffixes))
            raise UserError(f"{error} {IF_PLAIN_TEXT}" if is_delimited else error) from error
        self.tables.setdefault((*table.used.values(), *table.passed_over), table)
        return (row["text"] for _, row in table.rows)

    def _sentences(self, path: Path) -> Iterator[str]:
        """Yields a file's sentences. An empty one ends a document."""
        settings, kind = self.settings, format_of(path, self.settings)
        lines: Iterator[Line]
        if kind == "text":
            lines = (line.strip() for _, line in lines_of(path, settings))
        else:
            lines = _lines_of_records(
                (self._from_json if kind == "jsonl" else self._from_table)(path)
            )
        head = head_of(lines)
        layout, lines = layout_of(path, head, settings), chain(head, lines)
        self.layouts[layout] += 1
        if layout == "wrapped" and kind == "text" and has_gutenberg_frame(head):
            lines = without_gutenberg_frame(lines)
            self.framed_books += 1
        split = _splitter(
            settings.split_sentences or (None if layout == "lines" else USUAL_LANGUAGE)
        )
        for paragraph in PARAGRAPHS[layout](lines, in_records=kind != "text"):
            yield from split(paragraph) if paragraph else [""]
            if settings.document_a_line and kind == "text":
                yield ""

    def lines(self, files: Iterable[Path]) -> Iterator[bytes]:
        """Yields lines in UTF-8: a sentence each, and one blank after each document."""
        for path in files:
            in_document = False
            for sentence in chain(self._sentences(path), [""]):
                if sentence or in_document:
                    yield f"{sentence}\n".encode() if sentence else END_OF_DOCUMENT
                in_document = bool(sentence)
