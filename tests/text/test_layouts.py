"""Corpora as people have them: their formats, layouts, names and sizes."""

import csv
import gzip
import json
import lzma
import os
import subprocess
import sys
import textwrap

import pyarrow as pa
import pytest
from pyarrow import parquet

from harness import Steps
from prose import as_text, documents, sentences, with_typos
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.resolve import resolve
from surefoot.config.sections.text import CorpusSettings
from surefoot.errors import UserError
from surefoot.files import lines
from surefoot.graph.context import Context
from surefoot.text.corpus import HELD_OUT, chunk_lines, chunk_name
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import UNK

DOCUMENTS = documents(40)


def steps_of(tmp_path, *files, tokenizer=None, **corpus):
    xlnet = {"corpus": {"files": list(map(str, files)), **corpus}, "tokenizer": tokenizer}
    return Steps(tmp_path / "results", {"xlnet": xlnet})


def read(tmp_path, *files, **corpus):
    return Artifact.open(steps_of(tmp_path, *files, **corpus).make("corpus"))


def documents_in(corpus, name=None):
    text = corpus.file(name or chunk_name(0)).read_text()
    return [document.split("\n") for document in text.split("\n\n")[:-1]]


def read_back(tmp_path, text, **corpus):
    (tmp_path / "a.txt").write_text(text)
    return documents_in(read(tmp_path, tmp_path / "a.txt", held_out=0, **corpus))


def test_the_same_documents_give_the_same_records_in_every_format(tmp_path):
    made = [[f'"{each[0]}", he said.', *each[1:]] for each in DOCUMENTS]
    rows = [{"url": f"site/{n}", "text": "\n".join(each)} for n, each in enumerate(made)]
    (tmp_path / "a.txt").write_text(as_text(made))
    (tmp_path / "a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    with gzip.open(tmp_path / "a.csv.gz", "wt", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    parquet.write_table(table := pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    (saved := tmp_path / "saved").mkdir()
    for name in ("state.json", "dataset_info.json"):
        (saved / name).write_text("{\n}")
    with pa.ipc.new_stream(saved / "data-00000-of-00001.arrow", table.schema) as writer:
        writer.write_table(table)
    names = "a.txt", "a.jsonl", "a.csv.gz", "a.parquet", "saved"
    # The tokenizer and the records are made from this artifact alone.
    corpora = [read(tmp_path, tmp_path / name) for name in names]
    assert len({corpus.digest for corpus in corpora}) == 1
    assert 'read "text" as text; passed over "url"' in corpora[-1].manifest.notices[0]


def test_a_table_without_the_text_column_quotes_its_header(tmp_path):
    (path := tmp_path / "a.csv").write_text("title,body\nOne,It rains.\n")
    with pytest.raises(UserError, match=r'header "title", "body".*columns.*format: text'):
        read(tmp_path, path)
    for keys in ({"text_field": "body"}, {"columns": {"text": "body"}}):
        assert documents_in(read(tmp_path, path, **keys)) == [["It rains."]]


def wrapped(paragraphs, width=70):
    return "".join(textwrap.fill(" ".join(each), width) + "\n\n" for each in paragraphs)


@pytest.mark.parametrize("width", [50, 72, 100])
def test_a_hard_wrapped_book_comes_out_as_its_chapters_and_sentences(tmp_path, width):
    chapters = {"CHAPTER I": DOCUMENTS[:3], "Chapter 2": DOCUMENTS[3:5]}
    book = "".join(f"{title}\n\n{wrapped(each, width)}" for title, each in chapters.items())
    frame = "*** {} OF THE PROJECT GUTENBERG EBOOK A TALE ***\n\n".format
    expected = [[title, *(s for p in each for s in p)] for title, each in chapters.items()]
    assert read_back(tmp_path, book) == expected
    assert read_back(tmp_path, f"Title\n\n{frame('START')}{book}{frame('END')}Terms.") == expected


def test_wrapped_text_is_joined_within_records_too_and_without_spaces_in_chinese(tmp_path):
    chinese = ["今天下雨我们都不想出门去看那个很远的地方。", "他们明天再来这里一起吃饭吧。"] * 6
    texts = [textwrap.fill("".join(chinese), 36)] * 2
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    assert documents_in(read(tmp_path, tmp_path / "a.jsonl", held_out=0)) == [chinese] * 2


@pytest.mark.parametrize(
    "each",
    [str, lambda line: line.lower().rstrip("."), lambda line: line[:60].strip()],
    ids=["sentences", "unpunctuated", "headlines of one width"],
)
def test_a_sentence_on_each_line_is_never_joined(tmp_path, each):
    made = [list(map(each, document)) for document in DOCUMENTS]
    assert read_back(tmp_path, as_text(made)) == made


def test_a_layout_in_doubt_stops_the_plan_until_it_is_named(tmp_path):
    short = [sentences(5, seed, words=(6, 9)) for seed in range(12)]
    text = wrapped(DOCUMENTS[:4]) + as_text(short)
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(UserError, match=r"Set corpus\.layout"):
        resolve({"xlnet": {"corpus": {"files": str(tmp_path / "a.txt")}}})
    assert read_back(tmp_path, text, layout="wrapped")[0][:5] == DOCUMENTS[0]
    assert len(read_back(tmp_path, text, layout="lines")) == 16


def test_wikiextractors_articles_are_documents_without_their_tags(tmp_path):
    text = "".join(
        f'<doc id="{n}" title="A > B">\nR&amp;D\n\n{" ".join(each[:2])}\n\n{each[2]}\n</doc>\n'
        for n, each in enumerate(DOCUMENTS)
    )
    assert read_back(tmp_path, text) == [["R&D", *each[:3]] for each in DOCUMENTS]


def test_wikitexts_articles_are_documents_and_its_unk_is_one_token(tmp_path):
    rows, expected = [], []
    for each in DOCUMENTS:
        first, second, third = (sentence.replace(".", " .") for sentence in each[:3])
        rows += ["", " = Title = \n", "", f" {first} {second} \n", "", " = = Uses = = \n", ""]
        rows += [f" {third} A well @-@ known <unk> <unk> <unk> . \n"]
        expected.append(["Title", first, second, "Uses", third, "A well-known <unk> <unk> <unk> ."])
    assert read_back(tmp_path, "".join(row or " \n" for row in rows)) == expected
    parquet.write_table(pa.table({"text": rows}), tmp_path / "a.parquet")
    steps = steps_of(tmp_path, tmp_path / "a.parquet", held_out=0, tokenizer={"vocab_size": 200})
    assert documents_in(Artifact.open(steps.make("corpus"))) == expected
    tokenizer = Artifact.open(steps.make("tokenizer"))
    whole, first, last = Encoder.of(tokenizer).encode(["A <unk> <unk> known", "A", "known"])
    assert whole == [*first, UNK, UNK, *last]
    assert "tokens are unknown" in tokenizer.manifest.notices[0]


@pytest.mark.parametrize(
    ("name", "count", "total"),
    [("doc_tags", 3, 15), ("hard_wrapped", 1, 9), ("headings_between_blank_lines", 3, 12)],
)
def test_the_shared_layouts_need_no_key(shared, tmp_path, name, count, total):
    made = read_back(tmp_path, (shared / "cases" / f"{name}.txt").read_text())
    assert (len(made), sum(map(len, made))) == (count, total)


@pytest.mark.parametrize("name", ["wiki.{}.raw", "{}-00000-of-00001.txt", "{}/part/0.txt"])
def test_files_that_are_named_as_splits_are_not_trained_on(tmp_path, name):
    parts = {"train": DOCUMENTS[:30], "valid": DOCUMENTS[29:33], "test": DOCUMENTS[33:]}
    for split, each in parts.items():
        (path := tmp_path / "test" / name.format(split)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(as_text(each))
    made = read(tmp_path, tmp_path / "test")
    assert (documents_in(made), documents_in(made, HELD_OUT)) == (parts["train"], parts["valid"])
    assert "leaks: 5 of 20 " in made.manifest.notices[-1]


def test_held_out_files_are_kept_whole_and_a_title_names_no_split(tmp_path):
    (folder := tmp_path / "text").mkdir()
    for name, each in {"acid_test": DOCUMENTS[:5], "b": DOCUMENTS[5:9], "c": DOCUMENTS[9:]}.items():
        (folder / f"{name}.txt").write_text(as_text(each))
    made = read(tmp_path, folder, held_out_files=str(folder / "c.txt"))
    assert (documents_in(made), documents_in(made, HELD_OUT)) == (DOCUMENTS[:9], DOCUMENTS[9:])
    assert made.manifest.figures == {"leaked_share": 0}


@pytest.mark.parametrize("held_out", ["text/b.txt", "dev/b.txt"])
def test_a_held_out_file_is_not_trained_on_under_any_name(tmp_path, held_out):
    parts = {"text/a.txt": DOCUMENTS[:9], "text/b.txt": DOCUMENTS[9:], "dev/b.txt": DOCUMENTS[9:]}
    for name, each in parts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(as_text(each))
    made = read(tmp_path, tmp_path / "text", held_out_files=str(tmp_path / held_out))
    assert (documents_in(made), documents_in(made, HELD_OUT)) == (DOCUMENTS[:9], DOCUMENTS[9:])
    is_named = (
        f"Left out as a copy of such a file: {tmp_path}/text/b.txt" in made.manifest.notices[0]
    )
    assert is_named == (held_out == "dev/b.txt")


def test_documents_that_differ_in_a_few_characters_share_a_split(tmp_path):
    made = [[f"Number {n} {' '.join(each)}"] for n, each in enumerate(documents(100))]
    edited = [[text[:12] + with_typos(text[12:], 3, n)] for n, (text,) in enumerate(made)]
    (tmp_path / "a.txt").write_text(as_text(made + edited))
    corpus = read(tmp_path, tmp_path / "a.txt", held_out=0.2)
    training, held_out = (
        {text.split()[1] for (text,) in documents_in(corpus, name)} for name in (None, HELD_OUT)
    )
    assert (training & held_out, len(training | held_out)) == (set(), 100)
    assert 15 <= len(held_out) <= 25


def test_odd_names_are_read_and_what_programs_leave_behind_is_not(tmp_path):
    (folder := tmp_path / "text").mkdir()
    for number, name in enumerate(("<x>.csv", os.fsdecode(b"caf\xe9.csv"), "{1}.csv")):
        (folder / name).write_text(f"text,c{number}\nText {number}.,\n")
    for name in ("Thumbs.db", "__MACOSX/a.txt", "out/store/a.txt", "out/outline.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"\xd0\xcf\0")
    for pattern in (folder, folder / "**" / "*"):
        made = read(tmp_path, pattern, held_out=0)
        assert documents_in(made) == [["Text 0."], ["Text 1."], ["Text 2."]]
    assert r"caf\xe9.csv" in made.manifest.notices[1]


def test_the_studys_own_folder_is_no_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("One.\n")
    with pytest.raises(UserError, match="holds the study itself"):
        resolve({"xlnet": {"corpus": {"files": "."}}})


def test_a_line_past_the_limit_is_refused_without_being_read(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 1000)
    with pytest.raises(UserError, match="line 2, has more than 1,000 characters"):
        read_back(tmp_path, "Short.\n" + "word " * 300)


def test_an_archive_is_sized_as_it_unpacks_and_refused_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "HARMLESS_BYTES", 1000)
    text = as_text(documents(300))
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
    given = Context(resolve({"xlnet": {"corpus": {"files": str(path)}}}), tmp_path)
    assert given.megabytes("xlnet") == pytest.approx(len(text) / 1e6, rel=0.01)
    (path := tmp_path / "b.xz").write_bytes(lzma.compress(b"The same again.\n" * 100_000))
    with pytest.raises(UserError, match="unpacks to more than 100 times"):
        list(lines.numbered_lines(path, "utf-8", ""))
    monkeypatch.setattr(lines, "HARMLESS_BYTES", 1_000_000)
    with pytest.raises(UserError, match="unpacks to more than 100 times"):
        steps_of(tmp_path, path)


@pytest.mark.slow
def test_ten_times_the_parquet_takes_at_most_half_as_much_memory_again(tmp_path):
    peaks, pool = [], sentences(50_000)
    for megabytes in (26, 260):
        count = megabytes * 1000
        texts = (
            "\n".join(pool[(n + k * (1 + n // 499)) * 7919 % len(pool)] for k in range(11))
            for n in range(count)
        )
        path = tmp_path / f"{megabytes}.parquet"
        parquet.write_table(pa.table({"text": texts}), path, compression="none")
        assert path.stat().st_size > megabytes * 1e6
        wanted = step_config(2, corpus=CorpusSettings(files=[str(path)])).model_dump_json()
        out = tmp_path / f"out{megabytes}"
        command = [sys.executable, "-m", "surefoot.steps", "text.corpus", wanted, out]
        subprocess.run(command, check=True)
        assert len(chunk_lines(out / HELD_OUT)) > 1000
        peaks.append(json.loads((tmp_path / f".{out.name}.state.json").read_text())["peak_memory"])
    assert peaks[1] <= 1.5 * peaks[0]
