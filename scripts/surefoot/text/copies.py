"""Finds texts that are the same but for a few characters, in a stream of any length.

Each wanted text is indexed by some of its blocks. A few edits leave most blocks whole, so only
where two of them recur in step is the edit distance worked out.
"""

import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

CHARACTERS_AN_EDIT = 20
"""Copies differ in at most one of this many characters. Shorter texts must be equal."""
MOST_EDITS = 32
BLOCK_SIZES = {8: CHARACTERS_AN_EDIT, 16: 96, 32: 512}
"""The shortest text that is indexed by blocks of each size."""
MOST_BLOCKS = 16
MOST_TEXTS_A_BLOCK = 32
"""A block that more texts share is a stock phrase, and tells none of them apart."""
BATCH_CHARACTERS = 200_000
FILTER_BITS = 23
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@cache
def _is_kept() -> NDArray[np.bool_]:
    """Marks each code point that is no punctuation, separator or control character."""
    categories = map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))
    return np.array([name[0] not in "PZC" for name in categories])


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def essence(text: str) -> str:
    """Returns the text without its letter case, spaces and punctuation."""
    codes = _code_points(unicodedata.normalize("NFKC", text).casefold())
    return codes.compress(_is_kept().take(codes)).tobytes().decode("utf-32-le") or text.strip()


def _matches(text: str, wanted: str, edits: int, *, whole: bool) -> bool:
    """Tells whether so many edits turn `wanted` into the `whole` of `text`, or a part near its
    start.

    This is Ukkonen's algorithm: `reached` holds how far each diagonal gets with the edits so far.
    """
    if text == wanted or (not whole and wanted in text):
        return True
    starts = 1 if whole else 2 * edits + 1
    reached = dict.fromkeys(range(starts), -1)
    for spent in range(edits + 1):
        before, reached = reached, {}
        for shift in range(-spent, starts + spent):
            at = max(
                before.get(shift, -2) + 1, before.get(shift + 1, -2) + 1, before.get(shift - 1, -1)
            )
            end = min(len(wanted), len(text) - shift)
            at = min(at, end)
            while at < end and wanted[at] == text[at + shift]:
                at += 1
            if at == len(wanted) and (not whole or at + shift == len(text)):
                return True
            reached[shift] = at
    return False


def _block_hashes(text: str) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    """Yields, for each size, the hash of the block that starts at each character."""
    hashes = _code_points(text).astype(np.uint64)
    for half in (1, 2, 4, 8, 16):
        hashes = (hashes[:-half] * MULTIPLIER + hashes[half:]) * MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        if 2 * half in BLOCK_SIZES:
            yield 2 * half, hashes


def _batches(texts: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields runs of texts, each with the number of its first."""
    first, batch, size = 0, list[str](), 0
    for text in texts:
        batch.append(text)
        if (size := size + len(text) + 1) >= BATCH_CHARACTERS:
            yield first, batch
            first, batch, size = first + len(batch), [], 0
    if batch:
        yield first, batch


def _lengths(texts: Sequence[str]) -> Numbers:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def _ranks(counts: Numbers) -> Numbers:
    """Returns 0 to n - 1 for each count n, in one array."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _blocks(texts: Sequence[str]) -> Iterator[Numbers]:
    """Yields [3, blocks]: each block's hash, the number of its text, and its place in that."""
    yield np.zeros((3, 0), np.int64)
    for first, batch in _batches(texts):
        lengths = _lengths(batch)
        starts = lengths.cumsum() - lengths
        sizes = np.array([0, *BLOCK_SIZES])[np.digitize(lengths, list(BLOCK_SIZES.values()))]
        for size, hashes in _block_hashes("".join(batch)):
            counts = np.minimum(lengths // size, MOST_BLOCKS) * (sizes == size)
            owners = np.repeat(np.arange(len(batch)), counts)
            places = _ranks(counts) * (lengths[owners] - size) // (counts[owners] - 1)
            yield np.stack([hashes[starts[owners] + places].view(np.int64), first + owners, places])


class Index:
    """The texts that are looked for. These, and those that are searched, are `essence`s."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts, self.lengths = texts, _lengths(texts)
        self.edits = np.minimum(self.lengths // CHARACTERS_AN_EDIT, MOST_EDITS)
        self.numbers: dict[str, list[int]] = {}
        for number, text in enumerate(texts):
            self.numbers.setdefault(text, []).append(number)
        blocks = np.hstack(list(_blocks(texts)))
        _, alike, counts = np.unique(blocks[0], return_inverse=True, return_counts=True)
        shared, rarest = counts[alike], np.full(len(texts), blocks.shape[1])
        np.minimum.at(rarest, blocks[1], shared)
        blocks = blocks[:, shared <= np.maximum(MOST_TEXTS_A_BLOCK, rarest[blocks[1]])]
        self.hashes, self.owners, self.places = blocks[:, blocks[0].argsort()]
        kept = np.bincount(self.owners, minlength=len(texts))
        self.one_block_suffices = kept < np.minimum(self.edits + 2, MOST_BLOCKS // 2)
        self.filter = np.zeros(2**FILTER_BITS, np.bool_)
        self.filter[self.hashes >> (64 - FILTER_BITS)] = True

    def _candidates(self, text: str) -> Iterator[tuple[Numbers, Numbers]]:
        """Yields the numbers of wanted texts, and about where in `text` each would start."""
        for offset in range(0, len(text), BATCH_CHARACTERS):
            part = text[offset : offset + BATCH_CHARACTERS + max(BLOCK_SIZES)]
            for _, unsigned in _block_hashes(part):
                hashes = unsigned[:BATCH_CHARACTERS].view(np.int64)
                hits = np.flatnonzero(self.filter[hashes >> (64 - FILTER_BITS)])
                first = self.hashes.searchsorted(hashes[hits])
                counts = self.hashes.searchsorted(hashes[hits], "right") - first
                blocks = np.repeat(first, counts) + _ranks(counts)
                yield self.owners[blocks], offset + np.repeat(hits, counts) - self.places[blocks]

    def _confirmed(self, found: Sequence[tuple[Numbers, Numbers]]) -> Iterator[tuple[int, int]]:
        """Yields each wanted text and the place at which two of its blocks say that it starts.

        A block is a short run of characters. One may match by chance, and to compare the whole text
        at every such place would be slow.
        """
        if not found:
            return
        owners, starts = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((starts, owners))
        owners, starts = owners[order], starts[order]
        follows = (np.diff(owners, prepend=-1) == 0) & (
            np.diff(starts, prepend=0) <= self.edits[owners]
        )
        kept = ~follows & (np.roll(follows, -1) | self.one_block_suffices[owners])
        yield from zip(owners[kept].tolist(), starts[kept].tolist(), strict=True)

    def copies_in(self, others: Iterable[str]) -> Iterator[tuple[int, int]]:
        """Yields the number of a wanted text and of one of `others` that is a copy of it."""
        # A copy has nearly the same length, so texts of any other need not be searched.
        sizes = zip(self.lengths.tolist(), self.edits.tolist(), strict=True)
        possible = {n for size, edits in set(sizes) for n in range(size - edits, size + edits + 1)}
        for first, every in _batches(others):
            for number, text in enumerate(every, first):
                yield from ((wanted, number) for wanted in self.numbers.get(text, ()))
            batch = [text if len(text) in possible else "" for text in every]
            lengths, found = _lengths(batch), []
            begins = lengths.cumsum() - lengths
            for owners, starts in self._candidates("".join(batch)):
                edits = self.edits[owners]
                at = np.maximum(0, begins.searchsorted(starts + edits, "right") - 1)
                fits = abs(starts - begins[at]) <= edits
                fits &= abs(lengths[at] - self.lengths[owners]) <= edits
                found.append((owners[fits], begins[at[fits]]))
            for wanted, start in self._confirmed(found):
                other = int(begins.searchsorted(start, "right")) - 1
                ours, theirs = self.texts[wanted], batch[other]
                if ours != theirs and _matches(theirs, ours, self.edits[wanted], whole=True):
                    yield wanted, first + other

    def within(self, lines: Iterable[str]) -> set[int]:
        """Finds the wanted texts that occur in `lines`, wherever those break. A blank ends a
        document.

        A text of a few words occurs anywhere by chance, so it must be a whole line or document.
        """
        found: set[int] = set()
        longest, tail, document = int(self.lengths.max(initial=0)) + MOST_EDITS, "", ""
        for _, batch in _batches(lines):
            for line in batch:
                found.update(self.numbers.get(line or document, ()))
                document = (document + line)[:CHARACTERS_AN_EDIT] if line else ""
            text = tail + "".join(batch)
            for wanted, start in self._confirmed(list(self._candidates(text))):
                if wanted not in found and self._starts_near(wanted, text, start):
                    found.add(wanted)
            tail = text[-longest:]
        return found

    def _starts_near(self, wanted: int, text: str, start: int) -> bool:
        ours, edits = self.texts[wanted], int(self.edits[wanted])
        theirs = text[max(0, start - edits) : max(0, start + len(ours) + 2 * edits)]
        return _matches(theirs, ours, edits, whole=False)


def components(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """Returns, for each number below `count`, the least that the links connect it with."""
    parents = list(range(count))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = number = parents[parents[number]]
        return number

    for link in links:
        low, high = sorted(map(root, link))
        parents[high] = low
    return list(map(root, range(count)))
