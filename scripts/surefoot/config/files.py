"""Mistakes in a config file that are gone once it is loaded."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from surefoot.config.base import Mistake


def _repeated(node: yaml.Node, prefix: str, path: Path) -> Iterator[Mistake]:
    if isinstance(node, yaml.SequenceNode):
        for number, entry in enumerate(node.value):
            yield from _repeated(entry, f"{prefix}{number}.", path)
    elif isinstance(node, yaml.MappingNode):
        first_lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in first_lines:
                reason = f"stands twice in {path}, in lines {first_lines[name]} and {line}"
                yield Mistake(
                    prefix + name, ..., f"{reason}, and the first would be lost. Join them."
                )
            first_lines[name] = line
            yield from _repeated(value, f"{prefix}{name}.", path)


def repeated_keys(path: Path) -> list[Mistake]:
    document = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    return list(_repeated(document, "", path)) if document else []
