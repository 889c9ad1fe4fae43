"""What the checks of both branches are made of."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from surefoot.config.sections.base import Mistake
from surefoot.files.sheets import table_files

Mistakes = Iterator[Mistake]
Written = Mapping[str, Any]


def conflict(setting: str, value: object, reason: str, *others: str) -> Mistake:
    """`reason` stands for the other settings as {0}, {1} and so on."""
    return Mistake(setting, value, reason.format(*others), others)


def unreadable_files(setting: str, value: str, files: list[Path]) -> Mistakes:
    for file in files:
        if not os.access(file, os.R_OK):
            reason = f"includes {file}, which cannot be read. Mend its link or its permissions."
            yield Mistake(setting, value, reason)
            return


def missing_table(setting: str, path: str) -> Mistakes:
    if not any(map(os.path.isfile, table_files(Path(path)))):
        reason = "is not a file, nor a folder of Parquet or Arrow files."
        yield Mistake(setting, path, f"{reason} Relative paths start at {Path.cwd()}.")
