"""Which text each row of a batch reads, and what the files are called."""

import numpy as np
from numpy.typing import NDArray

from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.text.encoding import Stream

FEATURES = ("input", "is_masked", "label", "seg_id", "target")
# A record on disk: its length (8 bytes) and that length's CRC (4), the payload, its CRC (4).
HEADER_BYTES, FRAME_BYTES = 12, 16


def tag(layout: RecordLayout) -> str:
    """Returns the part of a file's name by which the original's trainer finds it."""
    return (
        f"bsz-{layout.batch_size}.seqlen-{layout.seq_len}.reuse-{layout.reuse_len}."
        f"{'uncased.' if layout.uncased else ''}{'bi' if layout.bi_data else 'uni'}."
        f"alpha-{layout.mask_alpha}.beta-{layout.mask_beta}.fnp-{layout.num_predict}"
    )


def rows_per_direction(layout: RecordLayout) -> int:
    """Under `bi_data`, blocks of this many forward rows alternate with their reversals."""
    return layout.batch_size // (2 * layout.num_core_per_host)


def reversed_rows(layout: RecordLayout) -> NDArray[np.bool_]:
    """Marks the reversed rows of the whole batch. They follow from the records, not the devices."""
    if not layout.bi_data:
        return np.zeros(layout.batch_size, np.bool_)
    return (np.arange(layout.batch_size) // rows_per_direction(layout) % 2).astype(np.bool_)


def forward_rows(layout: RecordLayout) -> int:
    return layout.batch_size // 2 if layout.bi_data else layout.batch_size


def batches_in(tokens: int, layout: RecordLayout) -> int:
    return max(0, (tokens // forward_rows(layout) - layout.seq_len) // layout.reuse_len + 1)


def into_rows(stream: Stream, layout: RecordLayout) -> Stream:
    """Cuts a stream into arrays of [batch_size, row length]."""
    count, backwards = forward_rows(layout), reversed_rows(layout)
    ids, starts = (flat[: len(flat) // count * count].reshape(count, -1) for flat in stream)
    shape = layout.batch_size, ids.shape[1]
    rows = Stream(np.empty(shape, np.int32), np.empty(shape, np.bool_))
    rows.ids[~backwards], rows.starts_sentence[~backwards] = ids, starts
    if layout.bi_data:
        rows.ids[backwards] = ids[:, ::-1]
        # Read backwards, a sentence starts at its last token.
        rows.starts_sentence[backwards] = np.roll(starts, -1, axis=1)[:, ::-1]
    return rows
