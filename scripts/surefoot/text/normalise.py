"""What happens to a line before SentencePiece sees it, in training and in encoding alike."""

import sys
import unicodedata
from dataclasses import dataclass
from functools import cache


@cache
def combining_marks() -> dict[int, None]:
    """Returns the characters of a non-zero combining class, which differs from category Mn."""
    return dict.fromkeys(c for c in range(sys.maxunicode + 1) if unicodedata.combining(chr(c)))


@dataclass(frozen=True)
class Normaliser:
    uncased: bool
    strip_marks: bool

    def __call__(self, line: str) -> str:
        if "  " in line or not line.isprintable():  # Most lines have nothing but single spaces.
            line = " ".join(line.split())
        line = line.strip().replace("``", '"').replace("''", '"')
        if self.strip_marks and not line.isascii():
            line = unicodedata.normalize("NFKD", line).translate(combining_marks())
        return line.lower() if self.uncased else line
