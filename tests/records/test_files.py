"""Record files: written by TensorFlow, verified by it, and read without it."""

import json
import shutil

import pytest

from fuzzing import framed
from harness import TextBranch, contents, run_step, verify_records
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.inputs.artifacts import record_layout
from surefoot.errors import UserError
from surefoot.records.parts import group_into_parts
from surefoot.records.reading import Example, RecordSet, _payloads
from surefoot.text import corpus

TAG = "bsz-4.seqlen-32.reuse-16.bi.alpha-6.beta-1.fnp-5"
TRAIN, INFO = f"tfrecords/train-0-0.{TAG}.tfrecords", f"tfrecords/record_info-train-0-0.{TAG}.json"


def verify(folder):
    run_step("verify", folder / "unused", step_config(1), records=folder)


def with_payloads(change):
    return lambda content: framed(change(list(_payloads(content))))


def with_feature(name, change):
    def edit(payloads):
        example = Example.FromString(payloads[9])
        values = next(e for e in example.features.feature if e.key == name).value.int64_list.value
        values[:] = change(list(values))
        return [*payloads[:9], example.SerializeToString(), *payloads[10:]]

    return with_payloads(edit)


def with_json(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


DAMAGE = {
    "cut": (TRAIN, lambda c: c[:-20], r"record \d+ .* cut short"),
    "cut in a header": (TRAIN, lambda c: c + c[:5], r"record \d+ .* cut short"),
    "emptied": (TRAIN, lambda c: b"", r"record 0 .* cut short"),
    "flipped bit": (TRAIN, lambda c: c[:40] + bytes([c[40] ^ 1]) + c[41:], r"record 0 .* checksum"),
    "missing record": (
        TRAIN,
        with_payloads(lambda p: p[:9] + p[10:]),
        r"record 9 \(batch 2, row 1\).* continue",
    ),
    "missing last record": (TRAIN, with_payloads(lambda p: p[:-1]), r"ends within a batch"),
    "missing last batch": (TRAIN, with_payloads(lambda p: p[:-4]), r"says num_batch"),
    "swapped batches": (
        TRAIN,
        with_payloads(lambda p: p[:8] + p[12:16] + p[8:12] + p[16:]),
        r"record 8 \(batch 2, row 0\).* out of order",
    ),
    "no example": (
        TRAIN,
        with_payloads(lambda p: [*p[:9], b"\xff\xff", *p[10:]]),
        r"record 9 .* no example",
    ),
    "short feature": (
        TRAIN,
        with_feature(b"input", lambda v: v[1:]),
        r"record 9 .*`input`.* seq_len 32",
    ),
    "large id": (TRAIN, with_feature(b"input", lambda v: [120, *v[1:]]), r"record 9 .* 120 pieces"),
    "negative id": (TRAIN, with_feature(b"target", lambda v: [-1, *v[1:]]), r"record 9 .*`target`"),
    "negative label": (TRAIN, with_feature(b"label", lambda v: [-1]), r"record 9 .*`label`"),
    "stray <cls>": (
        TRAIN,
        with_feature(b"input", lambda v: [v[-1], *v[1:]]),
        r"record 9 .* places",
    ),
    "one more mark": (
        TRAIN,
        with_feature(b"is_masked", lambda v: [*v[:-1], 1]),
        r"record 9 .* num_predict 5",
    ),
    "segments": (TRAIN, with_feature(b"seg_id", lambda v: [1, *v[1:]]), r"record 9 .*`seg_id`"),
    "wrong count": (INFO, with_json(num_batch=7), r"record_info-train.* says num_batch 7"),
    "no files": (INFO, with_json(filenames=[]), r"record_info-train.* lists no file"),
    "missing file": (INFO, with_json(filenames=["/old/gone"]), r"tfrecords/gone is missing"),
    "other cores": (
        "corpus_info.json",
        with_json(num_core_per_host=2),
        r"backwards.* num_core_per_host 2",
    ),
    "other case": (
        "corpus_info.json",
        with_json(uncased=True),
        r"holds no record_info-train-\*.*uncased",
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_records_are_caught_with_their_file_and_place(text_branch, tmp_path, damage):
    name, change, message = DAMAGE[damage]
    folder = shutil.copytree(text_branch.records, tmp_path / "records")
    (folder / "manifest.json").unlink()  # The content alone must give it away.
    verify(folder)
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        verify(folder)


@pytest.mark.parametrize("name", ["records_bi", "records_uni"])
def test_the_originals_records_verify_and_train(xlnet_reference, stories, tmp_path, name):
    own = {"path": str(xlnet_reference / "spiece.model"), "vocab_size": 1000}
    branch = TextBranch(tmp_path, stories, tokenizer=own).make_tokenizer()
    branch.records = xlnet_reference / name
    branch.index = verify_records(tmp_path / "index", branch.records, branch.tokenizer)
    assert "no manifest" in Artifact.open(branch.index).manifest.notices[0]
    model = branch.pretrain(tmp_path / "model")
    assert json.loads(model.file("config.json").read_text())["n_token"] == 1000
    assert 4 < model.facts["metrics"]["train_loss"] < 7
    assert model.facts["metrics"]["val_loss"] is None


def test_records_have_the_originals_files_and_keys(xlnet_reference, text_branch):
    ours = json.loads((text_branch.records / "corpus_info.json").read_text())
    assert (
        ours.keys()
        == json.loads((xlnet_reference / "records_bi/corpus_info.json").read_text()).keys()
    )
    assert ours["vocab_size"] == 120
    assert json.loads((text_branch.records / INFO).read_text()).keys() == {"filenames", "num_batch"}


def test_tokenizer_and_records_are_byte_identical_for_any_number_of_shards(
    stories, tmp_path, monkeypatch
):
    monkeypatch.setattr(corpus, "CHUNK_BYTES", 6000)
    one, three = (
        TextBranch(tmp_path / str(n), stories, records={"num_passes": 3}).make_records(n)
        for n in (1, 3)
    )
    assert contents(one.tokenizer) == contents(three.tokenizer)
    assert (files := contents(one.records)) == contents(three.records)
    assert len({files[TRAIN.replace("0-0", f"0-{n}")] for n in range(3)}) == 3


def test_a_large_corpus_is_cut_into_tasks_of_bounded_size_with_no_crumb(text_branch):
    tasks = group_into_parts([500_000] * 100 + [7], record_layout(text_branch.records))
    assert [chunk for part in tasks for chunk in part] == list(range(101))
    assert {len(part) for part in tasks} == {6, 5}


def test_too_little_text_for_a_batch_is_refused(stories, tmp_path):
    with pytest.raises(UserError, match=r"training tokens, and one batch takes.*batch_size"):
        TextBranch(tmp_path, stories, records={"batch_size": 2048}).make_records()


def test_records_of_another_tokenizer_are_refused_though_all_shapes_agree(
    text_branch, stories, tmp_path
):
    other = TextBranch(
        tmp_path, stories, corpus={"files": [str(stories)], "seed": 1}
    ).make_tokenizer()
    assert Artifact.open(other.tokenizer).facts == Artifact.open(text_branch.tokenizer).facts
    with pytest.raises(UserError, match=r"records/\w+ does not match this run: its tokenizer"):
        verify_records(tmp_path / "index", text_branch.records, other.tokenizer)


def test_a_file_that_changes_after_its_verification_stops_the_reader(text_branch, tmp_path):
    folder = shutil.copytree(text_branch.records, tmp_path / "records")
    (file,) = RecordSet(folder, Artifact.open(text_branch.index)).splits["train"]
    assert file.read(0, range(1, 3)).input.shape == (2, 32)
    content = bytearray(file.path.read_bytes())
    content[file.offsets[2] + 30] ^= 1
    file.path.write_bytes(content)
    with pytest.raises(UserError, match="batch 0, has changed since it was verified"):
        file.read(0, range(1, 3))
