"""Reads users' text, holds some documents out, and writes the rest as chunks of even size.

A chunk is UTF-8 with a sentence a line, and exactly one blank line after each document. The chunks
depend on the text alone, so everything made from them is the same for any number of jobs.
"""

import codecs
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from surefoot.errors import UserError

CHUNK_BYTES = 2_000_000
MOST_HELD_OUT_BYTES = 2_000_000
LARGEST_LONE_SHARE = 0.2
HELD_OUT = "held_out.txt"
END_OF_DOCUMENT = b"\n"


def _lines(path: Path, encoding: str) -> Iterator[str]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    way_out = "Set xlnet.corpus.encoding to the file's encoding, or leave the file out."
    number = 0
    try:
        with xopen(path, "rt", encoding=codec, threads=0) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UserError(f"{path}, line {number}, is not {encoding} text. {way_out}")
                yield line
    except UserError:
        raise
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"{path}, line {number}, is not {encoding} text: it has the bytes "
            f"{error.object[error.start : error.end].hex(' ')}. {way_out}"
        ) from error
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        raise UserError(f"{path} cannot be read ({error}). Restore it, or leave it out.") from error


def sentences(files: Sequence[Path], encoding: str) -> Iterator[bytes]:
    """Clean lines. A document ends once, at any run of blank lines or at its file's end."""
    for path in files:
        in_document = False
        for line in _lines(path, encoding):
            if sentence := line.strip():
                in_document = True
                yield sentence.encode() + b"\n"
            elif in_document:
                in_document = False
                yield END_OF_DOCUMENT
        if in_document:
            yield END_OF_DOCUMENT


@dataclass(frozen=True, slots=True)
class Document:
    fingerprint: bytes
    size: int


def survey(lines: Iterator[bytes], seed: int) -> list[Document]:
    blank = hashlib.blake2b(digest_size=8, key=seed.to_bytes(8))
    documents, content, size = [], blank.copy(), 0
    for line in lines:
        content.update(line)
        size += len(line)
        if line == END_OF_DOCUMENT:
            documents.append(Document(content.digest(), size))
            content, size = blank.copy(), 0
    return documents


def choose_held_out(documents: Sequence[Document], share: float) -> set[bytes]:
    """Fingerprints, so that equal documents fall on the same side."""
    sizes: Counter[bytes] = Counter()
    for document in documents:
        sizes[document.fingerprint] += document.size
    room = min(share * sizes.total(), MOST_HELD_OUT_BYTES)
    chosen = set()
    for fingerprint in sorted(sizes):
        if sizes[fingerprint] <= room:
            chosen.add(fingerprint)
            room -= sizes[fingerprint]
    if share and not chosen:  # A few long documents: spare the shortest, if the rest outweigh it.
        shortest = min(sizes, key=sizes.__getitem__)
        if sizes[shortest] <= LARGEST_LONE_SHARE * sizes.total():
            chosen.add(shortest)
    return chosen


def chunk_name(number: int) -> str:
    return f"train-{number:06}.txt"


def write_chunks(lines: Iterator[bytes], is_held_out: Sequence[bool], folder: Path) -> int:
    """`is_held_out` has an entry for each document. Returns the number of training chunks."""
    count, document = 1, 0
    chunk: BinaryIO = (folder / chunk_name(0)).open("wb")
    try:
        with (folder / HELD_OUT).open("wb") as held_out:
            for line in lines:
                if is_held_out[document]:
                    held_out.write(line)
                else:
                    if line != END_OF_DOCUMENT and chunk.tell() >= CHUNK_BYTES:
                        chunk.close()
                        chunk = (folder / chunk_name(count)).open("wb")
                        count += 1
                    chunk.write(line)
                document += line == END_OF_DOCUMENT
    finally:
        chunk.close()
    return count


def chunk_lines(chunk: Path) -> list[str]:
    """An empty line ends a document."""
    return chunk.read_bytes().decode().split("\n")[:-1]
