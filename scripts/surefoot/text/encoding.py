"""Text to ids."""

import string
from array import array
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import TokenizerFacts
from surefoot.text import tokenizer
from surefoot.text.normalise import Normaliser
from surefoot.text.symbols import EOD, RESERVED, UNK, WORD_MARK

LONE_PUNCTUATION = set(string.punctuation) - set("'=>")


class Stream(NamedTuple):
    ids: NDArray[np.int32]
    starts_sentence: NDArray[np.bool_]


class Encoder:
    def __init__(
        self, pieces: SentencePieceProcessor, normalise: Normaliser, *, spells_unk: bool = False
    ) -> None:
        """With `spells_unk`, the text `<unk>` is the unknown token, as in WikiText."""
        self.pieces, self.normalise, self.spells_unk = pieces, normalise, spells_unk
        self.vocabulary: list[str] = pieces.id_to_piece(list(range(pieces.vocab_size())))
        self.without_comma = {
            number: self._split_comma(piece)
            for number, piece in enumerate(self.vocabulary)
            if piece.endswith(",") and piece[-2:-1].isdigit()
        }

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        facts = artifact.facts_as(TokenizerFacts)
        normalise = Normaliser(facts["uncased"], facts["strip_marks"])
        pieces = tokenizer.load(artifact.file(tokenizer.MODEL))
        return cls(pieces, normalise, spells_unk="spells_unk" in facts)

    def _split_comma(self, piece: str) -> list[int]:
        """Splits a comma off a number.

        The digit-comma rule: a number is the same pieces with and without a comma after it.
        """
        first, *rest = self.pieces.encode(piece[:-1].replace(WORD_MARK, ""), out_type=str)
        if not piece.startswith(WORD_MARK):
            first = first.removeprefix(WORD_MARK)
        return [self.pieces.piece_to_id(part) for part in (first, *rest, ",") if part]

    def encode(self, lines: Sequence[str], threads: int = 1) -> list[list[int]]:
        if not self.spells_unk:
            return self._encode(lines, threads)
        parted = [line.split(RESERVED[UNK]) for line in lines]
        parts = iter(self._encode([part for line in parted for part in line], threads))
        return [[n for _ in line for n in (UNK, *next(parts))][1:] for line in parted]

    def _encode(self, lines: Sequence[str], threads: int) -> list[list[int]]:
        encoded = self.pieces.encode([self.normalise(line) for line in lines], num_threads=threads)
        split = self.without_comma
        if not split:
            return list(encoded)
        return [
            ids if split.keys().isdisjoint(ids) else [n for i in ids for n in split.get(i, (i,))]
            for ids in encoded
        ]

    def stream(self, lines: Sequence[str], *, use_eod: bool) -> Stream:
        """Encodes lines.

        An empty one ends a document; its `<eod>` belongs to the sentence before.
        """
        flat, places = array("I"), []  # An unsigned array takes a list several times as fast.
        for line, ids in zip(lines, self.encode(lines), strict=True):
            if ids:
                places.append(len(flat))
                flat.fromlist(ids)
            elif not line and use_eod and flat and flat[-1] != EOD:
                flat.append(EOD)
        starts = np.zeros(len(flat), np.bool_)
        starts[places] = True
        return Stream(np.array(flat, np.int32), starts)

    def starts_word(self) -> NDArray[np.bool_]:
        """Marks each id whose piece starts a word."""
        return np.array(
            [p[0] in (WORD_MARK, "<") or p in LONE_PUNCTUATION for p in self.vocabulary]
        )
