"""The reader of all users' tables."""

import csv
import gzip
import json
import random

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from harness import read_table
from made_up_tasks import xls
from surefoot.errors import UserError
from surefoot.files.splits import split_named
from surefoot.wording.score_files import as_cell

HEADINGS = {"id": ["id"], "text": ["text"], "start": ["start", "start time", "start s"]}
ROWS = [{"id": 1, "text": 'wälks, "fast"'}, {"id": 2, "text": "sits"}]


def read(path, content=None, **keys):
    if content is not None:
        path.write_text(content)
    return read_table(path, HEADINGS, ("id", "text"), **keys)


def texts(path, content=None, **keys):
    return [row["text"] for _, row in read(path, content, **keys).rows]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def saved_by_datasets(folder, table):
    folder.mkdir(parents=True)
    (folder / "state.json").write_text("{}")
    for name in ("data-00000-of-00001.arrow", "cache-0f3a.arrow"):
        with pa.ipc.new_stream(folder / name, table.schema) as writer:
            writer.write_table(table)


GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
JSON_LINES = "".join(f"{json.dumps(row)}\n" for row in ROWS)
WRITERS = {
    "a.parquet": lambda path: parquet.write_table(pa.Table.from_pylist(ROWS), path),
    "a.feather": lambda path: feather.write_feather(pa.Table.from_pylist(ROWS), path),
    "folder": lambda path: saved_by_datasets(path, pa.Table.from_pylist(ROWS)),
    "a.jsonl": lambda path: path.write_text(JSON_LINES),
    "a.jsonl.gz": lambda path: path.write_bytes(gzip.compress(JSON_LINES.encode())),
    "a.xlsm": lambda path: workbook(path, first=GRID),
    "a.xls": lambda path: xls(path, GRID),
    "text.xls": lambda path: path.write_text('id\ttext\n1\twälks, "fast"\n2\tsits\n'),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    expected = [{column: str(cell) for column, cell in row.items()} for row in ROWS]
    assert [row for _, row in read(tmp_path / name).rows] == expected


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.xlsm", "a.xls", "a.jsonl"])
def test_a_file_that_was_cut_short_is_named(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=f"{name}.* is not"):
        read(path)


@pytest.mark.parametrize("separator", ",\t;")
def test_two_stray_quotes_never_join_the_rows_between_them(tmp_path, separator):
    content = 'id,text\na,"walks\nb,runs\nc,a box of 12"\n'.replace(",", separator)
    with pytest.raises(UserError, match="line 4, closes a quote that line 2 opened"):
        read(tmp_path / "a.csv", content)


def test_a_stray_quote_leaves_the_other_cells_quoted(tmp_path):
    content = 'id,text\na,"one, two"\nb,"stray\nc,"says ""hi"""\n"d,e","Go" he said\nf,"open\n'
    expected = ["one, two", '"stray', 'says "hi"', '"Go" he said', '"open']
    assert texts(tmp_path / "a.csv", content) == expected


def test_a_tsv_that_quotes_nothing_keeps_all_its_quotes(tmp_path):
    cells = ['"Go," he said.', '"Whole."', '"Opens', "plain", 'closes"']
    content = "id\ttext\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    assert texts(tmp_path / "a.tsv", content) == cells


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "cell", ["a\tb\nc", "a\n\tb", "one\nthen, two", "word, " * 40_000], ids=lambda cell: cell[:9]
)
def test_a_sound_cell_may_be_long_and_hold_tabs_and_line_breaks(tmp_path, separator, cell):
    content = f'id{separator}text\n1{separator}"{cell}"\n2{separator}"x{separator} y"\n'
    assert texts(tmp_path / "a.csv", content) == [
        " ".join(cell.split()),
        f"x{separator} y".replace("\t", ""),
    ]


@pytest.mark.parametrize("separator", ",\t;")
def test_whatever_a_program_writes_reads_back(tmp_path, separator):
    rng = random.Random(0)
    cells = ["x" + "".join(rng.choices('ab  ,;\t\n"', k=rng.randrange(12))) for _ in range(2000)]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(cells)])
    assert texts(tmp_path / "a.csv") == [" ".join(cell.split()) for cell in cells]


@pytest.mark.parametrize("heading", ["Start (s)", "start_time", "StartTime"])
def test_a_table_says_which_columns_were_read_and_which_were_not(tmp_path, heading):
    table = read(tmp_path / "a.csv", f"ID,text,{heading},notes\n1,a,2,b\n")
    assert table.rows == [(2, {"id": "1", "text": "a", "start": "2"})]
    assert table.summary.endswith(f'"text" as text, "{heading}" as start; passed over "notes".')


def test_a_refusal_quotes_the_header_and_columns_settles_it(tmp_path):
    content = "My study\n\nQuality\t#1 ID\t#1 String\n1\t7\tIt rains.\n0\t8\tIt pours.\n"
    with pytest.raises(UserError, match=r'header "Quality", "#1 ID", "#1 String".*`columns'):
        read(path := tmp_path / "a.tsv", content)
    assert texts(path, columns={"id": "#1 ID", "text": "#1 String"}) == ["It rains.", "It pours."]
    with pytest.raises(UserError, match='no column "Begin"'):
        read(path, columns={"id": "#1 ID", "text": "#1 String", "start": "Begin"})
    with pytest.raises(UserError, match=r"key 'Quality'.*id, text, start"):
        read(path, columns={"Quality": "id"})


def test_two_sheets_that_fit_stop_the_reader_until_one_is_named(tmp_path):
    workbook(path := tmp_path / "a.xlsx", notes=[["Read me"]], May=GRID, June=GRID[:2])
    with pytest.raises(UserError, match=r'sheets "May", "June".*`sheet`'):
        read(path)
    assert len(texts(path, sheet="June")) == 1
    assert 'passed over the sheet(s) "notes", "May"' in read(path, sheet="June").summary
    with pytest.raises(UserError, match="no sheet 'July'"):
        read(path, sheet="July")


def test_splits_are_known_by_their_usual_names():
    names = ["Train", "val", "validation", "DEV", "test"]
    assert [split_named(name, "") for name in names] == ["train", "val", "val", "val", "test"]
    with pytest.raises(UserError, match=r"line 3: 'fold 1' is not a split.*split_column"):
        split_named("fold 1", "line 3")


def test_a_negative_label_is_written_as_it_is_and_a_formula_is_not():
    cells = ["-1", "+0.5", "-1+A1", "=1", "@x"]
    assert list(map(as_cell, cells)) == ["-1", "+0.5", "'-1+A1", "'=1", "'@x"]
