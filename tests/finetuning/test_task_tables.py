"""The tables of regression, tagging and answering, as people save them."""

import gzip
import json
from itertools import permutations

import pyarrow as pa
import pytest
from pyarrow import parquet

from made_up_tasks import (
    as_conll,
    as_squad,
    classes,
    numbers,
    paragraphs,
    sentences,
    write_rows,
    write_table,
)
from surefoot.artifacts import Job
from surefoot.artifacts.manifest import step_config
from surefoot.config.sections.text import FinetuneSettings
from surefoot.errors import UserError
from surefoot.finetuning.label_tables import read_labels, read_tables
from surefoot.finetuning.tasks import TASKS

SENTENCES, PARAGRAPHS = sentences(30), paragraphs(20)


def read(task, path, content=None, **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tables({"train": path}, FinetuneSettings(task=task, **settings))


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(("kind", "task"), list(permutations(TASKS, 2)))
def test_a_table_of_the_wrong_kind_is_refused_with_the_task_that_fits(kind, task, tmp_path):
    table = write_table(kind, tmp_path)
    if kind == "regression":
        write_rows(table, [(text, n / 7) for n, (text, _) in enumerate(classes())])
    job = Job("read_labels", step_config(1, table={"task": task}), tmp_path / "out")
    with pytest.raises(UserError, match=rf"for {kind}, and the task is {task}\. Set \S+ to {kind}"):
        read_labels(job, table=table)


def test_rows_without_a_label_are_passed_over_with_a_notice(tmp_path):
    for task, rows, blank in (("classification", classes(), " "), ("regression", numbers(), "NA")):
        clean = read(task, write_rows(tmp_path / "a.csv", rows))
        found = read(task, write_rows(tmp_path / "b.csv", [("new", blank), *rows, ("newer", "")]))
        assert (found.labelled, clean.notices) == (clean.labelled, [])
        assert found.notices[0].startswith("2 row(s) have no label")
        assert "b.csv, line 2." in found.notices[0]


def test_numbers_are_read_with_decimal_commas_unless_those_may_mark_thousands(tmp_path):
    rows = [(text, f"{n / 8 - 3:g}") for n, (text, _) in enumerate(classes(60))]
    commas = [(text, value.replace(".", ",")) for text, value in rows]
    assert read("regression", write_rows(tmp_path / "a.csv", rows)) == read(
        "regression", write_rows(tmp_path / "b.csv", commas, ("Text", "Score"), delimiter=";")
    )
    faults = {"1,234": "may mark thousands", "1e99": "limit", "x": "no number", "41.25": "total"}
    for label, words in faults.items():
        with pytest.raises(UserError, match=f"line 62, .*{words}"):
            read("regression", write_rows(tmp_path / "c.csv", [*rows, ("more", label)]))


def test_every_format_of_tagged_sentences_gives_the_same_splits(tmp_path):
    clean = read("tagging", tmp_path / "a.conll", as_conll(SENTENCES)).labelled
    assert clean.labels == ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    wide = [[(word, "NN", "B-NP", tag) for word, tag in each] for each in SENTENCES]
    numbered = [[(str(n), *pair) for n, pair in enumerate(each, 1)] for each in SENTENCES]
    records = [
        dict(zip(("words", "ner_tags"), zip(*s, strict=True), strict=True)) for s in SENTENCES
    ]
    spaced = [[" ".join(items) for items in record.values()] for record in records]
    files = {
        "2003.txt": "-DOCSTART- -X- -X- O\n\n" + as_conll(wide, " "),
        "windows.tsv": "\ufeffToken\tTag\r\n" + as_conll(SENTENCES).replace("\n", "\r\n").strip(),
        "numbered.conll": "".join("# text = I\n" + as_conll([each]) + "\n" for each in numbered),
        "case.conll": as_conll(SENTENCES).replace("B-LOC", "b-loc", 2).replace("\tO", "\to", 1),
        "packed.conll.gz": gzip.compress(as_conll(SENTENCES).encode()),
        "a.jsonl": as_lines([*records[::-1], {"words": ["not", "tagged"]}]),
        "spaced.tsv": "tokens\ttags\n" + "".join("\t".join(row) + "\n" for row in spaced),
    }
    for name, content in files.items():
        assert read("tagging", tmp_path / name, content).labelled == clean, name
    middle = as_conll([[(word, tag, "O") for word, tag in each] for each in SENTENCES])
    assert read("tagging", tmp_path / "b.conll", middle, columns={"tags": 2}).labelled == clean
    described = {"info": {"features": {"ner_tags": {"feature": {"names": clean.labels}}}}}
    table = pa.Table.from_pylist(
        [each | {"ner_tags": list(map(clean.labels.index, each["ner_tags"]))} for each in records],
        metadata={"huggingface": json.dumps(described)},
    )
    parquet.write_table(table, tmp_path / "a.parquet")
    assert read("tagging", tmp_path / "a.parquet").labelled == clean


def test_the_sentences_of_a_document_share_a_split(tmp_path):
    documents = [[[(f"d{n}", "O"), *each] for each in SENTENCES[n:][:5]] for n in range(20)]
    content = "".join("-DOCSTART-\tO\n\n" + as_conll(each) for each in documents)
    table = read("tagging", tmp_path / "a.conll", content).labelled
    names = [{row.text.split()[0] for row in rows} for rows in table.splits.values()]
    assert (list(map(len, names)), len(set(table.test_documents))) == ([14, 2, 4], 4)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.conll", "a\tO\nb\n", "line 2, has 1 column"),
        ("a.conll", "a\tO\n\nb\tO\nc\tNOUN\n", "from line 3, has the tag 'NOUN'"),
        ("a.conll", "a\nb\n", "no column of tags"),
        ("a.conll", "\n", "is empty"),
        ("a.conll", as_conll([[(w, "O") for w, _ in s] for s in SENTENCES]), "has an entity"),
        ("a.jsonl", '{"tokens": ["a", "b"], "tags": ["O"]}', r"2 token\(s\) and 1 tag"),
        ("a.jsonl", '{"tokens": ["a", "b"], "tags": [0, 1]}', "tag_names has 0"),
        ("a.csv", "tokens,tags\n['a' ... 'b'],O O\n", "broken or shortened"),
        ("a.csv", "tokens,tags\na,O\nb,B-X\n", "more than one token"),
    ],
    ids=lambda each: each[:20],
)
def test_faulty_tags_are_refused_with_their_place(name, content, words, tmp_path):
    with pytest.raises(UserError, match=words):
        read("tagging", tmp_path / name, content)


def test_a_token_a_row_is_no_classification(tmp_path):
    with pytest.raises(UserError, match="task: tagging"):
        read("classification", tmp_path / "a.tsv", "text\tlabel\n" + as_conll(SENTENCES))


def test_every_format_of_questions_gives_the_same_splits_and_a_passage_stays_in_one(tmp_path):
    clean = read("answering", tmp_path / "a.json", as_squad(PARAGRAPHS)).labelled
    assert [len({row.text for row in rows}) for rows in clean.splits.values()] == [14, 2, 4]
    flat = [(p["context"], q["question"], q["answers"][0]) for p in PARAGRAPHS for q in p["qas"]]
    off_by_two = as_lines(
        {"context": context, "question": question}
        | {"answers": {"text": [answer["text"]], "answer_start": [answer["answer_start"] - 2]}}
        for context, question, answer in flat
    )
    assert read("answering", tmp_path / "a.jsonl", off_by_two).labelled == clean
    typed = [(context, question, answer["text"].title()) for context, question, answer in flat]
    sheet = write_rows(tmp_path / "a.csv", typed, ("Passage", "Question", "Answer"))
    assert read("answering", sheet).labelled == clean


def test_squads_one_line_may_be_longer_than_a_tables(tmp_path):
    padded = as_squad(PARAGRAPHS)[:-1] + " " * 21_000_000 + "}"
    assert len(read("answering", tmp_path / "a.json", padded).labelled.splits["test"]) == 8


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:-50], "is not SQuAD's JSON: Invalid JSON"),
        (lambda text: text.replace('"qas"', '"q"', 1), r"at data\.0\.paragraphs\.0\.qas"),
        (lambda text: text.replace('"text": "', '"text": "x', 1), "question 1, has the answer 'x"),
    ],
)
def test_faulty_questions_are_refused_with_their_place(spoil, words, tmp_path):
    with pytest.raises(UserError, match=words):
        read("answering", tmp_path / "a.json", spoil(as_squad(PARAGRAPHS)))


def test_litbank_is_read_whole_with_its_books(shared):
    names = {"train": "train", "val": "dev", "test": "test"}
    paths = {split: shared / f"data/tasks/litbank.{name}.conll" for split, name in names.items()}
    table, _, notices = read_tables(paths, FinetuneSettings(task="tagging"))
    for split, rows in table.splits.items():
        lines = paths[split].read_text().splitlines()
        tags = [line.split("\t")[1] for line in lines if line and "-DOCSTART-" not in line]
        assert sorted(table.labels[tag] for row in rows for tag in row.label) == sorted(tags)
    assert (len(set(table.test_documents)), notices) == (10, [])
