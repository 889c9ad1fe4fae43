"""Which settings count in a key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from surefoot.config.defaults import first_defaults
from surefoot.config.keys import location_keys


@dataclass(frozen=True)
class Setting:
    """A value or a section of the config, as JSON, with its dotted key."""

    key: str
    value: Any


@cache
def _without_numbers(key: str) -> str:
    """Returns the key as the schema has it, where a list's entries share their keys."""
    return re.sub(r"\.\d+\.", ".", key)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            if name != "decay_share" or value["decay_method"] == "wsd":
                yield from _leaves(f"{key}.{name}", inner)
    elif _without_numbers(key) not in location_keys():
        yield key, _plain(value)


def _plain(value: Any) -> Any:
    """Normalises numbers, since JSON writes 1 and 1.0 differently, and they are one setting."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a recipe's settings by config key. Those that are no `Setting` keep their names."""
    flat: dict[str, Any] = {}
    for name, given in settings.items():
        flat |= _leaves(given.key, given.value) if isinstance(given, Setting) else {name: given}
    return flat


@cache
def _first_default(key: str) -> Any:
    return first_defaults().get(_without_numbers(key), ...)


def counted(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out each setting that has its first default, so that a new setting changes no key."""
    return {key: value for key, value in flat.items() if value != _first_default(key)}
