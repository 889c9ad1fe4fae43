"""What each record holds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from surefoot.config.inputs.artifacts import RecordLayout, record_layout
from surefoot.records import examples
from surefoot.records.layout import batches_in, into_rows, reversed_rows, tag
from surefoot.records.reading import Example, _payloads
from surefoot.records.serialising import serialise
from surefoot.text import tokenizer
from surefoot.text.encoding import Encoder, Stream
from surefoot.text.normalise import Normaliser
from surefoot.text.symbols import CLS, EOD, SEP

FIRST_ID = 100


def features_of(payload):
    return {
        e.key.decode(): list(e.value.int64_list.value)
        for e in Example.FromString(payload).features.feature
    }


def layout_of(seq_len, reuse_len, num_predict):
    return RecordLayout(
        bsz_per_host=4, num_core_per_host=1, seq_len=seq_len, reuse_len=reuse_len, uncased=False,
        bi_data=True, mask_alpha=6, mask_beta=1, num_predict=num_predict,
    )  # fmt: skip


def draw_all(layout, tokens, sentence_share=0.1):
    """Every token has an id of its own, so a record shows where its text came from."""
    rng = np.random.default_rng(0)
    stream = Stream(
        np.arange(tokens, dtype=np.int32) + FIRST_ID, rng.random(tokens) < sentence_share
    )
    starts_word = np.concatenate([np.ones(FIRST_ID, bool), np.arange(tokens) % 5 % 2 == 0])
    rows = into_rows(stream, layout)
    sizes = layout.seq_len, layout.reuse_len, layout.num_predict, 6, 1
    examples.reseed(0)
    offsets = np.arange(batches_in(tokens, layout)) * layout.reuse_len
    batches = [
        examples.draw_batch(*rows, reversed_rows(layout), starts_word, int(o), sizes)
        for o in offsets
    ]
    return np.stack(batches), rows, starts_word


@pytest.mark.parametrize("name", ["records_bi", "records_uni"])
def test_rows_names_and_batch_counts_match_the_original(xlnet_reference, name):
    layout = record_layout(xlnet_reference / name)
    normalise = Normaliser(layout.uncased, strip_marks=True)
    encoder = Encoder(tokenizer.load(xlnet_reference / "spiece.model"), normalise)
    # The original's stream, with its defect: an <eod> for each blank line, none at a file's end.
    lines = [
        line
        for n in (2, 1, 0)
        for line in (xlnet_reference / f"corpus/part-{n}.txt").read_text().splitlines()
    ]
    encoded = [
        ids if line.strip() else [EOD]
        for line, ids in zip(lines, encoder.encode(lines), strict=True)
    ]
    ids = np.concatenate(encoded).astype(np.int32)
    rows = into_rows(Stream(ids, np.zeros(len(ids), bool)), layout).ids

    content = (
        xlnet_reference / name / "tfrecords" / f"train-0-0.{tag(layout)}.tfrecords"
    ).read_bytes()
    records = [features_of(payload) for payload in _payloads(content)]
    assert len(records) == batches_in(len(ids), layout) * layout.batch_size
    for number, record in enumerate(records):
        batch, row = divmod(number, layout.batch_size)
        text, known = rows[row, batch * layout.reuse_len :], record["input"].index(SEP)
        assert_array_equal(record["input"][:known], text[:known])
        assert_array_equal(record["target"][:known], text[1 : known + 1])


@pytest.mark.parametrize(
    ("seq_len", "reuse_len", "num_predict", "tokens", "sentence_share"),
    [
        (64, 32, 11, 4000, 0.1),
        (33, 8, 5, 900, 0.3),
        (40, 35, 2, 900, 0),
        (32, 16, 13, 64, 0.1),
        (10, 1, 1, 90, 1),
    ],
)
def test_segments_follow_the_spec_and_a_random_one_never_repeats_its_record(
    seq_len, reuse_len, num_predict, tokens, sentence_share
):
    batches, rows, _ = draw_all(layout_of(seq_len, reuse_len, num_predict), tokens, sentence_share)
    for step, batch in enumerate(batches):
        for row, (ids, is_masked, label, seg_id, target) in enumerate(batch):
            first_sep, onward = list(ids).index(SEP), 1 if row < 2 else -1
            own, second = ids[:first_sep], ids[first_sep + 1 : -2]
            assert reuse_len < first_sep < seq_len - 3
            assert_array_equal(own, rows.ids[row, step * reuse_len :][:first_sep])
            assert_array_equal(np.diff(second), onward)
            assert ids[-2:].tolist() == [SEP, CLS]
            assert seg_id.tolist() == [0] * (first_sep + 1) + [1] * (len(second) + 1) + [2]
            assert target.tolist() == [*(own + onward), *second, second[-1] + onward, CLS, CLS]
            assert not set(own) & set(second)
            assert not label[0] or 0 < (second[0] - own[-1]) * onward < seq_len - reuse_len
            assert is_masked[:reuse_len].sum() == (num_predict + 1) // 2
            assert is_masked[reuse_len:].sum() == num_predict // 2
            assert not is_masked[[first_sep, -2, -1]].any()


def test_half_of_the_second_segments_continue_the_first_and_all_start_a_sentence():
    batches, rows, _ = draw_all(layout_of(64, 32, 11), 40_000, sentence_share=0.2)
    assert batches[:, :, 2, 0].mean() == pytest.approx(0.5, abs=0.03)
    for row in range(4):
        starts = {rows.ids[row, 0], *rows.ids[row, rows.starts_sentence[row]]}
        assert {ids[list(ids).index(SEP) + 1] for ids in batches[:, row, 0]} <= starts


def test_a_reversed_row_starts_each_sentence_at_its_last_token():
    stream = Stream(np.arange(12, dtype=np.int32), np.isin(np.arange(12), [0, 2, 6, 7]))
    rows = into_rows(stream, layout_of(10, 1, 1))
    assert rows.ids[2, rows.starts_sentence[2]].tolist() == [5, 1]


@pytest.mark.parametrize("row", [0, 2], ids=["forward", "reversed"])
def test_spans_cover_whole_words_in_either_direction(row):
    batches, _, starts_word = draw_all(layout_of(512, 256, 60), 60_000)
    ids, chosen = batches[:, row, 0, :256], batches[:, row, 1, :256] == 1
    ids, chosen = (ids, chosen) if row == 0 else (ids[:, ::-1], chosen[:, ::-1])
    within_word = ~starts_word[ids[:, 1:]]
    split = (chosen[:, 1:] != chosen[:, :-1]) & within_word
    # Only the few single pieces that top up the count may split a word.
    assert split.sum() < 0.05 * (chosen[:, 1:] & within_word).sum()
    assert (chosen[:, 1:] & chosen[:, :-1] & ~within_word).sum() > 0.2 * chosen.sum()


def test_serialised_records_parse_as_protobuf_for_ids_of_any_size():
    batch = (
        np.random.default_rng(0)
        .choice(
            [0, *(2**bits - less for bits in (7, 14, 21, 28) for less in (0, 1)), 2**31 - 1],
            (3, 5, 200),
        )
        .astype(np.int32)
    )
    out, bounds = serialise(batch)
    for row, (ids, is_masked, label, seg_id, target) in enumerate(batch.tolist()):
        expected = {
            "input": ids,
            "is_masked": is_masked,
            "label": label[:1],
            "seg_id": seg_id,
            "target": target,
        }
        assert features_of(out[bounds[row] : bounds[row + 1]].tobytes()) == expected
