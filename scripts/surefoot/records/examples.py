"""Compiled loops that draw each record's segments and targets."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from surefoot.config.sections.xlnet import SEPARATORS
from surefoot.text.symbols import CLS, SEP

Ids = NDArray[np.int32]
Flags = NDArray[np.bool_]
# Spans have 1 to 5 words, n with probability proportional to 1/n.
SPAN_ODDS = np.cumsum(1 / np.arange(1, 6)) / np.sum(1 / np.arange(1, 6))
# In scripts without spaces a "word" is a whole clause; such runs count piece by piece.
LONGEST_WORD = 8
TRIES = 16


@njit(cache=True)
def reseed(seed: int) -> None:
    np.random.seed(seed)


@njit(cache=True)
def _kept_of_a(a: int, b: int, room: int) -> int:
    """Returns A's length once the longer segment has been trimmed, token by token, to `room`."""
    return min(a, max(room - b, (room + 1) // 2))


@njit(cache=True)
def _segments(starts: Flags, offset: int, start: int, room: int) -> tuple[int, int, int]:
    """Returns A's length, B's place in the row, and the label. B has the rest of `room`."""
    last = len(starts) - 1  # B must leave a successor for `target`.
    cuts = np.flatnonzero(starts[start + 1 : start + room]) + start + 1
    end = start + room
    while end < last and not starts[end]:
        end += 1
    cut = cuts[np.random.randint(0, len(cuts))] if len(cuts) else end
    if len(cuts) == 0 or np.random.random() < 0.5:
        wanted = max(1, room - (cut - start))
        for attempt in range(2 * TRIES):
            left = np.random.randint(0, last - wanted + 1)
            right = left + wanted
            while left > 0 and not starts[left]:
                left -= 1
            while right < last and not starts[right]:
                right += 1
            a = _kept_of_a(cut - start, right - left, room)
            # A B that repeats this record's text, or the memory's, would reveal targets.
            own = offset - (start - offset + room if attempt < TRIES else 0)
            if left + room - a <= own or left >= start + a:
                return a, left, 0
        if len(cuts) == 0:  # The row has no other text to offer, so B continues A.
            cut = start + np.random.randint(1, room)
    return _kept_of_a(cut - start, end - cut, room), cut, 1


@njit(cache=True)
def _word_bounds(ids: Ids, starts_word: Flags) -> NDArray[np.int64]:
    """Returns where each word starts, and then the end. Pieces before the first are no word."""
    bounds = np.empty(len(ids) + 1, np.int64)
    count, first = 0, 0
    for place in range(1, len(ids) + 1):
        after_separator = ids[place - 1] == SEP or ids[place - 1] == CLS
        if place == len(ids) or starts_word[ids[place]] or after_separator:
            if place - first > LONGEST_WORD:
                for piece in range(first, place):
                    bounds[count] = piece
                    count += 1
            elif first > 0 or starts_word[ids[0]]:
                bounds[count] = first
                count += 1
            first = place
    bounds[count] = len(ids)
    return bounds[: count + 1]


@njit(cache=True)
def choose_targets(ids: Ids, starts_word: Flags, goal: int, alpha: int, beta: int) -> Flags:
    """Marks exactly `goal` positions, never a separator: spans of words, then single pieces."""
    chosen = np.zeros(len(ids), np.bool_)
    bounds = _word_bounds(ids, starts_word)
    words, cursor, missing = len(bounds) - 1, 0, goal
    while missing and cursor < words:
        span = min(int(np.searchsorted(SPAN_ODDS, np.random.random())) + 1, missing)
        context = span * alpha // beta
        first = cursor + np.random.randint(0, context)
        for word in range(first, min(first + span, words)):
            begin, end = bounds[word], bounds[word + 1]
            if end - begin > missing or ids[begin] == SEP or ids[begin] == CLS:
                break
            chosen[begin:end] = True
            missing -= end - begin
        cursor += span + context
    while missing:
        place = np.random.randint(0, len(ids))
        if not chosen[place] and ids[place] != SEP and ids[place] != CLS:
            chosen[place] = True
            missing -= 1
    return chosen


@njit(cache=True)
def draw_batch(
    rows: Ids,
    starts_sentence: Flags,
    backwards: Flags,
    starts_word: Flags,
    offset: int,
    sizes: tuple[int, int, int, int, int],
) -> Ids:
    """Returns [rows, feature, seq_len] in the order of `FEATURES`; `label` fills one place."""
    seq_len, reuse_len, num_predict, alpha, beta = sizes
    room, start = seq_len - reuse_len - SEPARATORS, offset + reuse_len
    batch = np.zeros((len(rows), 5, seq_len), np.int32)
    for number in range(len(rows)):
        row, record = rows[number], batch[number]
        ids = record[0]
        is_masked = record[1]
        label = record[2]
        seg_id = record[3]
        target = record[4]
        a, b_start, label[0] = _segments(starts_sentence[number], offset, start, room)
        first_sep, b = reuse_len + a, room - a
        for place in range(first_sep):
            ids[place], target[place] = row[offset + place], row[offset + place + 1]
        for place in range(b + 1):
            ids[first_sep + 1 + place] = target[first_sep + place] = row[b_start + place]
            seg_id[first_sep + 1 + place] = 1
        ids[first_sep] = ids[-2] = SEP
        ids[-1] = target[-2] = target[-1] = CLS
        seg_id[-1] = 2
        for begin, end, goal in (
            (0, reuse_len, (num_predict + 1) // 2),
            (reuse_len, seq_len, num_predict // 2),
        ):
            # Words are found in reading order.
            step = -1 if backwards[number] else 1
            chosen = choose_targets(ids[begin:end][::step].copy(), starts_word, goal, alpha, beta)
            for place in range(end - begin):
                is_masked[end - 1 - place if backwards[number] else begin + place] = chosen[place]
    return batch
