"""Whether captions are English, and whether a text encoder reads anything else."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from surefoot.captions.english import COMMON, SHARED, words_of
from surefoot.disk import read_json

MOST_FOREIGN = 0.2
LAST_OF_LATIN_1 = "\xff"
FOREIGN_SIDES = re.compile(
    r"\b(?:link(?:s\w*|e[mnrs]?|er\w+)|recht\w*|\w*uhrzeiger\w*|gauches?|droite?s?|\w*horaires?"
    r"|izquierd\w+|derech\w+|\w*h?or[aá]ri[oa]|sinistr[aeio]|destr[aeio]|esquerd\w+|direit\w+"
    r"|esquerr\w+|dret\w*|v[äe]nst(?:er|r[ae])\w*|h[öø](?:ger|gra|jre|yre)\w*"
    r"|(?:v|do)?(?:lew|lev|praw|prav)(?:[aąáeéouyýi]|ou|ej|ym)|vase[nm]\w*|oikea\w*|balra|jobb\w*"
    r"|sol[ae]?|sağ\w*|st[aâ]ng[aă]|dreapt\w+|kiri|kanan|trái|phải|hidari|migi)\b"
)


def _english_share(words: list[str]) -> float:
    return sum(word in COMMON for word in words) / max(len(words), 1)


@dataclass(frozen=True)
class Language:
    """The language of a set of captions: as the config states it, or else as their words show."""

    stated: str = "auto"
    is_mostly_english: bool = True

    @classmethod
    def of(cls, captions: Iterable[str], stated: str) -> Self:
        found = [_english_share(words_of(caption)) > 0 for caption in captions]
        return cls(stated, 2 * sum(found) > len(found))

    def is_english(self, caption: str) -> bool:
        """A short name such as `cartwheel` shows no language, and takes that of the others."""
        if self.stated != "auto":
            return self.stated == "en"
        words, letters = words_of(caption), "".join(filter(str.isalpha, caption))
        if FOREIGN_SIDES.search(" ".join(words)) or max(letters, default="") > LAST_OF_LATIN_1:
            return False
        if self.is_mostly_english and letters.isascii():
            hints = sum(word in SHARED or word.endswith("ing") for word in words)
            are_names = all(len(words_of(part)) < 3 for part in caption.split(","))
            return are_names or hints > 1 or _english_share(words) > 0
        return _english_share(words) >= 1 / 2

    def is_surely_foreign(self, caption: str) -> bool:
        """Unlike `is_english`, this gives a bare name the benefit of the doubt."""
        if not Language(self.stated).is_english(caption):
            return True
        words, is_doubted = words_of(caption), self.stated == "auto" and not self.is_mostly_english
        return is_doubted and len(words) >= 3 and not _english_share(words)


def foreign_captions(captions: Sequence[str], stated: str) -> list[str]:
    """Lists the captions that are surely not English, if they are more than a few."""
    foreign = list(filter(Language.of(captions, stated).is_surely_foreign, captions))
    return foreign if len(foreign) > MOST_FOREIGN * len(captions) else []


SMALLEST_MULTILINGUAL_VOCABULARY = 100_000
ENGLISH_WORDS = {"person", "walks", "forward", "slowly", "raises", "shoulder", "knees"}


def reads_only_english(folder: Path) -> bool:
    """Returns whether the vocabulary is too small for many languages, and has English words."""
    if read_json(folder / "config.json").get("vocab_size", 0) >= SMALLEST_MULTILINGUAL_VOCABULARY:
        return False
    entries = read_json(folder / "tokenizer.json").get("model", {}).get("vocab", [])
    # A vocabulary maps pieces to ids, or lists them with scores. Some mark a word's start.
    pieces = (entry if isinstance(entry, str) else entry[0] for entry in entries)
    return {piece.lstrip("▁Ġ") for piece in pieces} >= ENGLISH_WORDS
