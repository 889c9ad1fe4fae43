"""The splits of fine-tuning tables, their labels, and what pretraining saw of them."""

import csv
import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from harness import Steps
from prose import as_text, documents, sentences, with_typos
from surefoot.artifacts import Artifact
from surefoot.disk import read_json
from surefoot.errors import UserError
from surefoot.finetuning.labelled import SEEN_ROWS, Labelled

ROWS = [(text, ("no", "yes")[n % 2]) for n, text in enumerate(sentences(200, seed=7))]
TINY = {
    "preset": "demo",
    "tokenizer": {"vocab_size": 150},
    "train": {"steps": 2},
    "model": {"n_layer": 1, "d_model": 16, "n_head": 2, "d_inner": 16},
}


def write(path, rows, header=("text", "label")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return str(path)


def steps_of(tmp_path, table, corpus="", **finetune):
    (tmp_path / "a.txt").write_text(as_text(documents(60)) + corpus)
    finetune = {"table": str(table), "steps": 2, "repeats": 2, **finetune}
    text = {"files": str(tmp_path / "a.txt"), "held_out": 0}
    return Steps(tmp_path / "results", {"xlnet": TINY | {"corpus": text, "finetune": finetune}})


def read(tmp_path, table, **finetune):
    made = Artifact.open(steps_of(tmp_path, table, **finetune).make("read_labels"))
    labelled = Labelled.of(made)
    rows = {
        split: [(row.text, labelled.labels[row.label]) for row in each]
        for split, each in labelled.splits.items()
    }
    return rows, " ".join(made.manifest.notices)


def test_a_split_column_holds_and_split_column_names_another(tmp_path):
    rows = [
        (*row, "train" if n < 150 else "dev" if n < 160 else "Test", ("test", "train")[n > 9])
        for n, row in enumerate(ROWS)
    ]
    table = write(tmp_path / "a.csv", rows, ("text", "label", "split", "fold"))
    splits, notices = read(tmp_path, table)
    assert splits == {"train": sorted(ROWS[:150]), "val": ROWS[150:160], "test": ROWS[160:]}
    assert notices.endswith('passed over "fold".')
    splits, notices = read(tmp_path, table, split_column="fold")
    assert (splits["test"], "no validation split" in notices) == (ROWS[:10], True)
    plain = read(tmp_path, write(tmp_path / "b.csv", ROWS))[0]
    assert read(tmp_path, table, split_column="none")[0] == plain
    with pytest.raises(UserError, match='no column "part"'):
        read(tmp_path, table, split_column="part")


def test_tables_of_their_own_are_kept_as_they_are_and_their_leak_is_counted(tmp_path):
    val = [*ROWS[180:], ROWS[0], (with_typos(ROWS[1][0], 1), "yes")]
    splits, notices = read(
        tmp_path,
        write(tmp_path / "a.csv", ROWS[:150]),
        val_table=write(tmp_path / "b.csv", val),
        test_table=write(tmp_path / "c.csv", ROWS[150:180]),
    )
    assert splits == {"train": sorted(ROWS[:150]), "val": val, "test": ROWS[150:180]}
    assert notices.startswith("The validation split leaks: 2 of its 22 rows")


def test_a_test_table_whose_labels_are_secret_is_refused(tmp_path):
    secret = write(tmp_path / "b.csv", [(text, -1) for text, _ in ROWS[150:]])
    with pytest.raises(UserError, match=r"b\.csv: most rows .* such as '-1'"):
        read(tmp_path, write(tmp_path / "a.csv", ROWS[:150]), test_table=secret)


def test_a_folder_of_splits_keeps_them_and_its_class_names(tmp_path):
    (folder := tmp_path / "data").mkdir()
    described = {"info": {"features": {"label": {"names": ["no", "yes"]}}}}
    parts = {"train": ROWS[:150], "validation": ROWS[150:180], "test": ROWS[180:]}
    for split, rows in parts.items():
        table = pa.Table.from_pylist(
            [{"text": text, "label": int(label == "yes")} for text, label in rows],
            metadata={"huggingface": json.dumps(described)},
        )
        parquet.write_table(table, folder / f"{split}-00000-of-00001.parquet")
    splits, _ = read(tmp_path, folder)
    assert (splits["val"], splits["test"]) == (parts["validation"], parts["test"])


def test_texts_that_differ_in_a_few_characters_share_a_split(tmp_path):
    rows = [(f"{n} {text}", label) for n, (text, label) in enumerate(ROWS)]
    rows += [(text[:4] + with_typos(text[4:], 1, n), y) for n, (text, y) in enumerate(rows)]
    splits, notices = read(tmp_path, write(tmp_path / "a.csv", rows))
    numbers = [{text.split()[0] for text, _ in each} for each in splits.values()]
    assert (list(map(len, numbers)), notices) == ([140, 20, 40], "")


def test_texts_that_all_follow_one_template_are_still_split_and_the_leak_is_told(tmp_path):
    rows = [(f"This is the review with the number {n}.", n % 2) for n in range(100)]
    splits, notices = read(tmp_path, write(tmp_path / "a.csv", rows))
    assert (len(splits["test"]), "test split leaks: 20 of its 20" in notices) == (20, True)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["0.0", "0.2", "0.200", "2.5", "5.0"], "scores"),
        (["0,5", "1,5", "2", "3,5", "n/a"], "scores"),
        ([str(n * n) for n in range(40)], "scores"),
        (["joy", "fear", "joy,fear"], "lists"),
        (["joy|fear", "fear|anger", "anger|joy"], "lists"),
        (["[0]", "[1]", "[0, 2]"], "lists"),
        (["joy", "fear", "joy fear"], "lists"),
    ],
)
def test_scores_and_lists_are_not_classes(tmp_path, labels, kind):
    rows = [(text, labels[n % len(labels)]) for n, (text, _) in enumerate(ROWS)]
    with pytest.raises(UserError, match=f"has {kind} as labels"):
        read(tmp_path, write(tmp_path / "a.csv", rows))


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        (["-1", "0", "1", "1.0"], 3),
        (list(range(40)), 40),
        (["Arts, crafts", "Arts, music", "Arts", "Sci/Tech"], 4),
        (["Yes, surely", "Yes, maybe", "No, surely", "No, maybe"], 4),
        (["good", "very good", "bad", "very bad"], 4),
    ],
)
def test_numbers_and_names_with_commas_can_be_classes(tmp_path, labels, count):
    rows = [(text, labels[n % len(labels)]) for n, (text, _) in enumerate(ROWS)]
    splits, _ = read(tmp_path, write(tmp_path / "a.csv", rows))
    assert len({label for _, label in splits["test"]}) == count


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("similarity_scores.tsv", "has scores as labels"),
        ("own_column_names.csv", 'header "review", "sentiment".*Rename'),
        ("no_header.tsv", "Add a header"),
    ],
)
def test_the_shared_tables_are_refused_for_their_own_reasons(shared, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, shared / "cases" / name)


def test_columns_maps_the_users_headings(tmp_path):
    own = write(tmp_path / "a.csv", ROWS, ("review", "sentiment"))
    mapped = read(tmp_path, own, columns={"text": "review", "label": "sentiment"})
    assert mapped == read(tmp_path, write(tmp_path / "b.csv", ROWS))


@pytest.mark.lengthy
def test_the_verdict_counts_only_rows_that_pretraining_never_saw(tmp_path):
    table, test = write(tmp_path / "a.csv", ROWS[:100]), write(tmp_path / "b.csv", ROWS[100:])
    seen = [text for text, _ in ROWS[100:120]]
    corpus = f"{' '.join(seen[:10]).upper()}\n\n" + as_text([[with_typos(t, 1)] for t in seen[10:]])
    steps = steps_of(tmp_path, table, corpus, test_table=test)
    assert read_json(steps.make("find_seen_rows") / SEEN_ROWS) == list(range(20))
    verdict = Artifact.open(steps.make("judge")).facts
    assert verdict["protocol"]["seen_in_pretraining"] == 20
    right = [
        [guess == n % 2 for n, guess in enumerate(read_json(run / "predictions.json"))]
        for run in map(steps.make, ("finetune_pretrained_0", "finetune_pretrained_1"))
    ]
    for scores, first in (("rows", 20), ("whole_test_split", 0)):
        expected = sum(sum(each[first:]) for each in right) / (2 * (100 - first))
        assert verdict[scores]["pretrained"]["accuracy"]["mean"] == pytest.approx(expected)


def test_pretraining_on_the_tables_own_texts_stops_before_it_starts(tmp_path):
    steps = steps_of(tmp_path, write(tmp_path / "a.csv", ROWS), as_text(row[:1] for row in ROWS))
    assert steps.steps["find_seen_rows"] in steps.steps["pretrain"].rehearsal.reads
    with pytest.raises(UserError, match=r"40 of the 40 test rows .* too few"):
        steps.make("find_seen_rows")


def test_what_the_first_release_read_rightly_keeps_its_digest_and_so_its_models(tmp_path):
    (text := tmp_path / "a.txt").write_text(as_text(documents(60)))
    finetune = {"table": write(tmp_path / "a.csv", ROWS * 2)}
    steps = Steps(
        tmp_path / "results", {"xlnet": {"corpus": {"files": str(text)}, "finetune": finetune}}
    )
    digests = [Artifact.open(steps.make(name)).digest[:16] for name in ("corpus", "read_labels")]
    assert digests == ["32b8a6af848ff0fa", "72671d549e566da9"]
