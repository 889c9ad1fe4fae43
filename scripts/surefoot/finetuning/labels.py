"""The classes of a table's label column, which must hold neither scores nor lists."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from surefoot.errors import UserError

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?")
TAG = re.compile(r"O|[BIESLUMW](-.+)?", re.IGNORECASE)
"""A token's place in an entity and the entity's type, as in B-PER, or O outside of entities."""
MOST_FRACTIONS = 3
"""As many values, such as 0, 0.5 and 1, are still classes."""
MOST_SCATTERED_NUMBERS = 20


def class_of(label: str) -> str:
    """Returns one name for all of a class's spellings: `Spam` and `spam`, or `1` and `1.0`."""
    return re.sub(r"^([-+]?\d+)\.0+$", r"\1", label.casefold())


def _are_scores(classes: Sequence[str], rows: int) -> bool:
    numbers = [each for each in classes if NUMBER.fullmatch(each)]
    if len(numbers) <= max(MOST_FRACTIONS, len(classes) / 2):
        return False
    if not all(each.lstrip("-+").isdigit() for each in numbers):
        return True
    # The numbers of classes follow one another, or else each has many rows.
    whole = list(map(float, numbers))
    has_gaps = max(whole) - min(whole) >= 1.1 * len(whole)
    return len(whole) > MOST_SCATTERED_NUMBERS and has_gaps and rows < 10 * len(whole)


def _a_list(classes: Sequence[str]) -> str | None:
    """Finds a label that lists others. `Arts, crafts` is a name, unless its parts recur alone."""
    known, parts = set(classes), {each: re.split(r"\s*[,;|]\s*", each) for each in classes}
    counts = Counter(part for each in parts.values() for part in set(each))
    firsts = {each[0] for each in parts.values()}
    for label, items in parts.items():
        words = re.split(r"\s*[/+&]\s*|\s+", label)
        if len(words) > 1 and known.issuperset(words):
            return label
        is_bracketed = label[0] + label[-1] in ("[]", "()", "{}")
        recur = all(counts[item] > 1 for item in items) and not firsts.isdisjoint(items[1:])
        has_classes = sum(item in known for item in items) * 2 >= len(items) and items[-1] in known
        if len(items) > 1 and (is_bracketed or recur or has_classes):
            return label
    return None


def classes_in(path: Path, labels: Iterable[str]) -> list[str]:
    """Returns each class in its commonest spelling, in alphabetical order."""
    spellings = Counter(labels)
    commonest = {class_of(s): s for s in sorted(spellings, key=lambda s: (spellings[s], s))}
    classes = sorted(commonest)
    if _are_scores(classes, spellings.total()):
        raise UserError(
            f"{path} has scores as labels: {len(classes)} different ones, such as "
            f"{', '.join(classes[:4])}. Labels must be classes. Group the scores into a few "
            "classes; if these are classes, name them."
        )
    if "o" in classes and any("-" in each for each in classes) and all(map(TAG.fullmatch, classes)):
        raise UserError(
            f"{path} has the tags of entities as labels, such as {commonest[classes[0]]!r}. Labels "
            "must be classes of whole texts. For `task: tagging`, save a token and its tag a line "
            "as a .conll file, with a blank line after each sentence."
        )
    if listed := _a_list(classes):
        raise UserError(
            f"{path} has lists as labels, such as {commonest[listed]!r}. Labels must be classes. "
            "Keep one label a row; if this is one class, join its words with `_`."
        )
    return sorted(commonest.values(), key=str.casefold)
