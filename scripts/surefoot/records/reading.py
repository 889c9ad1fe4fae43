"""Reads any batch of verified records by its offset, without TensorFlow."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, message, message_factory, text_format
from numpy.typing import NDArray

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import RecordIndexFacts
from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.errors import UserError
from surefoot.records.layout import FRAME_BYTES, HEADER_BYTES, reversed_rows

# The part of tf.train.Example that records use. On the wire, a map is a list of entries.
EXAMPLE_SCHEMA = """
name: "example.proto"
message_type { name: "Example" field { name: "features" number: 1 type_name: ".Features" } }
message_type { name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: ".Entry" } }
message_type { name: "Entry" field { name: "key" number: 1 type: TYPE_BYTES }
  field { name: "value" number: 2 type_name: ".Feature" } }
message_type { name: "Feature" field { name: "int64_list" number: 3 type_name: ".Int64List" } }
message_type { name: "Int64List"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
"""
Example: Any = message_factory.GetMessages(
    [text_format.Parse(EXAMPLE_SCHEMA, descriptor_pb2.FileDescriptorProto())]
)["Example"]


class Records(NamedTuple):
    """Arrays of [rows, seq_len], named as the features are."""

    input: NDArray[np.int64]
    seg_id: NDArray[np.int64]
    is_masked: NDArray[np.int64]


def masked_crc(data: bytes) -> int:
    crc = int(google_crc32c.value(data))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _payloads(data: bytes) -> Iterator[bytes]:
    place = 0
    while place < len(data):
        (length,) = struct.unpack_from("<Q", data, place)
        if place + length + FRAME_BYTES > len(data):
            raise ValueError("a record is cut short")
        payload = data[place + HEADER_BYTES : place + HEADER_BYTES + length]
        if struct.unpack_from("<I", data, place + HEADER_BYTES + length)[0] != masked_crc(payload):
            raise ValueError("a checksum is wrong")
        yield payload
        place += length + FRAME_BYTES


def parse(data: bytes, rows: int, seq_len: int) -> Records:
    """Parses a batch. Raises `ValueError` unless `data` is exactly that many whole records."""
    try:
        examples = [
            {e.key: e.value.int64_list.value for e in Example.FromString(payload).features.feature}
            for payload in _payloads(data)
        ]
    except (struct.error, message.DecodeError) as error:
        raise ValueError("a record does not parse") from error
    columns = [[list(e.get(name.encode(), ())) for e in examples] for name in Records._fields]
    if len(examples) != rows or any(len(row) != seq_len for column in columns for row in column):
        raise ValueError("the records have other shapes")
    return Records(*np.array(columns, np.int64))


@dataclass(frozen=True)
class RecordFile:
    path: Path
    pass_id: int
    offsets: NDArray[np.int64]
    targets: NDArray[np.int64]
    layout: RecordLayout

    def __len__(self) -> int:
        return len(self.targets)

    def read(self, batch: int, rows: range) -> Records:
        first = batch * self.layout.batch_size
        start, end = (int(self.offsets[first + row]) for row in (rows.start, rows.stop))
        with self.path.open("rb") as file:
            file.seek(start)
            data = file.read(end - start)
        try:
            return parse(data, len(rows), self.layout.seq_len)
        except ValueError as error:
            raise UserError(
                f"{self.path}, batch {batch}, has changed since it was verified: {error}. "
                "Restore the file, or write the records again."
            ) from error


class RecordSet:
    """The files of a records folder, through the index that its verification wrote."""

    def __init__(self, folder: Path, index: Artifact) -> None:
        facts = index.facts_as(RecordIndexFacts)
        self.layout = RecordLayout.model_validate(facts["layout"])
        self.vocab_size = facts["vocab_size"]
        self.unigram_counts: NDArray[np.int64] = np.load(index.file("unigram_counts.npy"))
        self.splits: dict[str, list[RecordFile]] = {"train": [], "dev": [], "test": []}
        offsets = np.load(index.file("offsets.npy"), mmap_mode="r")
        targets = np.load(index.file("targets.npy"))
        for entry in facts["files"]:
            batches, ends = entry["batches"], entry["batches"] * self.layout.batch_size + 1
            path = folder / "tfrecords" / entry["name"]
            file = RecordFile(
                path, entry["pass_id"], offsets[:ends], targets[:batches], self.layout
            )
            self.splits[entry["split"]].append(file)
            offsets, targets = offsets[ends:], targets[batches:]

    @property
    def rows_a_pass(self) -> float:
        """Returns how many training records hold the corpus once."""
        files = self.splits["train"]
        return self.layout.batch_size * sum(map(len, files)) / len({f.pass_id for f in files})

    def forward_text(self, file: RecordFile, most_tokens: int) -> NDArray[np.int64]:
        """Returns the start of the text of a file's forward rows, as [rows, tokens]."""
        layout, is_forward = self.layout, ~reversed_rows(self.layout)
        count = min(len(file), 2 + most_tokens // (int(is_forward.sum()) * layout.reuse_len))
        ids = [file.read(n, range(layout.batch_size)).input[is_forward] for n in range(count)]
        # Each record advances by its first part, and the last one reads beyond that.
        rest = [ids[-1][:, layout.reuse_len :]] if count == len(file) else []
        return np.hstack([*(each[:, : layout.reuse_len] for each in ids), *rest])

    def training_order(self, seed: int) -> list[RecordFile]:
        """Orders the files by pass, shuffled within it.

        Records keep their order: memory links them.
        """
        files = self.splits["train"]
        shuffled = [files[i] for i in np.random.default_rng(seed).permutation(len(files))]
        return sorted(shuffled, key=lambda file: file.pass_id)
