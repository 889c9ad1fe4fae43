"""Reads every record back with TensorFlow, whoever wrote it, and indexes what it found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.disk import read_json
from surefoot.errors import UserError
from surefoot.records.layout import FEATURES, FRAME_BYTES, reversed_rows, tag
from surefoot.text.symbols import CLS, SEP

Features = dict[str, NDArray[np.int64]]
TOKENS_AT_ONCE = 150_000
Counts = NDArray[np.int64]
"""The count of each id in a file's reuse parts, which cover its text once."""
WAY_OUT = "Restore the records, or write them again."


class RecordInfo(BaseModel):
    filenames: Annotated[list[str], Field(min_length=1)]
    num_batch: Annotated[int, Field(ge=1)]


@dataclass
class VerifiedFile:
    path: Path
    split: str
    pass_id: int
    offsets: NDArray[np.int64]
    """Where each record starts, and then the file's end."""
    targets: NDArray[np.int64]
    """The number of targets in each batch."""


def _fault(path: Path, record: int, layout: RecordLayout, what: str) -> UserError:
    batch, row = divmod(record, layout.batch_size)
    return UserError(f"{path}, record {record} (batch {batch}, row {row}): {what}. {WAY_OUT}")


def _first_unreadable(path: Path, start: int, spec: object, layout: RecordLayout) -> UserError:
    """Goes on one by one from `start`, to name the record at which a block failed."""
    number = start
    try:
        for payload in tf.data.TFRecordDataset(str(path)).skip(start):
            tf.io.parse_single_example(payload, spec)
            number += 1
    except (tf.errors.InvalidArgumentError, UnicodeDecodeError) as error:
        key = re.search(r"(?:Key|Feature): (\w+)", str(error))
        what = f"`{key[1]}` is missing or does not suit" if key else "it is no example of"
        return _fault(path, number, layout, f"{what} seq_len {layout.seq_len}")
    except tf.errors.OpError as error:
        cut = "truncated" in error.message
        return _fault(
            path, number, layout, "the file is cut short" if cut else "its checksum is wrong"
        )
    return UserError(f"{path} failed to read once, and then did not. Check the file system.")


def _blocks(path: Path, layout: RecordLayout) -> Iterator[tuple[Features, NDArray[np.int32]]]:
    """Yields whole batches of records, and each record's size."""
    spec = {
        name: tf.io.FixedLenFeature([1 if name == "label" else layout.seq_len], tf.int64)
        for name in FEATURES
    }
    count = max(1, TOKENS_AT_ONCE // (layout.batch_size * layout.seq_len)) * layout.batch_size
    done = 0
    try:
        for payloads in tf.data.TFRecordDataset(str(path)).batch(count):
            parsed = tf.io.parse_example(payloads, spec)
            yield {k: np.asarray(v) for k, v in parsed.items()}, tf.strings.length(payloads).numpy()
            done += len(payloads)
    # TensorFlow quotes an unparsable record in its message, which then fails to decode.
    except (tf.errors.OpError, UnicodeDecodeError) as error:
        raise _first_unreadable(path, done, spec, layout) from error


def _largest(values: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Returns each record's largest value. A negative one counts as larger than any other."""
    return np.asarray(values.view(np.uint64).max(1))


def _record_faults(
    block: Features, layout: RecordLayout, vocab_size: int
) -> Iterator[tuple[NDArray[np.bool_], str]]:
    """Yields each thing that can be wrong within a record, with the records in which it is."""
    ids, masked, target = block["input"], block["is_masked"], block["target"]
    reuse, goal = layout.reuse_len, layout.num_predict
    for name in ("input", "target"):
        outside = _largest(block[name]) >= vocab_size
        yield outside, f"`{name}` has an id outside a vocabulary of {vocab_size} pieces"
    for name in ("is_masked", "label"):
        yield _largest(block[name]) > 1, f"`{name}` is neither 0 nor 1"
    is_sep, is_cls, place = ids == SEP, ids == CLS, np.arange(layout.seq_len)
    first_sep = is_sep.argmax(1)[:, None]
    misplaced = (ids[:, -2] != SEP) | (ids[:, -1] != CLS) | (first_sep[:, 0] < reuse)
    yield (
        misplaced | (is_sep.sum(1, np.int32) != 2) | is_cls[:, :-1].any(1),
        "<sep> and <cls> are not in their places, as when a tokenizer lacks XLNet's special ids",
    )
    segments = (place > first_sep).view(np.int8) + (place == layout.seq_len - 1)
    yield (block["seg_id"] != segments).any(1), "`seg_id` does not change at the separators"
    for part, count in ((masked[:, :reuse], (goal + 1) // 2), (masked[:, reuse:], goal // 2)):
        yield (
            part.sum(1) != count,
            f"`is_masked` does not mark num_predict {goal}, half in each part",
        )
    in_text = ~(is_sep | is_cls)[:, 1:]
    yield (
        ((target[:, :-1] != ids[:, 1:]) & in_text).any(1),
        "`target` is not `input` shifted by one",
    )


def _breaks(ids: NDArray[np.int64], layout: RecordLayout) -> NDArray[np.bool_]:
    """Marks the records that do not continue segment A of the batch before."""
    rows, reuse = layout.batch_size, layout.reuse_len
    ahead = ids[:-rows, reuse : 2 * reuse]
    in_a = ~np.logical_or.accumulate(ahead == SEP, axis=1)
    return np.asarray(((ahead != ids[rows:, : ahead.shape[1]]) & in_a).any(1))


def _check_directions(path: Path, text: NDArray[np.int32], layout: RecordLayout) -> None:
    """Checks that each reversed row of `text` [row, token] mirrors its forward partner."""
    backwards = reversed_rows(layout)
    forward, mirrored, length = text[~backwards], text[backwards, ::-1], text.shape[1]
    # Both stop short of the row's end, by an unknown amount below this.
    shifts = range(layout.seq_len - layout.reuse_len, layout.seq_len + layout.reuse_len)
    if shifts[-1] >= length:
        return  # Too short for the two to overlap.
    if not any(
        np.array_equal(forward[:, shift : shift + 64], mirrored[:, : min(64, length - shift)])
        and np.array_equal(forward[:, shift:], mirrored[:, : length - shift])
        for shift in shifts
    ):
        raise UserError(
            f"{path}: rows {np.flatnonzero(backwards)[:8].tolist()} do not read their partners' "
            f"text backwards, as bi_data with num_core_per_host {layout.num_core_per_host} says. "
            "Correct num_core_per_host in corpus_info.json to the value that the records were "
            "written with."
        )


def _verify_file(
    path: Path, split: str, pass_id: int, layout: RecordLayout, vocab_size: int
) -> tuple[VerifiedFile, Counts]:
    rows, reuse = layout.batch_size, layout.reuse_len
    sizes, targets, text = [], [], []
    before, done = np.empty((0, layout.seq_len), np.int64), 0
    for block, block_sizes in _blocks(path, layout):
        ids = block["input"]
        for faulty, what in _record_faults(block, layout, vocab_size):
            if faulty.any():
                raise _fault(path, done + int(faulty.argmax()), layout, what)
        if (broken := _breaks(np.concatenate([before, ids]), layout)).any():
            what = "it does not continue its row; records are missing or out of order"
            raise _fault(path, done - len(before) + rows + int(broken.argmax()), layout, what)
        if len(ids) % rows:
            raise _fault(path, done + len(ids), layout, "the file ends within a batch")
        predicted = (block["is_masked"] == 1) & (ids != SEP) & (ids != CLS)
        targets.append(predicted.reshape(-1, rows * layout.seq_len).sum(1))
        text.append(ids[:, :reuse].astype(np.int32).reshape(-1, rows, reuse))
        sizes.append(block_sizes + FRAME_BYTES)
        before, done = ids[-rows:], done + len(ids)
    offsets = np.cumsum(np.concatenate([[0], *sizes]))
    if not done or offsets[-1] != path.stat().st_size:
        raise _fault(path, done, layout, "the file is cut short")
    by_row = np.concatenate(text).transpose(1, 0, 2).reshape(rows, -1)
    if layout.bi_data:
        _check_directions(path, by_row, layout)
    counts = np.bincount(by_row.ravel(), minlength=vocab_size)
    return VerifiedFile(path, split, pass_id, offsets, np.concatenate(targets)), counts


def _listed_files(info_path: Path) -> tuple[list[Path], int]:
    try:
        info = RecordInfo.model_validate(read_json(info_path))
    except ValidationError as error:
        raise UserError(f"{info_path} lists no file, or no batch. {WAY_OUT}") from error
    files = [info_path.with_name(Path(name).name or name) for name in info.filenames]
    for path in files:
        if not path.is_file():
            raise UserError(f"{path} is missing, though {info_path.name} lists it. {WAY_OUT}")
    return files, info.num_batch


def verify(
    folder: Path, layout: RecordLayout, vocab_size: int
) -> Iterator[tuple[VerifiedFile, Counts]]:
    """Yields each file once it is found sound, and raises at the first fault."""
    if layout.batch_size % (layout.num_core_per_host * (1 + layout.bi_data)):
        raise UserError(f"{folder}/corpus_info.json: the batch does not divide among its cores.")
    pattern = re.compile(
        rf"record_info-(train|dev|test)-(\d+)-(\d+)\.{re.escape(tag(layout))}\.json"
    )
    names = sorted(path.name for path in folder.glob("tfrecords/*"))
    infos = [match for name in names if (match := pattern.fullmatch(name))]
    if not any(match[1] == "train" for match in infos):
        raise UserError(
            f"{folder}/tfrecords holds no record_info-train-*.{tag(layout)}.json, which "
            f"corpus_info.json describes. It holds: {', '.join(names[:3]) or 'nothing'}. {WAY_OUT}"
        )
    unlisted = {name for name in names if name.endswith(f".{tag(layout)}.tfrecords")}
    for match in sorted(infos, key=lambda match: (match[1], int(match[3]), int(match[2]))):
        info_path = folder / "tfrecords" / match[0]
        paths, stated = _listed_files(info_path)
        files = [_verify_file(path, match[1], int(match[3]), layout, vocab_size) for path in paths]
        if (found := sum(len(file.targets) for file, _ in files)) != stated:
            raise UserError(
                f"{info_path} says num_batch {stated}, and {paths[0].name} holds {found}. {WAY_OUT}"
            )
        unlisted -= {path.name for path in paths}
        yield from files
    if unlisted:
        raise UserError(f"{folder}/tfrecords/{min(unlisted)} has no record_info. {WAY_OUT}")
