"""Made-up records with their index, written without TensorFlow. Only their shapes are real."""

import struct
from pathlib import Path

import numpy as np

from surefoot.artifacts import Job
from surefoot.artifacts.facts import RecordFileFacts, RecordIndexFacts
from surefoot.artifacts.manifest import StepConfig
from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.config.sections.xlnet import RecordSettings
from surefoot.records.reading import Example, Records, masked_crc
from surefoot.text.symbols import CLS, RESERVED, SEP

BATCHES = {"train": 8, "dev": 2}


def _draw(layout: RecordLayout, vocab_size: int, rng: np.random.Generator) -> Records:
    """Draws a record: text, <sep>, more text, <sep> and <cls>, with targets in both parts."""
    length, reuse, targets = layout.seq_len, layout.reuse_len, layout.num_predict
    ids = len(RESERVED) + (rng.zipf(1.2, length) - 1) % (vocab_size - len(RESERVED))
    first_sep, place = int(rng.integers(reuse + 1, length - 3)), np.arange(length)
    ids[[first_sep, -2, -1]] = SEP, SEP, CLS
    is_masked = np.zeros(length, np.int64)
    is_masked[rng.choice(reuse, (targets + 1) // 2, replace=False)] = 1
    is_masked[rng.choice(np.setdiff1d(place[reuse:-2], first_sep), targets // 2, replace=False)] = 1
    return Records(ids, (place > first_sep).astype(np.int64) + (place == length - 1), is_masked)


def _framed(record: Records) -> bytes:
    example = Example()
    for name, values in record._asdict().items():
        example.features.feature.add(key=name.encode()).value.int64_list.value.extend(
            values.tolist()
        )
    payload: bytes = example.SerializeToString()
    parts = struct.pack("<Q", len(payload)), payload
    return b"".join(part + struct.pack("<I", masked_crc(part)) for part in parts)


def write_records(
    folder: Path, settings: RecordSettings, vocab_size: int, tokenizer: str = ""
) -> dict[str, Path]:
    """Returns the inputs of the step `text.pretrain`. `tokenizer` is that artifact's digest."""
    layout = RecordLayout(bsz_per_host=settings.batch_size, uncased=False, **settings.model_dump())
    rng, files, offsets = np.random.default_rng(0), [], []
    counts = np.zeros(vocab_size, np.int64)
    with Job("records", StepConfig(), folder).publish("record_index") as draft:
        (draft.folder / "tfrecords").mkdir()
        (draft.folder / "corpus_info.json").write_text(layout.model_dump_json(by_alias=True))
        for split, batches in BATCHES.items():
            records = [_draw(layout, vocab_size, rng) for _ in range(batches * layout.batch_size)]
            frames = list(map(_framed, records))
            (draft.folder / "tfrecords" / split).write_bytes(b"".join(frames))
            offsets.append(np.cumsum([0, *map(len, frames)]))
            counts += np.bincount(np.ravel([each.input for each in records]), minlength=vocab_size)
            files.append(RecordFileFacts(name=split, split=split, pass_id=0, batches=batches))
        targets = np.full(sum(BATCHES.values()), layout.batch_size * layout.num_predict)
        np.save(draft.folder / "offsets.npy", np.concatenate(offsets))
        np.save(draft.folder / "targets.npy", targets)
        np.save(draft.folder / "unigram_counts.npy", counts)
        draft.facts = RecordIndexFacts(
            layout=layout.model_dump(by_alias=True),
            vocab_size=vocab_size,
            files=files,
            tokenizer=tokenizer,
            records="",
        )
    return {"records": folder, "index": folder}
