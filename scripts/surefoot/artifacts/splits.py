"""The names that users give to splits, in a table's cells and in the names of files."""

import re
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
            "or name another column in the `split_column` beside the table's key."
        )
    return split


def split_of_file(path: Path) -> str | None:
    """The split that names a file or else its folder: `wiki.valid.raw`, `test/data-0.arrow`.

    A title such as `The Acid Test.txt` names none.
    """
    words = re.split(r"[._-]|(?<=[a-z])(?=\d)", path.name.lower())
    named = {SPLITS[word] for word in words if word in SPLITS}
    return named.pop() if len(named) == 1 else SPLITS.get(path.parent.name.lower())
