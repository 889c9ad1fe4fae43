"""A table of labelled texts, and its splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from surefoot.artifacts.files import digest_of
from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.tables import read_table
from surefoot.config.xlnet import FinetuneSettings
from surefoot.errors import UserError

LABELLED = "labelled.json"
HEADINGS = {
    "text": "text,text1,text_1,text 1,text_a,sentence,sentence1,premise",
    "text2": "text2,text_2,text 2,text_b,text_pair,second_text,second text,sentence2,hypothesis",
    "label": "label,labels,class,category",
}
COLUMNS = {column: names.split(",") for column, names in HEADINGS.items()}
FEWEST_TEXTS = 3  # of a label: one for each split


class Example(NamedTuple):
    text: str
    second: str
    label: int


class Labelled(BaseModel):
    labels: list[str]
    splits: dict[str, list[Example]]

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls.model_validate_json(artifact.file(LABELLED).read_bytes())


def _rows(path: Path, encoding: str) -> Iterator[dict[str, str]]:
    for line, row in read_table(path, COLUMNS, ("text", "label"), encoding=encoding).rows:
        for column in ("text", "label"):
            if not row[column]:
                raise UserError(
                    f"{path}, line {line}, has no {column}. Fill it in, or remove the row."
                )
        yield row


def _split(groups: list[list[Example]], settings: FinetuneSettings) -> dict[str, list[Example]]:
    """Label by label, so that each split has the table's mix."""
    by_label = defaultdict(list)
    for group in sorted(groups, key=lambda group: digest_of([settings.seed, group[0].text])):
        by_label[group[0].label].append(group)
    splits: dict[str, list[Example]] = {"train": [], "val": [], "test": []}
    for _, alike in sorted(by_label.items()):
        test, val = (
            max(1, round(share * len(alike))) * (len(alike) >= FEWEST_TEXTS)
            for share in (settings.test_share, settings.val_share)
        )
        for place, group in enumerate(alike):
            splits["test" if place < test else "val" if place < test + val else "train"] += group
    return splits


def read_labelled(path: Path, settings: FinetuneSettings) -> Labelled:
    """The order of rows changes nothing. Labels, and equal texts, may differ in letter case."""
    rows = list(_rows(path, settings.encoding))
    spellings = Counter(row["label"] for row in rows)
    commonest = {s.casefold(): s for s in sorted(spellings, key=lambda s: (spellings[s], s))}
    numbers = {label: number for number, label in enumerate(sorted(commonest))}
    groups = defaultdict(list)
    for row in rows:
        example = Example(row["text"], row.get("text2", ""), numbers[row["label"].casefold()])
        groups[example.text.casefold()].append(example)
    splits = _split([sorted(group) for group in groups.values()], settings)
    if len({example.label for example in splits["test"]}) < max(2, len(numbers) / 2):
        raise UserError(
            f"{path} has {len(numbers)} label(s) for {len(groups)} different text(s). Labels must "
            f"be classes: at least two, and most of them with {FEWEST_TEXTS} texts or more."
        )
    return Labelled(labels=[commonest[label] for label in numbers], splits=splits)
