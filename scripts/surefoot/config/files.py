"""Mistakes in a config file itself, which do not show in the values loaded from it."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from surefoot.config.base import Mistake
from surefoot.errors import UserError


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


def read_config(path: Path) -> yaml.MappingNode:
    if not path.is_file():
        raise UserError(
            f"The config file {path} does not exist. Every word after --configfile counts as one, "
            "so name targets before it."
        )
    try:
        text = path.read_text(encoding="utf-8")
        # Snakemake also takes JSON, which is YAML but for the tabs that it allows.
        document = yaml.compose(
            text.expandtabs() if path.suffix == ".json" else text, yaml.SafeLoader
        )
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 ({error}). Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise UserError(
            f"{path} is not YAML: {error}\nIndent with spaces, and close brackets and quotes."
        ) from error
    if not isinstance(document, yaml.MappingNode):
        raise UserError(f"{path} has no keys. Start it with `xlnet:` or `motion:`.")
    return document


def repeated_keys(path: Path) -> list[Mistake]:
    return list(_repeated(read_config(path), "", path))
