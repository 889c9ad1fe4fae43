"""CoNLL's columns, with a token a line, as a table with a sentence a row."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import UserError
from surefoot.files.lines import JSON_SUFFIXES, numbered_lines, unpacked_suffix
from surefoot.files.sheets import OTHER_ENCODING, WORKBOOK_SUFFIXES, is_columnar
from surefoot.files.tables import Table
from surefoot.finetuning.labelled import DOCUMENT, TableOptions
from surefoot.finetuning.labels import TAG

NEW_DOCUMENT = ("-DOCSTART-", "# newdoc")
HEADINGS = {"token", "tokens", "word", "words", "form", "text"}
LINES_SAMPLED = 200
PHRASES = {"NP", "VP", "PP"}
"""The types by which a column of syntactic chunks, as in CoNLL-2003, is told from the entities."""


class _Sentence(NamedTuple):
    line: int
    document: int
    tokens: list[list[str]]
    """The cells of each token's line."""


def is_conll(path: Path, encoding: str) -> bool:
    """Tells CoNLL's columns from a table.

    In a table, most lines have both tabs between their cells and spaces within them.
    """
    of_tables = (".csv", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
    if path.is_dir() or unpacked_suffix(path) in of_tables or is_columnar(path):
        return False
    head = islice(numbered_lines(path, encoding, OTHER_ENCODING), LINES_SAMPLED)
    lines = [line.strip() for _, line in head if line.strip()]
    return sum("\t" in line and " " in line for line in lines) * 2 <= len(lines)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.rstrip().split("\t")] if "\t" in line else line.split()


def _has_tag(cells: Sequence[str]) -> bool:
    return any(map(TAG.fullmatch, cells[1:]))


def _is_comment(cells: Sequence[str], width: int) -> bool:
    """The token # can begin a line too, but then it stands alone or has a tag."""
    is_token = TAG.fullmatch(cells[-1]) or (len(cells) == width and _has_tag(cells))
    return cells[0] == "#" and len(cells) > 1 and ("=" in cells or not is_token)


def _sentences(path: Path, encoding: str) -> Iterator[_Sentence]:
    first, document, tokens, width = 0, 0, list[list[str]](), 0
    for number, line in numbered_lines(path, encoding, OTHER_ENCODING):
        cells = _cells(line) if line.strip() else []
        if not cells or (not tokens and _is_comment(cells, width)) or line.startswith(NEW_DOCUMENT):
            if tokens:
                yield _Sentence(first, document, tokens)
            document, tokens = document + line.startswith(NEW_DOCUMENT), []
            continue
        is_header = not width and not HEADINGS.isdisjoint(map(str.lower, cells))
        if len(cells) != (width := width or len(cells)):
            raise UserError(
                f"{path}, line {number}, has {len(cells)} column(s), and the lines before it have "
                f"{width}. CoNLL has a token a line with its tag, and a blank line after each "
                "sentence."
            )
        if not (is_header and width > 1 and not _has_tag(cells)):
            first = first if tokens else number
            tokens.append(cells)
    if tokens:
        yield _Sentence(first, document, tokens)


def _tag_columns(sentences: Sequence[_Sentence], after: int) -> dict[int, str]:
    """Returns the columns that mostly hold tags and have an entity, each with its commonest."""
    found: dict[int, Counter[str]] = {}
    for place in range(after + 1, len(sentences[0].tokens[0])):
        cells = Counter(token[place] for each in sentences for token in each.tokens)
        tags = Counter({cell: count for cell, count in cells.items() if TAG.fullmatch(cell)})
        if 2 * tags.total() > cells.total():
            del tags["O"], tags["o"]
            found |= {place: tags} if tags else {}
    commonest = {place: tags.most_common(1)[0][0] for place, tags in found.items()}
    return {place: tag for place, tag in commonest.items() if tag[2:] not in PHRASES} or commonest


def _places(
    path: Path, sentences: Sequence[_Sentence], options: TableOptions, *, has_tags: bool
) -> dict[str, int]:
    """Finds the columns. Tokens are in the first, unless that numbers them."""
    width = len(sentences[0].tokens[0])
    is_numbered = width > 1 and all(
        cells[0] == str(number) for each in sentences for number, cells in enumerate(each.tokens, 1)
    )
    places = {"tokens": int(is_numbered)}
    for ours, theirs in options.columns.items():
        if ours not in ("tokens", "tags") or theirs not in map(str, range(1, width + 1)):
            raise UserError(
                f"The `columns` of {path} has {ours}: {theirs}. In a CoNLL file, its keys are "
                f"tokens and tags, and its values are the numbers of columns, from 1 to {width}."
            )
        places[ours] = int(theirs) - 1
    if "tags" in places or places["tokens"] == width - 1:
        return places
    candidates = _tag_columns(sentences, places["tokens"])
    if len(candidates) > 1 and has_tags:
        listed = " and ".join(f"{place + 1} (such as {tag})" for place, tag in candidates.items())
        raise UserError(
            f"{path} has tags in the columns {listed}. Name the one to learn, as in "
            f"`columns: {{tags: {min(candidates) + 1}}}` under finetune."
        )
    return places | {"tags": min(candidates, default=width - 1)}


def read_conll(path: Path, options: TableOptions, *, has_tags: bool) -> Table:
    """Reads a CoNLL file. Each cell is a JSON list, with an item for each token."""
    if not (sentences := list(_sentences(path, options.encoding))):
        raise UserError(f"{path} is empty. Name a file with a token and its tag on each line.")
    places = _places(path, sentences, options, has_tags=has_tags)
    if has_tags and "tags" not in places:
        raise UserError(f"{path} has no column of tags. Write each token's tag after it.")
    numbered = [f"column {place + 1}" for place in range(len(sentences[0].tokens[0]))]
    names = {place: name for name, place in places.items()}
    rows = []
    for line, document, tokens in sentences:
        columns = [json.dumps(each, ensure_ascii=False) for each in zip(*tokens, strict=True)]
        row = {name: columns[place] for name, place in places.items()}
        row |= {str(place): cell for place, cell in enumerate(columns)}
        rows.append((line, row | {DOCUMENT: f"{path} {document}"}))
    return Table(
        path,
        rows,
        header=[names.get(place, name) for place, name in enumerate(numbered)],
        used={name: numbered[place] for name, place in places.items()},
        passed_over=[name for place, name in enumerate(numbered) if place not in names],
        unit="the sentence from line",
    )
