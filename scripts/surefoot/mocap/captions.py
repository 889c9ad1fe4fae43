"""Captions: users' tables, their mirror images, and the lines of HumanML3D's `texts/`."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from surefoot.artifacts.tables import read_table
from surefoot.errors import UserError

COLUMNS = {"id": ["id"], "caption": ["caption", "description"], "start": ["start"], "end": ["end"]}
OPPOSITES = {"left": "right", "right": "left", "clockwise": "counterclockwise"}
SIDED = re.compile(
    r"\b(?:(left|right)(?=(?:wards?|most|hand(?:ed)?)?\b)"
    r"|(?:counter|anti)[- ]?clockwise\b|clockwise\b)",
    re.IGNORECASE,
)
TAGS = "tags.json"
UNTAGGED = "X"  # The universal tag for "other"; the evaluator's own word lists still apply.


@dataclass(frozen=True)
class Annotation:
    caption: str
    tokens: tuple[str, ...]
    """Each is `word/TAG`."""
    start: float = 0.0
    end: float = 0.0
    """Seconds. Both 0: the whole clip."""

    @classmethod
    def of(cls, caption: str, start: float = 0.0, end: float = 0.0) -> "Annotation":
        kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in caption.replace("-", ""))
        words = "".join(kept).lower().split()
        return cls(caption, tuple(f"{word}/{UNTAGGED}" for word in words), start, end)

    @classmethod
    def parse(cls, line: str) -> "Annotation":
        """Split from the right, as a caption may hold `#`. Raises `ValueError`."""
        caption, tokens, *times = line.rsplit("#", 3)
        start, end = (0.0 if math.isnan(time) else time for time in map(float, times))
        if not (caption.strip() and tokens.split() and math.isfinite(start + end)):
            raise ValueError("no caption, or no tokens")
        return cls(caption.strip(), tuple(tokens.split()), start, end)

    def line(self) -> str:
        return f"{self.caption}#{' '.join(self.tokens)}#{self.start}#{self.end}\n"


def mirror_caption(caption: str) -> str:
    def opposite(match: re.Match[str]) -> str:
        word, other = match[0], OPPOSITES.get(match[0].lower(), "clockwise")
        return (
            other.upper() if word.isupper() else other.capitalize() if word[0].isupper() else other
        )

    return SIDED.sub(opposite, caption)


def _seconds(cell: str, where: str) -> float:
    try:
        seconds = float(cell.replace(",", ".") or 0)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise UserError(f"{where}: {cell!r} is not a time in seconds, such as 2.5. Correct it.")
    return seconds


def read_captions(path: Path, encoding: str) -> dict[str, list[Annotation]]:
    """By id as the table writes it. An `end` of 0 stands for the take's end."""
    captions: dict[str, list[Annotation]] = {}
    for line, row in read_table(path, COLUMNS, ("id", "caption"), encoding=encoding).rows:
        where = f"{path}, line {line}"
        start, end = (_seconds(row.get(column, ""), where) for column in ("start", "end"))
        if not row["id"]:
            raise UserError(f"{where}, has no id. Fill it in, or delete the row.")
        if end and end <= start:
            raise UserError(f"{where}: end ({end:g}) is not after start ({start:g}). Correct it.")
        annotation, known = (
            Annotation.of(row["caption"], start, end),
            captions.setdefault(row["id"], []),
        )
        if annotation.tokens and annotation not in known:
            known.append(annotation)
    return captions
