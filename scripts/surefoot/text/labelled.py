"""A table of labelled texts, and its splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from surefoot.artifacts.files import digest_of
from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.tables import Table, read_table, split_named
from surefoot.config.xlnet import FinetuneSettings
from surefoot.errors import UserError
from surefoot.text.copies import Index, components, essence
from surefoot.text.labels import class_of, classes_in

LABELLED = "labelled.json"
SEEN_ROWS = "seen_rows.json"
HEADINGS = {
    "text": ("text", "text1", "text_a", "sentence", "sentence1", "premise", "question1"),
    "text2": (
        *("text2", "text_b", "text_pair", "second_text"),
        *("sentence2", "hypothesis", "question2"),
    ),
    "label": ("label", "labels", "class", "category"),
}
FEWEST_TEXTS = 3  # of a label: one for each split
MOST_COPIES, MOST_COPIES_SHARE = 10, 0.2
"""Texts that are alike beyond both this number and this share of a label follow a template."""


class Example(NamedTuple):
    text: str
    second: str
    label: int


Splits = dict[str, list[Example]]


class Labelled(BaseModel):
    labels: list[str]
    splits: Splits

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls.model_validate_json(artifact.file(LABELLED).read_bytes())

    def leaks(self) -> dict[str, int]:
        """How many validation and test rows have a copy among the training rows."""
        texts = {
            split: [essence(f"{row.text} {row.second}") for row in rows]
            for split, rows in self.splits.items()
        }
        training = dict.fromkeys(texts.pop("train"))
        return {
            split: len({row for row, _ in Index(rows).copies_in(training)})
            for split, rows in texts.items()
        }


def read_tables(paths: Mapping[str, Path], settings: FinetuneSettings) -> dict[str, Table]:
    """Reads the table of each split. That of `train` may hold the others too."""
    tables = {}
    for split, path in paths.items():
        headings, columns = dict[str, Sequence[str]](HEADINGS), dict(settings.columns)
        chosen = columns.pop("split", settings.split_column)
        if split == "train" and chosen and chosen != "none":
            headings["split"] = [chosen]
            columns |= {} if chosen == "split" else {"split": chosen}
        tables[split] = table = read_table(
            path, headings, ("text", "label"),
            encoding=settings.encoding, columns=columns, sheet=settings.sheet,
        )  # fmt: skip
        if ("text2" in table.used) != ("text2" in tables["train"].used):
            raise UserError(
                f"Only one of {paths['train']} and {path} has a second text. Give both the same "
                "columns."
            )
    return tables


def _rows(table: Table, split: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each row with its split."""
    for line, row in table.rows:
        for column in ("text", "label"):
            if not row[column]:
                raise UserError(
                    f"{table.where(line)}, has no {column}. Fill it in, or remove the row."
                )
        yield split_named(row["split"], table.where(line)) if "split" in row else split, row


def _draw(groups: list[list[Example]], shares: Mapping[str, float], seed: int) -> Splits:
    """Label by label, so that each split has the table's mix."""
    by_label = defaultdict(list)
    for group in sorted(groups, key=lambda group: digest_of([seed, group[0].text])):
        by_label[group[0].label].append(group)
    splits: Splits = {"train": [], "val": [], "test": []}
    for _, alike in sorted(by_label.items()):
        test, val = (
            max(1, round(shares[split] * len(alike))) * (len(alike) >= FEWEST_TEXTS)
            if split in shares
            else 0
            for split in ("test", "val")
        )
        for place, group in enumerate(alike):
            splits["test" if place < test else "val" if place < test + val else "train"] += group
    return splits


def _joined_with_copies(groups: list[list[Example]]) -> list[list[Example]]:
    texts = [essence(group[0].text) for group in groups]
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    roots = components(len(numbers), Index(list(numbers)).copies_in(numbers))
    alike = defaultdict(list)
    for text, group in zip(texts, groups, strict=True):
        alike[roots[numbers[text]]].append(group)
    of_label, joined = Counter(group[0].label for group in groups), []
    for copies in alike.values():
        label, count = Counter(group[0].label for group in copies).most_common(1)[0]
        is_template = len(copies) > MOST_COPIES and count > MOST_COPIES_SHARE * of_label[label]
        joined += copies if is_template else [sorted(row for group in copies for row in group)]
    return joined


def _split(examples: list[Example], shares: Mapping[str, float], seed: int) -> Splits:
    """Texts that are equal, or the same but for a few characters, share a split."""
    equal = defaultdict(list)
    for example in sorted(examples):
        equal[example.text.casefold()].append(example)
    splits = _draw(list(equal.values()), shares, seed)
    split_of = {example: split for split, rows in splits.items() for example in rows}
    groups = _joined_with_copies(list(equal.values()))
    # Drawing again moves other rows too, and trainings with them, so it is done only for a leak.
    is_leaking = any(len({split_of[example] for example in group}) > 1 for group in groups)
    return _draw(groups, shares, seed) if is_leaking else splits


def split_tables(
    tables: Mapping[str, Table], settings: FinetuneSettings
) -> tuple[Labelled, set[str]]:
    """Also returns which of `val` and `test` the user gave. Those are kept as they are.

    The others are drawn from the training rows, whose order changes nothing.
    """
    rows, path = [], tables["train"].path
    for split, table in tables.items():
        rows += (own := list(_rows(table, split)))
        if split != "train" and not own:
            raise UserError(f"{table.path} has no rows. Name a table that has, or remove its key.")
    labels = classes_in(path, (row["label"] for _, row in rows))
    numbers = {class_of(label): number for number, label in enumerate(labels)}
    given: Splits = defaultdict(list)
    for split, row in rows:
        example = Example(row["text"], row.get("text2", ""), numbers[class_of(row["label"])])
        given[split].append(example)
    training = given.pop("train", [])
    if given and not training:
        raise UserError(
            f"{path} has no row of the split train. Add some, or set split_column: none."
        )
    shares = {"val": settings.val_share, "test": settings.test_share}
    shares = {split: share for split, share in shares.items() if split not in given}
    splits = _split(training, shares, settings.seed) if shares else {"train": sorted(training)}
    texts = Counter(label for _, label in {(row.text.casefold(), row.label) for row in training})
    scored = {row.label for split in shares for row in splits[split]} if shares else set(texts)
    if len(scored) < max(2, len(texts) / 2):
        raise UserError(
            f"{path} has {len(texts)} label(s) for {texts.total()} different text(s). Labels must "
            f"be classes: at least two, and most of them with {FEWEST_TEXTS} texts or more."
        )
    for split, examples in given.items():
        unknown = [row.label for row in examples if row.label not in texts]
        if len(unknown) * 2 > len(examples):
            raise UserError(
                f"{tables.get(split, tables['train']).path}: most rows of the split {split} have a "
                f"label that no training row has, such as {labels[unknown[0]]!r}. If a benchmark "
                "keeps these labels secret, leave the rows out; otherwise spell the labels alike."
            )
    return Labelled(labels=labels, splits=splits | given), set(given)
