"""Texts as a model's inputs, between the special tokens that its tokenizer puts around them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer


class Window(NamedTuple):
    """One input of the model. A long example may have several."""

    ids: np.ndarray
    seg_id: np.ndarray
    text: range = range(0)
    """Where the first text's tokens lie."""
    places: np.ndarray = np.zeros((0, 2), int)
    """Ties those tokens to the example's words or characters, for heads that read every token."""
    is_truncated: bool = False

    @property
    def cls(self) -> int:
        """Returns the place of the token that stands for the whole: the first, or else the last."""
        return 0 if self.text.start else len(self.ids) - 1


@lru_cache(2)
def _template(tokenizer: "Tokenizer", texts: int) -> "Encoding":
    return tokenizer.encode("a", "a" if texts > 1 else None)


def window_of(tokenizer: "Tokenizer", *texts: Sequence[int]) -> Window:
    """Wraps the ids of one text, or of two, as the tokenizer would."""
    template, ids, seg_id = _template(tokenizer, len(texts)), list[int](), list[int]()
    tokens = zip(template.sequence_ids, template.type_ids, template.ids, strict=True)
    for (text, segment), special in groupby(tokens, lambda token: token[:2]):
        part = [token for *_, token in special] if text is None else texts[text]
        ids += part
        seg_id += [segment] * len(part)
    start = template.sequence_ids.index(0)
    return Window(np.array(ids), np.array(seg_id), range(start, start + len(texts[0])))
