"""Chooses the held-out documents, so that none has a copy in training."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from surefoot.text.copies import Index, components, essence
from surefoot.text.corpus import Documents

MOST_HELD_OUT_BYTES = 2_000_000
LARGEST_LONE_SHARE = 0.2
COMPARED_BYTES = 1_000_000
"""A longer document is known by its beginning."""
Mask = NDArray[np.bool_]


def _fill(order: NDArray[np.uint64], sizes: NDArray[np.int64], room: float, most: float) -> Mask:
    """Takes the documents of equal `order` together, as long as they fit into `room`.

    If none fit, it takes the smallest such group, unless that is larger than `most`.
    """
    _, groups = np.unique(order, return_inverse=True)
    totals = np.bincount(groups, sizes)
    chosen = np.zeros(len(totals), np.bool_)
    for group in np.flatnonzero(totals <= room):
        if totals[group] <= room:
            chosen[group] = True
            room -= totals[group]
    if not chosen.any() and totals.min() <= most:
        chosen[totals.argmin()] = True
    return chosen[groups]


def _essences(file: BinaryIO, documents: Documents, numbers: Iterable[int]) -> Iterator[str]:
    ends = documents.sizes.cumsum()
    for number in numbers:
        file.seek(ends[number] - documents.sizes[number])
        yield essence(
            file.read(min(documents.sizes[number], COMPARED_BYTES)).decode(errors="ignore")
        )


def _with_copies(
    file: BinaryIO, documents: Documents, chosen: Mask
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns the numbers of the chosen documents and of their copies, and each one's group."""
    numbers = np.flatnonzero(chosen).tolist()
    # Documents that are equal are looked for once, however many they are.
    texts: dict[str, int] = {}
    kinds = [texts.setdefault(text, len(texts)) for text in _essences(file, documents, numbers)]
    places = {number: len(texts) + place for place, number in enumerate(numbers)}
    links = list(zip(kinds, places.values(), strict=True))
    everything = _essences(file, documents, range(len(chosen)))
    for kind, number in Index(list(texts)).copies_in(everything):
        links.append((kind, places.setdefault(number, len(texts) + len(places))))
    groups = components(len(texts) + len(places), links)[len(texts) :]
    return np.array(list(places), np.int64), np.array(groups, np.int64)


def choose_held_out(file: BinaryIO, documents: Documents, share: float) -> tuple[Mask, bool]:
    """Marks the held-out documents of the spooled `file`, and says if copies stay apart."""
    if not share:
        return np.zeros(len(documents.sizes), np.bool_), True
    total = documents.sizes.sum()
    limits = min(share * total, MOST_HELD_OUT_BYTES), LARGEST_LONE_SHARE * total
    first = _fill(documents.fingerprints, documents.sizes, *limits)
    if not first.any():
        return first, True
    numbers, groups = _with_copies(file, documents, first)
    if first[numbers].all():
        return first, True
    order = np.full(groups.max() + 1, np.iinfo(np.uint64).max)
    np.minimum.at(order, groups, documents.fingerprints[numbers])
    chosen = np.zeros_like(first)
    chosen[numbers] = _fill(order[groups], documents.sizes[numbers], *limits)
    # A copy can have copies of its own. Such a chain goes back to training whole.
    numbers, groups = _with_copies(file, documents, chosen)
    chosen[numbers[np.isin(groups, groups[~chosen[numbers]])]] = False
    return (chosen, True) if chosen.any() else (first, False)
