"""Labelled examples, and their splits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from surefoot.artifacts import Artifact
from surefoot.config.sections.text import FinetuneSettings
from surefoot.disk import digest_of
from surefoot.text.copies import Index, components, essence

LABELLED, SEEN_ROWS, PREDICTIONS = "labelled.json", "seen_rows.json", "predictions.json"
SEEN_VALIDATION_ROWS = "seen_validation_rows.json"
SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
DOCUMENT = "document"
"""The cell that names a row's document, in formats that mark documents."""
FEWEST_DOCUMENTS = 10
"""With fewer, whole documents would give splits of far other sizes than the user asked for."""
FEWEST_TEXTS = 3  # of a label: one for each split
MOST_COPIES, MOST_COPIES_SHARE = 10, 0.2
"""Texts that are alike beyond both this number and this share of a label follow a template."""


class TableOptions(NamedTuple):
    """The options of `stream_table`."""

    encoding: str
    columns: Mapping[str, str]
    sheet: str | None
    all_columns: bool = False


class Row(NamedTuple):
    where: str
    cells: dict[str, str]


class Example(NamedTuple):
    text: str
    second: str
    label: Any
    """A class's number, a value, each word's tag, or a list of answers: the task decides."""


Splits = dict[str, list[Example]]


class Labelled(BaseModel):
    labels: list[str]
    splits: Splits
    test_documents: list[int] | None = None
    """The document of each test row, where the table marks documents."""

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls.model_validate_json(artifact.file(LABELLED).read_bytes())

    def leaks(self) -> dict[str, set[int]]:
        """Finds the validation and test rows that have a copy among the training rows."""
        texts = {
            split: [essence(f"{row.text} {row.second}") for row in rows]
            for split, rows in self.splits.items()
        }
        training = dict.fromkeys(texts.pop("train"))
        return {
            split: {row for row, _ in Index(rows).copies_in(training)}
            for split, rows in texts.items()
        }


def _draw(groups: list[list[Example]], shares: Mapping[str, float], seed: int) -> Splits:
    """Draws the splits label by label, so that each has the table's mix."""
    by_label = defaultdict(list)
    for group in sorted(groups, key=lambda group: digest_of([seed, group[0].text])):
        by_label[group[0].label].append(group)
    splits: Splits = {"train": [], "val": [], "test": []}
    for _, alike in sorted(by_label.items()):
        drawn = shares if len(alike) >= FEWEST_TEXTS else {}
        counts = {split: max(1, round(share * len(alike))) for split, share in drawn.items()}
        test, val = counts.get("test", 0), counts.get("val", 0)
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


def split_examples(
    labels: list[str],
    examples: Sequence[Example],
    stated: Sequence[str],
    documents: Sequence[str],
    stratum: Callable[[Example], int],
    settings: FinetuneSettings,
) -> Labelled:
    """Keeps each example's `stated` split, and draws the missing splits from the training rows.

    The order of those rows changes nothing. Where there are enough documents, each stays whole.
    """
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, split in enumerate(stated):
        numbers[split].append(number)
    training, sentences = numbers.pop("train"), defaultdict(list)
    for number in training:
        sentences[documents[number]].append(examples[number].text)
    whole = {document: " ".join(texts) for document, texts in sentences.items()}
    # What is drawn is a stand-in for each row, with its document's text and with its stratum.
    rows_of = defaultdict(list)
    for number in training:
        text, second, _ = example = examples[number]
        text = whole[documents[number]] if len(whole) >= FEWEST_DOCUMENTS else text
        rows_of[Example(text, second, stratum(example))].append(number)
    shares = {"val": settings.val_share, "test": settings.test_share}
    shares = {split: share for split, share in shares.items() if split not in numbers}
    drawn = _split(list(rows_of), shares, settings.seed) if shares else {"train": sorted(rows_of)}
    numbers = {
        split: [n for each in stand_ins for n in sorted(rows_of[each], key=examples.__getitem__)]
        for split, stand_ins in drawn.items()
    } | numbers
    tested = [documents[number] for number in numbers["test"]]
    names = {name: place for place, name in enumerate(dict.fromkeys(tested))}
    return Labelled(
        labels=labels,
        splits={split: [examples[number] for number in own] for split, own in numbers.items()},
        test_documents=[names[name] for name in tested] if len(names) > 1 else None,
    )
