"""Turns the lines of each layout into paragraphs. An empty paragraph ends a document."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise

from surefoot.config.inputs.layout import (
    CUE_TIMES,
    DOC_TAG,
    ENDS_SENTENCE,
    GUTENBERG_START,
    WIKI_HEADING,
    WIKI_TITLE,
    Line,
)

CHAPTER = re.compile(r"(chapter|book|part|chapitre|kapitel|cap[ií]tulo)\s+\S+.{0,70}", re.I)
NUMBERED = re.compile(r"\S+\s+(\d+|[IVXLC]+)\b")
GUTENBERG_END = re.compile(r"\*\*\* ?END OF (THE|THIS) PROJECT GUTENBERG")
BLANK_LINES_BEFORE_A_CHAPTER = 3
LONGEST_HEADING = 100
NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s.*)?")
WORD_TIME = re.compile(r"<[\d:]+\.\d+>")
CUE_MARKUP = re.compile(rf"</?[a-zA-Z][^<>]*>|\{{\\[^}}]*\}}|{WORD_TIME.pattern}")
LONGEST_SENTENCE = 300
"""Automatic captions have no stops, so their cues are joined up to this many characters."""


def _lines(lines: Iterable[Line], *, in_records: bool) -> Iterator[str]:
    """In a record, which is one document, blank lines only part paragraphs."""
    return (line or "" for line in lines if line != "" or not in_records)


def _doc_tags(lines: Iterable[Line], *, in_records: bool) -> Iterator[str]:
    for line in lines:
        if line is None or DOC_TAG.fullmatch(line):
            yield ""
        elif line:
            yield html.unescape(line)


def _wikitext(lines: Iterable[Line], *, in_records: bool) -> Iterator[str]:
    """Its tables hold a line in each row, so the end of a record ends no document."""
    padded = chain([""], (line for line in lines if line is not None), [""])
    for (before, line), (_, after) in pairwise(pairwise(padded)):
        # The legends of sports tables look like titles, but stand between other lines.
        if WIKI_TITLE.fullmatch(line) and not (before and after):
            yield ""
        if text := line.strip("= ") if WIKI_HEADING.fullmatch(line) else line:
            yield re.sub(" @([-,.])@ ", r"\1", text)


def _is_unspaced(character: str) -> bool:
    """Returns whether the character's script has no spaces between words, like Chinese."""
    is_wide = unicodedata.east_asian_width(character) in "WF"
    return is_wide and "HANGUL" not in unicodedata.name(character, "")


def _joined(lines: list[str]) -> str:
    parts = lines[:1]
    for last, line in pairwise(lines):
        is_hyphenated = last[-1] == "-" and last.rstrip("-")[-1:].isalnum()
        is_close = is_hyphenated or (_is_unspaced(last[-1]) and _is_unspaced(line[0]))
        parts += ["" if is_close else " ", line]
    return "".join(parts)


def without_gutenberg_frame(lines: Iterable[Line]) -> Iterator[Line]:
    """Removes Project Gutenberg's notices from text that begins with one.

    It may hold many books.
    """
    inside = False
    for line in lines:
        if line is None or GUTENBERG_END.match(line) or GUTENBERG_START.match(line):
            inside = bool(line and GUTENBERG_START.match(line)) or (line is None and inside)
            yield None
        elif inside:
            yield line


def _wrapped(
    lines: Iterable[Line], *, in_records: bool, gap: int = BLANK_LINES_BEFORE_A_CHAPTER
) -> Iterator[str]:
    """A blank line ends a paragraph. A record, a chapter or `gap` blank lines end a document."""
    pending, blanks, has_prose = list[str](), 0, False
    for line in chain(lines, [None]):
        if line:
            pending.append(line)
            continue
        if pending:
            paragraph = _joined(pending)
            is_heading = CHAPTER.fullmatch(paragraph) and (
                paragraph.split()[0].isupper() or NUMBERED.match(paragraph)
            )
            starts_chapter = is_heading or blanks >= gap
            if starts_chapter and has_prose and not in_records:
                has_prose = False
                yield ""
            has_prose = has_prose or len(paragraph) > LONGEST_HEADING
            pending, blanks = [], 0
            yield paragraph
        blanks += 1
        if line is None:
            has_prose = False
            yield ""


def _speech(lines: Iterable[Line]) -> Iterator[str]:
    """Yields the lines that subtitles show, and an empty one wherever a film ends."""
    before, is_note, is_rolling, last = "", False, False, ""
    for line, after in pairwise(chain(lines, [None])):
        is_id = CUE_TIMES.fullmatch(after or "") and line and (line.isdigit() or not before)
        is_note = bool(line and (is_note or (not before and NO_CUE.fullmatch(line))))
        if line is None or (is_id and line == "1") or (is_note and line.startswith("WEBVTT")):
            yield ""
        elif not (is_id or is_note or CUE_TIMES.fullmatch(line)):
            # Captions that time each word show each line again while the next one grows.
            is_rolling = is_rolling or bool(WORD_TIME.search(line))
            text = html.unescape(CUE_MARKUP.sub("", line)).strip()
            if text and not (is_rolling and text == last):
                yield (last := text)
        before = line or ""


def _subtitles(lines: Iterable[Line], *, in_records: bool) -> Iterator[str]:
    """A sentence may go on over several cues. A film is a document."""
    pending = list[str]()
    for line in chain(_speech(lines), [""]):
        if pending and (
            not line
            or line.startswith("-")
            or ENDS_SENTENCE.search(pending[-1][-9:])
            or sum(map(len, pending)) > LONGEST_SENTENCE
        ):
            yield _joined(pending)
            pending = []
        if line:
            pending.append(line)
        else:
            yield ""


PARAGRAPHS: dict[str, Callable[..., Iterator[str]]] = {
    "lines": _lines,
    "wrapped": _wrapped,
    "abstracts": partial(_wrapped, gap=2),
    "subtitles": _subtitles,
    "doc_tags": _doc_tags,
    "wikitext": _wikitext,
}
