import gzip
import lzma

import pytest
from xopen import xopen

from harness import contents, run_step
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.sections.text import CorpusSettings
from surefoot.errors import UserError
from surefoot.text import corpus

CLEAN = "Größe zählt.\nSecond line.\n\nAnother document.\n"


AS_JSON = """
{"id": 1, "text": "Gr\\u00f6ße zählt.\\r\\n\\nSecond line."}

{"text": null}
{"text": "Another document.\\n"}"""


def read(tmp_path, *files, **settings):
    wanted = step_config(1, corpus=CorpusSettings(files=list(map(str, files)), **settings))
    return Artifact.open(run_step("text.corpus", tmp_path / "out", wanted))


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("crlf.txt", CLEAN.replace("\n", "\r\n").encode(), "utf-8"),
        ("bom.txt", CLEAN.encode("utf-8-sig"), "utf-8"),
        ("spaced", ("\n \n" + CLEAN.replace("\n\n", "\n\t\n\n\n") + "\n\n").encode(), "utf-8"),
        ("no last newline [1].txt", CLEAN.strip().encode(), "utf-8"),
        ("a.txt.gz", gzip.compress(CLEAN.encode()), "utf-8"),
        ("a.txt.xz", lzma.compress(CLEAN.encode()), "utf-8"),
        ("joined.txt", CLEAN.replace("Another", "\N{BYTE ORDER MARK}Another").encode(), "utf-8"),
        ("a.jsonl", AS_JSON.encode(), "utf-8"),
        ("shard-00.gz", gzip.compress(AS_JSON.encode("utf-8-sig")), "utf-8"),
        ("notepad.txt", CLEAN.encode("utf-16"), "utf-16"),
        ("old.txt", CLEAN.encode("cp1252"), "cp1252"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_as_people_save_it_gives_the_same_corpus(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content)
    made = read(tmp_path, tmp_path / name, encoding=encoding, held_out=0)
    assert made.file("train-000000.txt").read_text() == CLEAN + "\n"


def test_a_file_ends_its_document_and_a_folders_readme_is_not_text(tmp_path):
    (folder := tmp_path / "text").mkdir()
    for name in ("a.txt", "b.txt", "README.md", ".hidden"):
        (folder / name).write_text(name)
    made = read(tmp_path, folder, folder / "*.txt", held_out=0)
    assert made.file("train-000000.txt").read_text() == "a.txt\n\nb.txt\n\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "latin.txt",
            b"fine\n" * 5000 + "Größe\n".encode("latin-1"),
            r"latin.txt, line 5001.*corpus.encoding",
        ),
        ("wide.txt", "no mark".encode("utf-16-le"), r"wide.txt, line 1.*corpus.encoding"),
        ("cut.gz", gzip.compress(CLEAN.encode())[:-12], r"cut.gz cannot be read"),
        (
            "flipped.gz",
            gzip.compress(CLEAN.encode())[:10] + b"\xff" * 40,
            r"flipped.gz cannot be read",
        ),
        ("fake.zst", b"plain text", r"fake.zst cannot be read"),
        (
            "other.jsonl",
            b'{"body": "Words."}',
            r"line 1, has no text under 'text'; its keys are body.*text_field",
        ),
        (
            "cut.jsonl",
            b'{"text": "Whole."}\n{"text": "Cu',
            r"cut.jsonl, line 2, is not a JSON object",
        ),
        ("array.json", b'[{"text": "Words."}]', r"array.json, line 1, .*one on each line"),
        ("empty.txt", b" \n\n", r"corpus.files.*holds no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_and_leaves_no_output(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_held_out_documents_and_their_copies_never_train(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "CHUNK_BYTES", 500)
    documents = [f"Document {n}.\nIt ends here, {n}.\n" for n in range(100)] * 2
    (tmp_path / "a.txt").write_text("\n".join(documents))
    made = read(tmp_path, tmp_path / "a.txt", held_out=0.1)
    files = contents(made.folder)
    held_out = files["held_out.txt"].decode().split("\n\n")[:-1]
    training = b"".join(files[corpus.chunk_name(n)] for n in range(made.facts["chunks"]))
    training = training.decode().split("\n\n")[:-1]
    assert len(held_out) in (18, 20)
    assert not set(held_out) & set(training)
    assert sorted(held_out + training) == sorted(document.strip() for document in documents)


def test_a_single_document_trains_and_the_user_is_told_why_nothing_is_held_out(tmp_path):
    (tmp_path / "a.txt").write_text("One.\nTwo.\n")
    (notice,) = read(tmp_path, tmp_path / "a.txt").manifest.notices
    assert "no held-out loss" in notice


def test_zstandard_is_unpacked(tmp_path):
    with xopen(tmp_path / "a.zst", "wt", encoding="utf-8") as file:
        file.write(CLEAN)
    assert (
        read(tmp_path, tmp_path / "a.zst", held_out=0).file("train-000000.txt").read_text()
        == CLEAN + "\n"
    )


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Lee paid 3.50 for it.", "Was that fair?", "Yes."]),
        ("de", ["Das gilt z.B. für Äpfel.", "Sonst nicht."]),
        ("zh", ["今天下雨。", "我们不出门。"]),
    ],
)
def test_a_document_on_each_line_is_split_into_its_sentences(tmp_path, language, sentences):
    line = ("" if language == "zh" else " ").join(sentences)
    (tmp_path / "a.txt").write_text(f"{line}\n{line}\n")
    made = read(
        tmp_path, tmp_path / "a.txt", split_sentences=language, document_a_line=True, held_out=0
    )
    assert made.file("train-000000.txt").read_text() == ("\n".join(sentences) + "\n\n") * 2


def test_very_long_lines_stay_whole_and_the_splitter_is_suggested(tmp_path):
    (tmp_path / "a.txt").write_text(line := "It goes on. " * 400_000 + "End.\n")
    made = read(tmp_path, tmp_path / "a.txt", held_out=0)
    assert made.file("train-000000.txt").read_text() == line + "\n"
    assert "split_sentences" in made.manifest.notices[0]
