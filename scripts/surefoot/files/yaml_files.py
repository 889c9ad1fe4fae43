"""Reads a YAML file, unless its aliases or its size would take the machine's time or memory."""

from pathlib import Path
from typing import Any

import yaml

from surefoot.errors import UserError

MOST_BYTES, MOST_ALIASED_VALUES, MOST_DEPTH = 2_000_000, 10_000, 40


def _check_size(text: str, path: Path) -> None:
    """Counts the values that the file stands for, from its events, so that nothing is expanded."""
    sizes: dict[str, tuple[int, int]] = {}  # The values and the depth of each finished anchor.
    opened: list[tuple[str | None, int, int]] = []
    count = aliased = deepest = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        where = f"{path}, line {event.start_mark.line + 1}," if event.start_mark else path
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _, _ in opened):
                raise UserError(f"{where} has *{event.anchor} within itself. Write the values out.")
            values, depth = sizes.get(str(event.anchor), (1, 0))
            count, aliased = count + values, aliased + values
            deepest = max(deepest, len(opened) + depth)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count, deepest))
            count, deepest = count + 1, len(opened)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, deepest_before = opened.pop()
            sizes[str(anchor)] = count - before, deepest - len(opened)
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[str(event.anchor)] = (values := 1 + len(event.value) // 100), 0
            count += values
        if deepest > MOST_DEPTH:
            raise UserError(f"{where} lies more than {MOST_DEPTH} levels deep. No key does.")
        if aliased > MOST_ALIASED_VALUES:
            raise UserError(
                f"{where} brings its aliases to more than {MOST_ALIASED_VALUES:,} values, which is "
                "the limit. Remove aliases that hold other aliases."
            )


def read_yaml(path: Path) -> tuple[yaml.Node | None, Any]:
    """Returns the document as it is written, with its lines, and its value."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(
            f"{path} has more than {MOST_BYTES:,} bytes, which is the limit. Name files by their "
            "folder or by a glob, instead of one by one."
        )
    try:
        text = path.read_text(encoding="utf-8")
        # Snakemake also takes JSON, which is YAML but for the tabs that it allows.
        text = text.expandtabs() if path.suffix == ".json" else text
        _check_size(text, path)
        return yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 ({error}). Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise UserError(
            f"{path} is not YAML: {error}\nIndent with spaces, and close brackets and quotes."
        ) from error
    except (ValueError, LookupError, AttributeError) as error:  # PyYAML lets these through.
        raise UserError(
            f"{path} has a value that only looks like a date or a number ({error}). Quote it."
        ) from error
