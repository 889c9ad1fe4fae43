"""A planted leak, or a long text, does not move the verdict on a text model."""

import random

import numpy as np
import pytest

from harness import Steps, TextBranch
from made_up_tasks import FILLERS, corpus, write_rows
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged
from surefoot.demo.text import PLACES
from surefoot.disk import FINGERPRINTS, read_json
from surefoot.disk.fingerprints import Fingerprints, hashes_of
from surefoot.errors import UserError
from surefoot.records.fingerprints import fingerprints_of
from surefoot.records.reading import RecordSet
from surefoot.text.corpus import chunk_lines, chunk_name
from surefoot.wording.verdict import findings, verdict

pytestmark = pytest.mark.lengthy

TRAINING = {"steps": 30, "save_steps": 30, "learning_rate": 0.003, "rate_factors": [[1, 1]]}


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    (text := tmp_path_factory.mktemp("words") / "words.txt").write_text(corpus())
    shape = {"model": {"d_model": 32}, "train": {"init": "original"}}
    return TextBranch(text.parent, text, tokenizer={"vocab_size": 83}, **shape).make_records()


def noise(count, seed):
    """Rows whose labels nothing predicts."""
    rng = random.Random(seed)
    return [(" ".join(rng.sample(FILLERS, 12)), rng.choice("ab")) for _ in range(count)]


def judged(words, folder, xlnet=None, finetune=None, **splits):
    folder.mkdir()
    tables = {name: str(write_rows(folder / f"{name}.csv", rows)) for name, rows in splits.items()}
    config = {"xlnet": xlnet} if xlnet else words.config
    config = merged(config, {"xlnet": {"finetune": TRAINING | tables | (finetune or {})}})
    return Artifact.open(Steps(words.folder, config).make("judge"))


def test_test_rows_that_copy_training_rows_move_only_the_whole_splits_scores(words, tmp_path):
    train, test = noise(100, 0), noise(60, 1)
    given = {"table": train, "val_table": noise(20, 2)}
    sound = judged(words, tmp_path / "sound", **given, test_table=test).facts
    leaky = judged(words, tmp_path / "leaky", **given, test_table=test + train).facts
    assert (leaky["rows"], leaky["gain"]) == (sound["rows"], sound["gain"])
    assert "whole_test_split" not in sound
    whole, clean = (
        leaky[part]["linear"]["accuracy"]["mean"] for part in ("whole_test_split", "rows")
    )
    assert whole > clean + 0.05
    assert "leaves out 100 test rows that copy a training row" in next(verdict({"judge": leaky}))
    with pytest.raises(UserError, match="100 of the 103 test rows copy a training row"):
        judged(words, tmp_path / "spoilt", **given, test_table=test[:3] + train)


def brought(words, path):
    tokenizer = {"path": str(words.tokenizer)}
    return {
        "preset": "demo",
        "model": {"path": str(path)},
        "tokenizer": tokenizer,
        "train": {"steps": 0},
    }


def test_rows_that_a_model_saw_in_another_study_stay_out_of_validation_and_test(words, tmp_path):
    lines = list(filter(None, chunk_lines(words.corpus / chunk_name(0))))
    seen = [(line.strip(), "ab"[number % 2]) for number, line in enumerate(lines[20:60])]
    export, given = words.make("export") / "huggingface", {"table": noise(100, 0)}
    val, test, xlnet = noise(20, 2), noise(60, 1), brought(words, export)
    sound = judged(words, tmp_path / "a", xlnet, **given, val_table=val, test_table=test)
    leaky = judged(
        words,
        tmp_path / "b",
        xlnet,
        **given,
        val_table=val + seen[:10],
        test_table=test + seen[10:],
    )
    assert leaky.facts["protocol"]["seen_in_pretraining"] == 30
    for part in ("rows", "gain"):
        assert leaky.facts[part] == sound.facts[part]
    assert leaky.facts["protocol"]["trials"] == sound.facts["protocol"]["trials"]
    assert "unknown" not in next(verdict({"judge": leaky.facts}))
    assert "Anyone who has the file can tell" in (export / "README.md").read_text()

    (others := tmp_path / "others").mkdir()
    for name in ("config.json", "model.safetensors"):
        (others / name).write_bytes((export / name).read_bytes())
    unknown = judged(words, tmp_path / "c", brought(words, others), **given, test_table=test)
    assert "trained on the test rows is unknown" in next(verdict({"judge": unknown.facts}))


def test_fingerprints_keep_their_values_and_say_when_they_do_not_cover_all(words, tmp_path):
    assert hashes_of(np.arange(16).reshape(2, 8)).tolist() == [1382671381, 963222989]
    records = RecordSet(words.records, Artifact.open(words.index))
    fingerprints_of(records, most_hashes=50).save(tmp_path)
    few, whole = Fingerprints.read(tmp_path), Fingerprints.read(words.make("pretrain"))
    assert (few.is_whole, len(few.hashes), whole.is_whole) == (False, 50, True)
    assert whole.hold(few.hashes).all()
    assert not (whole | Fingerprints.read(tmp_path / "another's")).is_whole
    (tmp_path / FINGERPRINTS).write_bytes(b"PK\x03\x04")
    with pytest.raises(UserError, match="is damaged"):
        Fingerprints.read(tmp_path)


def test_a_label_at_the_end_of_a_long_text_is_learnt_and_what_is_cut_is_counted(words, tmp_path):
    rng = random.Random(0)
    rows = [
        (" ".join([*rng.choices(FILLERS, k=130), *[PLACES[n % 2]] * 30]), "ab"[n % 2])
        for n in range(80)
    ]
    found = judged(words, tmp_path / "whole", table=rows)
    assert (found.facts["protocol"]["max_len"], found.facts["protocol"]["truncated_rows"]) == (
        162,
        0,
    )
    assert found.facts["rows"]["pretrained"]["accuracy"]["mean"] > 0.9
    assert read_json(found.folder / "classifier/tokenizer_config.json")["model_max_length"] == 162
    cut = judged(
        words, tmp_path / "cut", None, {"steps": 2}, table=[*noise(80, 0), (corpus(), "a")]
    )
    assert "1 of the table's 81 rows have more than 512 tokens" in " ".join(cut.manifest.notices)


def test_further_pretraining_is_judged_against_the_model_that_it_starts_from(words, tmp_path):
    start = words.make("pretrain")
    xlnet = words.config["xlnet"] | brought(words, start)
    xlnet["train"] = {"steps": 2, "learning_rate": 1e-9, "mem_len": 24}
    steps = Steps(tmp_path, {"xlnet": xlnet})
    export = steps.make("export")
    metrics, before = read_json(export / "metrics.json"), Artifact.open(start)
    assert metrics["starting_val_loss"] == pytest.approx(before.facts["metrics"]["val_loss"])
    facts = {name: Artifact.open(steps.make(name)).facts for name in ("pretrain", "score_start")}
    facts["pretrain"]["metrics"]["unigram_entropy"] = 99  # Any released model beats that.
    assert findings(facts, motion_lead_is_clear=False)["pretrain"].grade == "unclear"
    weights = before.manifest.checksums["model.safetensors"][:16]
    assert f"(SHA-256 of its weights: {weights})" in (export / "huggingface/README.md").read_text()
