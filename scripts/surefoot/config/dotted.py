"""Settings by their dotted names: walking the schema, and reading and writing nested configs."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, get_args

from pydantic.fields import FieldInfo

from surefoot.config.sections.base import LOCATES, Section
from surefoot.config.sections.study import Study

IN_PLACE_OF = {"steps": "epochs", "epochs": "steps", "frames_per_latent": "architecture"}
"""Settings that say the same in another way. The stronger config's one removes the weaker's."""
NAMED_LOCATIONS = "held_out_files"
"""The setting that may hold paths under names of the user's, which are no settings."""


def section_of(annotation: Any) -> type[Section] | None:
    """Returns the section that a field holds, alone, optionally or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def walk(section: type[Section] = Study, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        yield prefix + name, field
        if inner := section_of(field.annotation):
            yield from walk(inner, f"{prefix}{name}.")


@cache
def known_settings() -> list[str]:
    return [setting for setting, _ in walk()]


def _locates(annotation: Any) -> bool:
    return annotation is LOCATES or any(map(_locates, get_args(annotation)))


@cache
def location_settings() -> frozenset[str]:
    """Returns the settings that name a file, a folder or a model on the hub."""
    kinds = {setting: (field.annotation, *field.metadata) for setting, field in walk()}
    return frozenset(setting for setting, each in kinds.items() if any(map(_locates, each)))


def way_out_of_unknown(setting: str) -> str:
    """Points a misspelt setting to its nearest sibling, and a misplaced one to its section."""
    *places, name = setting.split(".")
    parents = [part for part in places if not part.isdigit()]
    parent, name = ".".join(parents), name.lower().replace("-", "_")
    siblings = [k.rpartition(".")[2] for k in known_settings() if k.rpartition(".")[0] == parent]
    elsewhere = [k for k in known_settings() if k.rpartition(".")[2] == name]
    if setting in elsewhere:
        return "Nest it under its sections, instead of writing dots."
    if elsewhere and name not in siblings:
        nearby = [k for k in elsewhere if k.split(".")[0] in parents] or elsewhere
        return f"It belongs at {' or '.join(nearby[:4])}."
    if close := difflib.get_close_matches(name, siblings, n=1):
        return f"Did you mean {'.'.join([*parents, close[0]])}?"
    if close := difflib.get_close_matches(
        name, [k.rpartition(".")[2] for k in known_settings()], 1, 0.8
    ):
        places = [k for k in known_settings() if k.rpartition(".")[2] == close[0]]
        return f"Did you mean {difflib.get_close_matches(setting, places, 1, 0)[0]}?"
    return f"The settings here are {', '.join(siblings)}."


def lookup(config: Any, setting: str) -> Any:
    """Returns the value at a dotted setting, or None."""
    for part in setting.split("."):
        config = {str(n): each for n, each in enumerate(config)} if type(config) is list else config
        config = config.get(part) if isinstance(config, Mapping) else None
    return config


def nested(setting: str, value: object) -> Any:
    for part in reversed(setting.split(".")):
        value = {part: value}
    return value


def with_values(config: Any, change: Callable[[str, Any], Any], setting: str = "") -> Any:
    """Returns a config as it was written, with `change` applied to each value and its setting.

    The setting is named as the schema has it, also within a list or a variant.
    """
    if setting == "variants" and isinstance(config, Mapping):
        return {name: with_values(each, change) for name, each in config.items()}
    if isinstance(config, Mapping) and setting.endswith(NAMED_LOCATIONS):
        return {name: with_values(each, change, setting) for name, each in config.items()}
    if isinstance(config, Mapping):
        start = f"{setting}." if setting else ""
        return {name: with_values(each, change, f"{start}{name}") for name, each in config.items()}
    if isinstance(config, list | tuple):
        return [with_values(each, change, setting.removeprefix("variants")) for each in config]
    return config if config is None else change(setting, config)


def merged(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    """Lays one config over another. The settings of one `finetune` hold for each task of a list."""
    result = dict(weaker)
    for name, other in IN_PLACE_OF.items():
        if stronger.get(name) is not None:
            result.pop(other, None)
    for name, value in stronger.items():
        old, is_section = result.get(name), value is None or isinstance(value, Mapping)
        if isinstance(old, Mapping) and is_section:
            result[name] = merged(old, value or {})
        elif name == "finetune" and isinstance(old, Mapping) and _are_sections(value):
            result[name] = [merged(old, task) for task in value]
        elif name == "finetune" and _are_sections(old) and is_section:
            result[name] = [merged(task, value or {}) for task in result[name]]
        else:
            result[name] = value
    return result


def _are_sections(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, Mapping) for each in value)


HUB_SECTIONS = [name.removesuffix(".hub") for name in known_settings() if name.endswith(".hub")]
