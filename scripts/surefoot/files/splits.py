"""The names that users give to splits, in a table's cells and in the names of files."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from surefoot.errors import UserError

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_named(cell: str, where: str) -> str:
    """Returns `train`, `val` or `test`."""
    if (split := SPLITS.get(cell.strip().lower())) is None:
        raise UserError(
            f"{where}: {cell!r} is not a split. Write train, val (or validation or dev) or test, "
            "or name another column in the `split_column` beside the table's setting."
        )
    return split


def split_in(name: str) -> str | None:
    """Returns the split that a file's name names.

    `wiki.valid.raw` and `test-00000.parquet` name a split, and `The Acid Test.txt` none.
    """
    words = re.split(r"[._-]|(?<=[a-z])(?=\d)", name.lower())
    named = {SPLITS[word] for word in words if word in SPLITS}
    return named.pop() if len(named) == 1 else None


def splits_of_files(files: Sequence[Path]) -> list[str | None]:
    """Returns the split that names each file, or else a folder of it that not all the files share.

    Unless some file is for training, a split's name must be the whole name, as in `test.txt`.
    """
    paths = [file.absolute().parts for file in files]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
    names = [parts[shared:][::-1] for parts in paths]
    found = [next(filter(None, map(split_in, each)), None) for each in names]
    if "train" not in found:
        whole = ([SPLITS.get(name.lower().partition(".")[0]) for name in each] for each in names)
        found = [next(filter(None, each), None) for each in whole]
    return found
