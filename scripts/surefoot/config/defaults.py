"""The default that each setting had when it was added.

With that default, a step gives what it gave before the key existed. Artifacts' keys count only
the settings that differ from it, so they survive a new setting, and notice a changed default.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from surefoot.config.dotted import section_of, walk

RECORD = Path(__file__).with_name("first_defaults.json")


@cache
def first_defaults() -> dict[str, Any]:
    """Returns the first defaults by dotted name. A derived default has none, and always counts."""
    present = {
        setting: field.default
        for setting, field in walk()
        if setting.startswith(("xlnet.", "encoder.", "motion."))
        and not (section_of(field.annotation) or field.default_factory or field.is_required())
    }
    return present | dict(json.loads(RECORD.read_bytes()))


def record() -> str:
    """Returns the text of `RECORD` with any new settings added. Its entries never change."""
    lines = (
        f"  {json.dumps(setting)}: {json.dumps(value)}"
        for setting, value in first_defaults().items()
    )
    return "{\n" + ",\n".join(sorted(lines)) + "\n}\n"
