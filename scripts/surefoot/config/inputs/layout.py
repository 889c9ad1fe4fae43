"""Tells a corpus file's format and layout from its beginning, for the plan and the step alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from surefoot.config.sections.text import CorpusSettings
from surefoot.errors import UserError
from surefoot.files.lines import (
    JSON_SUFFIXES,
    Lines,
    json_object,
    most_unpacked_bytes,
    numbered_lines,
    unpacking_of,
    unpacks_too_far,
)
from surefoot.files.sheets import COLUMNAR_SUFFIXES, WORKBOOK_SUFFIXES, is_columnar

Line = str | None
"""A line without the spaces around it. None stands after each record of a table or JSON Lines."""

TABLE_SUFFIXES = (".csv", ".tsv", *COLUMNAR_SUFFIXES, *WORKBOOK_SUFFIXES)
HEAD_CHARACTERS = 100_000
FILES_PLANNED = 10
DOC_TAG = re.compile(r"<doc(\s.*)?>|</doc>")
WIKI_HEADING, WIKI_TITLE = re.compile(r"= .+ ="), re.compile(r"= [^=](.*[^=])? =")
GUTENBERG_START = re.compile(r"\*\*\* ?START OF (THE|THIS) PROJECT GUTENBERG")
STOP = "[.!?…。！？।؟][\"'”’»«“)\\]」』_*]*"  # noqa: RUF001
ENDS_SENTENCE, INNER_STOP = re.compile(f"{STOP}$"), re.compile(f"{STOP} .|。.")
CUE_TIMES = re.compile(r"(?:\d+:)?\d+:\d+[,.]\d+ *(?:-+>|,) *(?:\d+:)?\d+:\d+[,.]\d+(?: .*)?")
"""The line on which a cue of SRT, WebVTT or SBV subtitles has its start and its end."""
OTHER_SUBTITLES = re.compile(r"\[Script Info\]|\{\d+\}\{\d+\}.*|<tt\b.*|<SAMI>", re.IGNORECASE)
FEWEST_BREAKS, FEWEST_ABSTRACTS, LONGEST_ABSTRACT = 6, 3, 6000
WIDTHS = range(30, 133)
"""The numbers of characters at which text is wrapped."""


class LayoutInDoubt(UserError):
    pass


def format_by_name(path: Path) -> str:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if suffixes & set(JSON_SUFFIXES):
        return "jsonl"
    return "table" if suffixes & set(TABLE_SUFFIXES) and ".txt" not in suffixes else "text"


def lines_of(path: Path, settings: CorpusSettings) -> Lines:
    way_out = "Set corpus.encoding to the file's encoding, or leave the file out."
    return numbered_lines(path, settings.encoding, way_out)


def format_of(path: Path, settings: CorpusSettings) -> str:
    if is_columnar(path):
        return "table"
    if settings.format != "auto":
        return settings.format
    if (named := format_by_name(path)) != "text":
        return named
    first = next((line for _, line in lines_of(path, settings) if line.strip()), "")
    return "jsonl" if json_object(first) else "text"


def head_of(lines: Iterator[Line]) -> list[Line]:
    head, room = [], HEAD_CHARACTERS
    for line in lines:
        head.append(line)
        if (room := room - 1 - len(line or "")) < 0:
            break
    return head


def _is_wikitext(lines: Sequence[str]) -> bool:
    text = [line for line in lines if line]
    headings = sum(bool(WIKI_HEADING.fullmatch(a)) and not b for a, b in pairwise(lines))
    return bool(WIKI_TITLE.fullmatch(text[0])) or headings >= max(3, len(text) / 20)


def _share(part: Iterable[str], whole: Iterable[str]) -> float:
    """Returns a share of characters, so that a title page or a table of contents counts little."""
    return sum(map(len, part)) / sum(map(len, whole))


def _is_wrapped(head: Sequence[Line]) -> bool | None:
    """Tells whether lines break within sentences, all near one width. None stands for doubt."""
    text = [line for line in head if line]
    breaks = [(line, after) for line, after in pairwise(head) if line and after]
    unfinished = [(line, after) for line, after in breaks if not ENDS_SENTENCE.search(line[-9:])]
    if len(unfinished) < 2:
        return False
    width = sorted(len(line) for line, _ in unfinished)[int(0.95 * len(unfinished))]
    if width not in WIDTHS:
        return False
    inner = [line for line, _ in breaks]
    full = [line for line, _ in unfinished if 0.75 * width <= len(line) <= 1.25 * width]
    is_regular = _share(full, (line for line, _ in unfinished)) >= 0.75
    stops = sum(bool(INNER_STOP.search(line) or ENDS_SENTENCE.search(line[-9:])) for line in text)
    # Headlines and list items have no full stop either, but each begins with a capital.
    run_on = [line for line, after in unfinished if not after[0].isupper()]
    is_prose = stops >= len(text) / 10 and len(run_on) >= len(unfinished) / 3
    has_long_lines = _share((line for line in text if len(line) > 1.5 * width), text) > 0.2
    is_enough = len(full) >= FEWEST_BREAKS or ENDS_SENTENCE.search(text[-1][-9:])
    if is_prose and is_regular and is_enough and _share(full, inner) >= 0.55 and not has_long_lines:
        return True
    has_capitals = sum(line[0].isupper() for line in text) >= len(text) / 20
    is_ragged = (
        has_capitals and sum(bool(INNER_STOP.search(line)) for line in text) > len(text) / 10
    )
    may_be = is_prose and (is_regular or is_ragged) and _share(run_on, inner) >= 0.2
    return None if may_be and len(run_on) >= FEWEST_BREAKS else False


def _are_abstracts(head: Sequence[Line]) -> bool:
    """Tells whether two blank lines, and seldom more, part the text into many short documents."""
    if None in head:
        return False
    runs = [(has_text, len(list(lines))) for has_text, lines in groupby(head, bool)]
    gaps = [count for has_text, count in runs[1:-1] if not has_text and count > 1]
    characters = sum(len(line or "") for line in head)
    are_short = characters < LONGEST_ABSTRACT * (len(gaps) + 1)
    return len(gaps) + 1 >= FEWEST_ABSTRACTS and are_short and gaps.count(2) >= 0.8 * len(gaps)


def _are_subtitles(path: Path, head: Sequence[Line]) -> bool:
    text = [line for line in head if line]
    if any(map(OTHER_SUBTITLES.fullmatch, text[:2])):
        raise LayoutInDoubt(
            f"{path} holds subtitles whose markup would be trained on. Save them as SRT or WebVTT."
        )
    return sum(bool(CUE_TIMES.fullmatch(line)) for line in text) > len(text) / 10


def has_gutenberg_frame(head: Sequence[Line]) -> bool:
    return any(line and GUTENBERG_START.match(line) for line in head)


def layout_of(path: Path, head: Sequence[Line], settings: CorpusSettings) -> str:
    if settings.layout != "auto":
        return settings.layout
    if settings.document_a_line or not any(head):
        return "lines"
    if _are_subtitles(path, head):
        return "subtitles"
    if DOC_TAG.fullmatch(next(filter(None, head))):
        return "doc_tags"
    if _is_wikitext([line for line in head if line is not None]):
        return "wikitext"
    joined = "abstracts" if _are_abstracts(head) and not has_gutenberg_frame(head) else "wrapped"
    if (is_wrapped := _is_wrapped(head)) is None and not has_gutenberg_frame(head):
        raise LayoutInDoubt(
            f"{path} has many lines that end within a sentence, but it is not wrapped at one width "
            f"throughout. Set corpus.layout to `{joined}` to join the lines of each "
            "paragraph, or to `lines` to keep each line as it is."
        )
    return "lines" if is_wrapped is False else joined


def doubt_about(files: Sequence[Path], settings: CorpusSettings) -> str | None:
    """Says why one of a few sampled files cannot be read. The step itself judges every file."""
    for path in files[:: 1 + len(files) // FILES_PLANNED]:
        if unpacking_of(path) * path.stat().st_size > most_unpacked_bytes(path):
            return str(unpacks_too_far(path))
        try:
            if format_of(path, settings) == "text":
                lines = (line.strip() for _, line in lines_of(path, settings))
                layout_of(path, head_of(lines), settings)
        except LayoutInDoubt as doubt:
            return str(doubt)
        except UserError:
            continue  # The step reports it, and the commands that read no corpus still work.
    return None
