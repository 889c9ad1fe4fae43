"""The fingerprints of a pretraining's text, which are hashes of runs of tokens."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surefoot.disk.fingerprints import MOST_HASHES, STRIDE, Fingerprints, Hashes, hashes_of

if TYPE_CHECKING:  # The image that searches tables cannot read records.
    from surefoot.records.reading import RecordSet

TOKENS = 8
LEAST_SHARE = 0.75
"""The share of a text's runs that must match. Records cut some texts, and a word may differ."""


def runs_in(ids: NDArray[np.int64], stride: int = 1) -> Hashes:
    return hashes_of(sliding_window_view(ids, TOKENS, axis=-1)[..., ::stride, :]).ravel()


def fingerprints_of(records: "RecordSet", most_hashes: int = MOST_HASHES) -> Fingerprints:
    """Covers the passes in turn, as far as the limit allows."""
    files = sorted(filter(len, records.splits["train"]), key=lambda file: file.pass_id)
    found, room = list[Hashes](), most_hashes
    for file in files:
        found.append(runs_in(records.forward_text(file, STRIDE * room), STRIDE)[:room])
        if not (room := room - len(found[-1])):
            return Fingerprints.of(found, is_whole=file.pass_id > files[0].pass_id)
    return Fingerprints.of(found)


def was_trained_on(ids: Sequence[int], fingerprints: Fingerprints) -> bool:
    """A text of fewer than 11 tokens may go unnoticed."""
    if len(ids) < TOKENS:
        return False
    held = fingerprints.hold(runs_in(np.array(ids)))
    return any(held[start::STRIDE].mean() >= LEAST_SHARE for start in range(min(STRIDE, len(held))))
