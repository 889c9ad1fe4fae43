"""Compiled loops that turn a batch into `tf.train.Example` messages."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from surefoot.records.layout import FEATURES

Bytes = NDArray[np.uint8]
NAMES = np.frombuffer("".join(FEATURES).encode(), np.uint8)
NAME_BOUNDS = np.cumsum([0, *map(len, FEATURES)])
LABEL = FEATURES.index("label")


@njit(cache=True)
def _prepend_varint(out: Bytes, place: int, value: int) -> int:
    """Writes all five bytes that a value may need. What comes before it replaces the spare ones.

    A loop over just its own bytes is half as fast, as the processor cannot foresee an id's size.
    """
    size = 1 + (value >> 7 > 0) + (value >> 14 > 0) + (value >> 21 > 0) + (value >> 28 > 0)
    shifted = np.int64(value) << 7 * (5 - size)
    for byte in range(5):
        # An unsigned index spares numba its check for a negative one.
        out[np.uint64(place - 5 + byte)] = (shifted >> 7 * byte) & 127 | (128 if byte < 4 else 0)
    return place - size


@njit(cache=True)
def _wrap(out: Bytes, place: int, end: int, field: int) -> int:
    """Makes out[place:end] the content of a length-delimited protobuf field."""
    place = _prepend_varint(out, place, end - place) - 1
    out[place] = field << 3 | 2
    return place


@njit(cache=True)
def serialise(batch: NDArray[np.int32]) -> tuple[Bytes, NDArray[np.int64]]:
    """Serialises each record as a `tf.train.Example`; record r is out[bounds[r] : bounds[r + 1]].

    Protobuf's own serialiser is many times slower, and does not promise an order of keys. The
    buffer is filled from its end, since a field's length stands before its content.
    """
    out = np.empty(batch.size * 5 + len(batch) * 256, np.uint8)
    bounds = np.empty(len(batch) + 1, np.int64)
    place = bounds[-1] = len(out)
    for row in range(len(batch) - 1, -1, -1):
        for feature in range(batch.shape[1] - 1, -1, -1):
            end = place
            for value in batch[row, feature, : 1 if feature == LABEL else batch.shape[2]][::-1]:
                place = _prepend_varint(out, place, value)
            for field in (1, 3, 2):  # Int64List.value, Feature.int64_list, the map entry's value
                place = _wrap(out, place, end, field)
            name_end = place
            for index in range(NAME_BOUNDS[feature + 1] - 1, NAME_BOUNDS[feature] - 1, -1):
                place -= 1
                out[place] = NAMES[index]
            place = _wrap(out, _wrap(out, place, name_end, 1), end, 1)  # its key, Features.feature
        place = bounds[row] = _wrap(out, place, bounds[row + 1], 1)  # Example.features
    return out, bounds
