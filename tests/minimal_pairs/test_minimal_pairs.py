"""Pairs are read in any layout, and judged by the pseudo-log-likelihoods of stock transformers."""

import csv
import json

import pytest
import torch
import transformers

from harness import Steps, TextBranch
from made_up_encoders import KINDS, POSITIONS, write_encoder
from made_up_tasks import classes, write_rows
from surefoot.artifacts import Artifact
from surefoot.errors import UserError

HEADER = "group", "good", "bad"
PAIRS = [
    (label.lower(), text, " ".join(text.split()[:0:-1]) + " [MASK].") for text, label in classes(9)
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("model"), "distilbert")


def study(folder, model, table, corpus=None, **settings):
    encoder = {"model": {"path": str(model)}, "minimal_pairs": {"table": str(table), **settings}}
    more = {"corpus": {"files": str(corpus)}, "train": {"seq_len": 16}} if corpus else {}
    return Steps(folder / "results", {"encoder": encoder | more})


def read(*arguments, **settings):
    return Artifact.open(study(*arguments, **settings).make("read_pairs_encoder"))


def assert_scored_as(folder, likelihood):
    with (folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    wanted = [[likelihood(row[side]) for side in ("good", "bad")] for row in rows]
    for row, both in zip(rows, wanted, strict=True):
        assert [float(row[f"pretrained_{side}"]) for side in ("good", "bad")] == pytest.approx(
            both, abs=1e-3
        )
    scores = json.loads((folder / "metrics.json").read_text())["rows"]["pretrained"]
    for group in ("", *{row["group"] for row in rows}):
        right = [
            good > bad
            for row, (good, bad) in zip(rows, wanted, strict=True)
            if group in ("", row["group"])
        ]
        assert scores[f"{group}.accuracy".lstrip(".")]["mean"] == pytest.approx(
            sum(right) / len(right)
        )


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_an_encoder_masks_each_token_in_turn(kind, tmp_path):
    folder = write_encoder(tmp_path / "model", kind)
    stock = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)

    def likelihood(sentence):
        ids = tokenizer(sentence, return_tensors="pt").input_ids[0]
        masked = ids.masked_fill(torch.eye(len(ids)).bool(), tokenizer.mask_token_id)
        return float(
            stock(masked).logits.log_softmax(2)[:, range(len(ids)), ids].diagonal()[1:-1].sum()
        )

    table = write_rows(tmp_path / "pairs.csv", PAIRS, HEADER)
    assert_scored_as(study(tmp_path, folder, table).make("score_pairs_encoder"), likelihood)


def test_xlnet_predicts_each_token_from_all_the_others(stories, tmp_path):
    table = write_rows(tmp_path / "pairs.csv", PAIRS, HEADER)
    steps = TextBranch(tmp_path, stories, minimal_pairs={"table": str(table)}, train={"steps": 30})
    folder = steps.make("export") / "huggingface"
    stock = transformers.XLNetLMHeadModel.from_pretrained(folder).requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def likelihood(sentence):
        given = tokenizer(sentence, return_tensors="pt")
        each = torch.eye(count := given.input_ids.shape[1])[:, None]
        given = {name: ids.expand(count, -1) for name, ids in given.items()}
        logits = stock(**given, perm_mask=each.expand(-1, count, -1), target_mapping=each).logits
        return float(logits[:, 0].log_softmax(1)[range(count), given["input_ids"][0]][:-2].sum())

    assert_scored_as(steps.make("score_pairs"), likelihood)


def test_blimps_own_files_and_a_table_as_typed_give_the_same_pairs(model, tmp_path):
    clean = read(tmp_path, model, write_rows(tmp_path / "pairs.csv", PAIRS, HEADER), sample=2)
    (tmp_path / "blimp").mkdir()
    for group, good, bad in PAIRS:
        with (tmp_path / "blimp" / f"{group}.jsonl").open("a") as file:
            print(
                json.dumps(
                    {"sentence_good": good, "sentence_bad": bad, "field": "x", "UID": group}
                ),
                file=file,
            )
    rows = [
        (" Bad", "GOOD", "Group"),
        (),
        *((f"{b} ", g, k if n else k.upper()) for n, (k, g, b) in enumerate(PAIRS[::-1])),
    ]
    typed = write_rows(tmp_path / "typed.csv", rows, ["Our pairs"], delimiter=";")
    blimp, other = (read(tmp_path, model, table, sample=2) for table in (tmp_path / "blimp", typed))
    assert clean.digest == blimp.digest == other.digest
    assert (clean.facts["pairs"], len(blimp.manifest.notices)) == (6, 1)


def test_word_frequencies_come_from_the_corpus_and_its_sentences_do_not_count(model, tmp_path):
    (tmp_path / "text.txt").write_text("The cat sat on the mat, as the cat often does.\n")
    rows = [
        ("the cat", "a cat"),
        ("a mat", "the mat"),
        ("cat sat", "sat cat"),
        ("The cat sat on the mat, as the cat", "no"),
    ]
    found = read(
        tmp_path, model, write_rows(tmp_path / "pairs.csv", rows, HEADER[1:]), tmp_path / "text.txt"
    )
    pairs, right = (
        json.loads(found.file(name).read_text()) for name in ("pairs.json", "by_frequency.json")
    )
    assert {good: each for (_, good, _), each in zip(pairs, right, strict=True)} == {
        "the cat": 1,
        "a mat": 0,
        "cat sat": 0.5,
    }


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (("a", "b", ""), "line 11, has no bad sentence"),
        (("", "b", "c"), "line 11, has no group"),
        (("a", "b " * POSITIONS, "c"), f"more than {POSITIONS} tokens"),
    ],
)
def test_a_faulty_row_is_named(row, words, model, tmp_path):
    table = write_rows(tmp_path / "pairs.csv", [*PAIRS, row], HEADER)
    with pytest.raises(UserError, match=words):
        study(tmp_path, model, table).make("score_pairs_encoder")
