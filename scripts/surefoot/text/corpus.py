"""Writes the held-out documents to one file, and the rest as chunks of even size.

A chunk is UTF-8 with a sentence a line, and exactly one blank line after each document. The chunks
depend on the text alone, so everything made from them is the same for any number of jobs.
"""

import hashlib
import io
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import CorpusFacts
from surefoot.text.copies import Index, essence

CHUNK_BYTES = 2_000_000
HELD_OUT = "held_out.txt"
END_OF_DOCUMENT = b"\n"


class Documents(NamedTuple):
    fingerprints: NDArray[np.uint64]
    sizes: NDArray[np.int64]
    lines: int


def spool(lines: Iterable[bytes], seed: int, file: BinaryIO) -> Documents:
    """Writes the text, so that it is unpacked and split only once, and describes its documents."""
    blank = hashlib.blake2b(digest_size=8, key=seed.to_bytes(8))
    fingerprints, ends, content, count = array("Q"), array("q"), blank.copy(), 0
    for line in lines:
        content.update(line)
        file.write(line)
        count += 1
        if line == END_OF_DOCUMENT:
            fingerprints.append(int.from_bytes(content.digest()))
            ends.append(file.tell())
            content = blank.copy()
    return Documents(np.asarray(fingerprints), np.diff(ends, prepend=0), count - len(ends))


def chunk_name(number: int) -> str:
    return f"train-{number:06}.txt"


def held_out_name(named_set: str) -> str:
    """Returns the file of a named set of held-out text. The corpus's own has the name ""."""
    return f"held_out-{named_set}.txt" if named_set else HELD_OUT


def training_chunks(corpus: Artifact) -> Iterator[Path]:
    return map(corpus.file, map(chunk_name, range(corpus.facts_as(CorpusFacts)["chunks"])))


def in_corpus(rows: Iterable[Iterable[str]], corpus: Artifact) -> set[int]:
    """Returns the numbers of the rows of which some text has a copy in the training text."""
    texts = [(number, essence(each)) for number, row in enumerate(rows) for each in row if each]
    lines = (essence(line) for chunk in training_chunks(corpus) for line in chunk_lines(chunk))
    return {texts[found][0] for found in Index([each for _, each in texts]).within(lines)}


def _training_blocks(
    file: BinaryIO, sizes: NDArray[np.int64], is_held_out: NDArray[np.bool_], held_out: BinaryIO
) -> Iterator[bytes]:
    ends = sizes.cumsum()
    file.seek(0)
    for end, size in (*zip(ends[is_held_out], sizes[is_held_out], strict=True), (ends[-1], 0)):
        while left := end - size - file.tell():
            yield file.read(min(left, CHUNK_BYTES))
        held_out.write(file.read(size))


def write_chunks(
    file: BinaryIO, documents: Documents, is_held_out: NDArray[np.bool_], folder: Path
) -> int:
    """Writes the spooled `file` as chunks, and returns the number of training chunks."""
    count, pending = 0, bytearray()
    with (folder / HELD_OUT).open("wb") as held_out:
        for block in _training_blocks(file, documents.sizes, is_held_out, held_out):
            pending += block
            # A chunk ends with its line, and with the blank line after that if there is one.
            while 0 < (end := pending.find(b"\n", CHUNK_BYTES - 1) + 1) < len(pending) - 1:
                end += pending[end : end + 1] == END_OF_DOCUMENT
                (folder / chunk_name(count)).write_bytes(pending[:end])
                del pending[:end]
                count += 1
    (folder / chunk_name(count)).write_bytes(pending)
    return count + 1


def write_small_corpus(sentences: Iterable[str], folder: Path) -> CorpusFacts:
    """Writes one document with nothing held out."""
    lines = [*(f"{line}\n".encode() for line in sentences if line.strip()), END_OF_DOCUMENT]
    documents = spool(lines, 0, file := io.BytesIO())
    chunks = write_chunks(file, documents, np.zeros(1, np.bool_), folder)
    return CorpusFacts(chunks=chunks, training_bytes=int(documents.sizes.sum()))


def chunk_lines(chunk: Path) -> list[str]:
    """Returns a chunk's lines. An empty line ends a document."""
    return chunk.read_bytes().decode().split("\n")[:-1]
