"""Word vectors in the benchmark's `our_vab` files, and captions as rows of them."""

import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.captions.annotations import Annotation
from surefoot.config.inputs.artifacts import WORD_VECTOR_FILES
from surefoot.disk.arrays import Floats
from surefoot.errors import UserError

MOST_WORDS = 20
MARKERS = START, END, UNKNOWN = "sos", "eos", "unk"
TAGS = ("VERB", "NOUN", "DET", "ADP", "NUM", "AUX", "PRON", "ADJ", "ADV")
LISTED = (
    "anticlockwise back backward clockwise counterclockwise curve down forward left "
    "right straight up",
    "arm chin eye face feet foot hand knee leg mouth shoulder thigh waist",
    "ball baseball basketball car chair dumbbell floor handrail stair window",
    "balance bend bring climb dance flap hop jog jump kick kneel lean lift lower pick put raise "
    "rotate rub run shuffle sit spin spread squat stand stop stroll stumble swing throw turn "
    "walk wash",
    "angrily angry careful carefully fast happily happy quickly sad sadly slow slowly",
)
"""Places, body parts, objects, actions and manners: classes that win over a word's tag."""
CLASS_OF_WORD = {w: len(TAGS) + i for i, words in enumerate(LISTED) for w in words.split()}
OTHER = len(TAGS) + len(LISTED)
CLASSES = OTHER + 1


class Texts(NamedTuple):
    """Encoded captions: [texts, 22] for words and tags, and [texts] for the lengths."""

    rows: NDArray[np.int64]
    classes: NDArray[np.int64]
    lengths: NDArray[np.int64]


class _PlainData(pickle.Unpickler):
    """Unpickles only lists, dicts, strings and numbers: a downloaded file must not run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def word_and_tag(token: str) -> tuple[str, str]:
    word, slash, tag = token.rpartition("/")
    return (word, tag) if slash else (token, "")


def vocabulary_of(annotations: Iterable[Annotation]) -> list[str]:
    words = {word_and_tag(token)[0] for note in annotations for token in note.tokens}
    return [*MARKERS, *sorted(words - set(MARKERS))]


@dataclass(frozen=True)
class WordVectors:
    vectors: Floats
    row_of: dict[str, int]

    @classmethod
    def of(cls, words: Sequence[str], vectors: Floats) -> Self:
        return cls(vectors.astype(np.float32), {word: row for row, word in enumerate(words)})

    @classmethod
    def read(cls, folder: Path) -> Self:
        data, index, _ = (folder / name for name in WORD_VECTOR_FILES)
        try:
            vectors = np.load(data).astype(np.float32)
            with index.open("rb") as file:
                row_of = dict(_PlainData(file).load())
            used = vectors[[*row_of.values(), *(row_of[marker] for marker in MARKERS)]]
            if used.ndim != 2 or not np.isfinite(used).all():
                raise ValueError("the vectors are no finite matrix")
        except (pickle.UnpicklingError, ValueError, TypeError, LookupError, EOFError) as error:
            raise UserError(
                f"{data} and {index.name} are not word vectors with an index that has "
                f"{', '.join(MARKERS)} ({error!r}). Download them again."
            ) from error
        return cls(vectors, row_of)

    def save(self, folder: Path) -> None:
        data, index, words = (folder / name for name in WORD_VECTOR_FILES)
        np.save(data, self.vectors)
        index.write_bytes(pickle.dumps(self.row_of, protocol=4))
        words.write_bytes(pickle.dumps(list(self.row_of), protocol=4))

    def _look_up(self, token: str) -> tuple[int, int]:
        word, tag = word_and_tag(token)
        if word not in self.row_of:
            return self.row_of[UNKNOWN], OTHER
        return self.row_of[word], CLASS_OF_WORD.get(word, TAGS.index(tag) if tag in TAGS else OTHER)

    def encode(self, captions: Sequence[Sequence[str]]) -> Texts:
        """Encodes captions, each given as its `word/TAG` tokens."""
        wrapped = [[START, *tokens[:MOST_WORDS], END] for tokens in captions]
        filled = [tokens + [UNKNOWN] * (MOST_WORDS + 2 - len(tokens)) for tokens in wrapped]
        pairs = np.array([[self._look_up(token) for token in tokens] for tokens in filled])
        return Texts(pairs[..., 0], pairs[..., 1], np.array(list(map(len, wrapped))))
