"""Which settings count in a key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from surefoot.config.defaults import first_defaults
from surefoot.config.dotted import NAMED_LOCATIONS, location_settings


@dataclass(frozen=True)
class Setting:
    """A value or a section of the config, as JSON, with its dotted name."""

    name: str
    value: Any


@cache
def _without_numbers(setting: str) -> str:
    """Returns the name as the schema has it, where a list's entries share their settings."""
    return re.sub(r"\.\d+\.", ".", setting)


def _leaves(setting: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not setting.endswith(NAMED_LOCATIONS):
        for name, inner in value.items():
            if name != "decay_share" or value["decay_method"] == "wsd":
                yield from _leaves(f"{setting}.{name}", inner)
    elif _without_numbers(setting) not in location_settings():
        yield setting, _plain(value)


def _plain(value: Any) -> Any:
    """Normalises numbers, since JSON writes 1 and 1.0 differently, and they are one setting."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a step's settings by their dotted names. Plain values keep their own names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _leaves(value.name, value.value) if isinstance(value, Setting) else {name: value}
    return flat


@cache
def _first_default(setting: str) -> Any:
    return first_defaults().get(_without_numbers(setting), ...)


def counted(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out settings at the default that they were added with, so that they change no key."""
    return {setting: value for setting, value in flat.items() if value != _first_default(setting)}
