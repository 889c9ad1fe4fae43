"""Lists and mappings in a table's cell, as JSON, Python and NumPy write them."""

import ast
import re
import warnings

from surefoot.files.lines import json_value

ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
LIST = re.compile(rf"\[\s*+(?:(?:{ITEM.pattern})(?:\s*+,\s*+|\s++|(?=\])))*+\]")
ARRAY = re.compile(rf"array\(({LIST.pattern})(?:,\s+dtype=[^)]+)?\)")


def structure_in(cell: str) -> object:
    """Returns the list or the mapping that the cell spells, or else None."""
    if not (cell := cell.strip()).startswith(("[", "{")):
        return None
    if (value := json_value(cell)) is not None:
        return value
    # NumPy puts no commas between items, and Python would join such strings into one.
    spelt = f"[{','.join(ITEM.findall(cell))}]" if LIST.fullmatch(cell) else ARRAY.sub(r"\1", cell)
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            value = ast.literal_eval(spelt)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    return value if isinstance(value, list | dict) else None
