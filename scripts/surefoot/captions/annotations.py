"""The lines of HumanML3D's `texts/`."""

import math
import sys
import unicodedata
from dataclasses import dataclass

TAGS = "tags.json"
UNTAGGED = "X"  # The universal tag for "other"; the evaluator's own word lists still apply.


@dataclass(frozen=True, slots=True)
class Annotation:
    caption: str
    tokens: tuple[str, ...]
    """The caption's words, each as `word/TAG`."""
    start: float = 0.0
    end: float = 0.0
    """When the caption ends, in seconds. If `start` and `end` are 0, it covers the whole clip."""

    @classmethod
    def of(cls, caption: str, start: float = 0.0, end: float = 0.0) -> "Annotation":
        kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in caption.replace("-", ""))
        words = "".join(kept).lower().split()
        return cls(caption, tuple(sys.intern(f"{word}/{UNTAGGED}") for word in words), start, end)

    @classmethod
    def parse(cls, line: str) -> "Annotation":
        """Parses a line from the right, as a caption may hold `#`. Raises `ValueError`."""
        caption, tokens, *times = line.rsplit("#", 3)
        start, end = (0.0 if math.isnan(time) else time for time in map(float, times))
        if not (caption.strip() and tokens.split() and math.isfinite(start + end)):
            raise ValueError("no caption, or no tokens")
        return cls(caption.strip(), tuple(tokens.split()), start, end)

    def line(self) -> str:
        return f"{self.caption}#{' '.join(self.tokens)}#{self.start}#{self.end}\n"
