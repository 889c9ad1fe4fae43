import openpyxl
import pytest

from surefoot.captions.annotations import Annotation
from surefoot.captions.table import CaptionRow, read_captions
from surefoot.config.sections.dataset import Source
from surefoot.errors import UserError

FIRST, SECOND = 'walks, then says "hi" #1', "bückt sich; schnell"
EXPECTED = {"a": [CaptionRow(FIRST.replace("#", ""), 0.5, 2)], "b": [CaptionRow(SECOND)]}
QUOTED = '"walks, then says ""hi"" #1"'


def read(path, **source):
    return read_captions(Source(path=".", captions=str(path), **source))[0]


@pytest.mark.parametrize(
    "text",
    [
        f"id\tcaption\tstart\tend\na\t{FIRST}\t0.5\t2\nb\t{SECOND}\n",
        f"id,description,start,end\r\na,{QUOTED},0.5,2\r\nb,{SECOND},,\r\n",
        f'\N{BYTE ORDER MARK}ID;Caption;Start;End\na;{QUOTED};0,5;2,0\nb;"{SECOND}";;',
        f"Our takes, spring\n\n END \t Start\tnotes\tCAPTION\tId\n\n"
        f"2\t.5\tx\t{FIRST}\t a\n\t\t\t\t\n\t\t\t{SECOND}\tb\n",
        f'id, caption, start, end\na, {QUOTED}, 0.5, 2\nb, "bückt sich;\nschnell"\n',
    ],
    ids=["tsv", "csv", "semicolons", "title and gaps", "typed"],
)
def test_a_table_as_people_save_it_gives_the_same_captions(tmp_path, text):
    (tmp_path / "table").write_bytes(text.encode())
    assert read(tmp_path / "table") == EXPECTED


def test_a_workbook_gives_the_same_captions(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Our takes"],
        [],
        ["Id", "Caption", "start", "end"],
        ["a", FIRST, 0.5, 2],
        ["b", SECOND],
    ):
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    assert read(tmp_path / "table.xlsx") == EXPECTED


def test_a_stray_quote_swallows_no_row(tmp_path):
    (tmp_path / "table").write_text('id\tcaption\na\t"hello\nb\truns\nc\tsays bye"\n')
    with pytest.raises(UserError, match=r"line 4.* quote"):
        read(tmp_path / "table")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,text\na,walks\n", 'header "name", "text", with no column "id" or "caption"'),
        (b"id,caption\na,walks, then runs\n", "line 2, has more cells"),
        (b"id,caption,caption\na,walks,runs\n", "two columns caption"),
        (b"id,caption\n,walks\n", "line 2, has no id"),
        (b"id,caption,start\na,walks,0:05\n", "line 2: '0:05' is not a time"),
        (b"id,caption,start,end\na,walks,3,2\n", "line 2: end .* is not after start"),
        (b"id,caption\na,b\xfcckt\n", "is not utf-8 .*`encoding`"),
    ],
)
def test_an_unclear_table_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "table")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start_time,end_time", "0.5,2"),
        ("Start (s),End (s)", "0.5,2"),
        ("StartTime,Stop [sec]", "0.5,2"),
        ("from,to", "0.5,2"),
        ("onset,offset", "0.5,2"),
        ("begin,duration", "0.5,1.5"),
        ("Start (ms),End (ms)", "500,2000"),
        ("start_frame,end_frame,start,end", "60,240,0.5,2"),
    ],
)
def test_times_are_read_under_their_usual_headings(tmp_path, header, cells):
    (tmp_path / "table").write_text(f"id,caption,{header}\na,walks,{cells}\n")
    assert read(tmp_path / "table") == {"a": [CaptionRow("walks", 0.5, 2)]}


def test_a_heading_that_is_a_time_only_beside_another_is_passed_over_alone(tmp_path):
    (tmp_path / "table").write_text("id,caption,from,duration\na,walks,CMU,3\n")
    rows, table = read_captions(Source(path=".", captions=str(tmp_path / "table")))
    assert (rows, table.passed_over) == ({"a": [CaptionRow("walks")]}, ["from", "duration"])


def test_columns_and_split_column_name_the_users_headings(tmp_path):
    (path := tmp_path / "table").write_text("File,Text,In,split,fold\na,walks,1,dev,Test\n")
    columns = {"id": "File", "caption": "Text", "start": "In"}
    for chosen, split in (("split", "val"), ("fold", "test"), ("none", None), (None, None)):
        rows = read(path, columns=columns, split_column=chosen)
        assert rows == {"a": [CaptionRow("walks", 1, split=split)]}
    with pytest.raises(UserError, match=r'has the header "File", .* no column "part"'):
        read(path, columns=columns, split_column="part")


def test_a_caption_with_a_hash_and_nan_times_reads_back():
    assert Annotation.parse(Annotation.of(FIRST).line()) == Annotation.of(FIRST)
    assert Annotation.parse("walk#walk/VERB#nan#nan") == Annotation("walk", ("walk/VERB",))
