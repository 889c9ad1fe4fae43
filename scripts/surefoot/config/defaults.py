"""The default that each config key had when it was added.

With that default, a step gives what it gave before the key existed. Artifacts' keys count only
the settings that differ from it, so they survive a new key, and notice a changed default.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from surefoot.config.keys import section_of, walk

RECORD = Path(__file__).with_name("first_defaults.json")


@cache
def first_defaults() -> dict[str, Any]:
    """Returns the first defaults by dotted key. A derived default has none, and always counts."""
    present = {
        key: field.default
        for key, field in walk()
        if key.startswith(("xlnet.", "motion."))
        and not (section_of(field.annotation) or field.default_factory or field.is_required())
    }
    return present | dict(json.loads(RECORD.read_bytes()))


def record() -> str:
    """Returns the text of `RECORD` with any new keys added. Its entries never change."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in first_defaults().items())
    return "{\n" + ",\n".join(sorted(lines)) + "\n}\n"
