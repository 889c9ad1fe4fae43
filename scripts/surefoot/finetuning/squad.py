"""SQuAD's JSON, which nests questions in paragraphs and articles, as a table of questions."""

import json
import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from surefoot.errors import UserError
from surefoot.files.lines import text_of
from surefoot.files.sheets import OTHER_ENCODING, WORKBOOK_SUFFIXES, is_columnar
from surefoot.files.tables import Table

BEGINNING = re.compile(r'\s*\{.*(?<!\\)"paragraphs"\s*:', re.DOTALL)
CHARACTERS_SAMPLED = 100_000
HEADER = ["id", "title", "context", "question", "answers"]


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Answer(_Part):
    text: str
    answer_start: int | None = None


class _Question(_Part):
    id: str = ""
    question: str
    answers: list[_Answer] = []
    is_impossible: bool = False

    @property
    def cell(self) -> str:
        """Returns the answers as a table's cell.

        An empty list says that there is no answer, and an empty cell that none is known.
        """
        answers = [] if self.is_impossible else [each.model_dump() for each in self.answers]
        return json.dumps(answers, ensure_ascii=False) if answers or self.is_impossible else ""


class _Paragraph(_Part):
    context: str
    qas: list[_Question]


class _Article(_Part):
    title: str = ""
    paragraphs: list[_Paragraph]


class _File(_Part):
    data: list[_Article]


def is_squad(path: Path, encoding: str) -> bool:
    if path.is_dir() or path.suffix.lower() in WORKBOOK_SUFFIXES or is_columnar(path):
        return False
    return bool(BEGINNING.match(text_of(path, encoding, OTHER_ENCODING, CHARACTERS_SAMPLED)))


def read_squad(path: Path, encoding: str) -> Table:
    try:
        articles = _File.model_validate_json(text_of(path, encoding, OTHER_ENCODING)).data
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise UserError(
            f"{path} is not SQuAD's JSON{place}: {first['msg']}. Its `data` lists articles, their "
            "`paragraphs` have `context` and `qas`, and each of those has `question` and `answers`."
        ) from error
    questions = (
        [each.id, article.title, paragraph.context, each.question, each.cell]
        for article in articles
        for paragraph in article.paragraphs
        for each in paragraph.qas
    )
    rows = [
        (number, dict(zip(HEADER, cells, strict=True)) | {str(n): c for n, c in enumerate(cells)})
        for number, cells in enumerate(questions, 1)
    ]
    used = {name: name for name in HEADER[2:]}
    return Table(path, rows, header=HEADER, used=used, passed_over=[], unit="question")
