"""Writes one pass over a stream of ids as a TFRecord file and its `record_info`."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.disk import write_json
from surefoot.errors import UserError
from surefoot.records import examples
from surefoot.records.layout import batches_in, into_rows, reversed_rows, tag
from surefoot.records.serialising import serialise
from surefoot.text.encoding import Stream


def write_pass(
    stream: Stream,
    layout: RecordLayout,
    starts_word: examples.Flags,
    stem: str,
    seed: int,
    folder: Path,
) -> None:
    """Writes one record file. `stem` is `<split>-<part>-<pass>`."""
    rows, backwards = into_rows(stream, layout), reversed_rows(layout)
    batches = batches_in(len(stream.ids), layout)
    sizes = (
        layout.seq_len,
        layout.reuse_len,
        layout.num_predict,
        layout.mask_alpha,
        layout.mask_beta,
    )
    examples.reseed(int(np.random.SeedSequence([seed, *stem.encode()]).generate_state(1)[0]))
    path = folder / f"{stem}.{tag(layout)}.tfrecords"
    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for offset in range(0, batches * layout.reuse_len, layout.reuse_len):
                batch = examples.draw_batch(*rows, backwards, starts_word, offset, sizes)
                out, bounds = serialise(batch)
                for row in range(layout.batch_size):
                    writer.write(out[bounds[row] : bounds[row + 1]].tobytes())
    except tf.errors.OpError as error:
        raise UserError(f"{path} cannot be written: {error.message}. Is the disk full?") from error
    info = {"filenames": [path.name], "num_batch": batches}
    write_json(folder / f"record_info-{stem}.{tag(layout)}.json", info)
