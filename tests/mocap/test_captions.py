import openpyxl
import pytest

from surefoot.errors import UserError
from surefoot.mocap.captions import Annotation, mirror_caption, read_captions

FIRST, SECOND = 'walks, then says "hi" #1', "bückt sich; schnell"
EXPECTED = {"a": [Annotation.of(FIRST, 0.5, 2)], "b": [Annotation.of(SECOND)]}
QUOTED = '"walks, then says ""hi"" #1"'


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
    assert read_captions(tmp_path / "table", "utf-8") == EXPECTED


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
    assert read_captions(tmp_path / "table.xlsx", "utf-8") == EXPECTED


def test_a_stray_quote_swallows_no_row(tmp_path):
    (tmp_path / "table").write_text('id\tcaption\na\t"hello\nb\truns\nc\tsays bye"\n')
    with pytest.raises(UserError, match=r"line 4.* quote"):
        read_captions(tmp_path / "table", "utf-8")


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
        read_captions(tmp_path / "table", "utf-8")


def test_a_mirror_swaps_sides_and_turns_but_no_other_word():
    caption = (
        "Left hand, RIGHT foot, upright, leftwards, clockwise, counter-clockwise, anticlockwise"
    )
    expected = "Right hand, LEFT foot, upright, rightwards, counterclockwise, clockwise, clockwise"
    assert mirror_caption(caption) == expected


def test_a_caption_with_a_hash_and_nan_times_reads_back():
    assert Annotation.parse(Annotation.of(FIRST).line()) == Annotation.of(FIRST)
    assert Annotation.parse("walk#walk/VERB#nan#nan") == Annotation("walk", ("walk/VERB",))
