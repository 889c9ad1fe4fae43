"""Writes `config/schema.json` and `config/README.md` from the settings' classes.

Run `./run python -m surefoot.config.manual` after changing a setting; a test notices if you forget.
"""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from surefoot import ROOT
from surefoot.config import defaults
from surefoot.config.dotted import lookup, section_of
from surefoot.config.presets import FAST, PRESETS
from surefoot.config.sections.base import Section
from surefoot.config.sections.study import Study

INTRODUCTION = """\
# Configuration

<!-- Generated from scripts/surefoot/config by `./run python -m surefoot.config.manual`. -->

Pass your file with `--configfile my.yaml`. Without one, it is a study's own `config.yaml`, or in a
checkout the one beside this page, which runs the demo.
`snakemake -n` lists every mistake at once, and unknown settings are refused. For completion in an
editor, start the file with `# yaml-language-server: $schema=PATH/TO/config/schema.json`.

A path may start with `~`. Variables such as `$HOME` are not expanded, and are refused. So is a path
or a variant's name that YAML would rewrite, such as `2024_01_05` or `no`: put it in quotes.

A value comes from the first of these that has one:

1. an artifact that you bring with `path:`; a setting that contradicts it is refused
2. your setting
3. what follows from your settings, marked *derived* below
4. the recipe `fast`, unless `recipe` is `original`
5. the preset: by default `small` under `xlnet`, and `language` under `motion`

The column *Preset `small`* has that preset's values under the recipe `original`. The next two list
where the other presets differ from it, and what the recipe `fast` changes.
"""
HEADER = "| Setting | Preset `small` | Other presets | Recipe `fast` | Meaning |"


def _sections(section: type[Section], setting: str) -> Iterator[tuple[str, type[Section]]]:
    yield setting, section
    for name, field in section.model_fields.items():
        if inner := section_of(field.annotation):
            yield from _sections(inner, f"{setting}.{name}".lstrip("."))


def _description(section: type[Section], name: str) -> str:
    """A subclass that only changes a setting's default keeps its parent's description."""
    fields = (getattr(parent, "model_fields", {}).get(name) for parent in section.__mro__)
    words = next((field.description for field in fields if field and field.description), "")
    return " ".join(words.split())


def schema() -> str:
    generated = Study.model_json_schema()
    for _, section in _sections(Study, ""):
        described = generated["$defs"].get(section.__name__, generated)
        for name, entry in described["properties"].items():
            if words := _description(section, name):
                entry["description"] = words
            if isinstance(entry.get("default"), dict):  # Its settings state their own.
                del entry["default"]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | generated, indent=1) + "\n"


def _shown(value: Any) -> str:
    return "" if value in (None, [], {}) else f"`{json.dumps(value).replace('"', '')}`"


def _rows(setting: str, section: type[Section]) -> Iterator[str]:
    branch, _, within = setting.partition(".")
    for name, field in section.model_fields.items():
        if section_of(field.annotation):
            continue
        default = (
            "*required*"
            if field.is_required()
            else "*derived*"
            if field.default_factory
            else _shown(field.default)
        )
        others = (
            f"{preset} {_shown(value)}"
            for preset, values in PRESETS.get(branch, {}).items()
            if (value := lookup(values, f"{within}.{name}")) not in (None, field.default)
        )
        changes = {
            preset: _shown(value)
            for preset, values in FAST.get(branch, {}).items()
            if (value := lookup(values, f"{within}.{name}")) is not None
        }
        is_for_all = changes.keys() == FAST.get(branch, {}).keys() and len({*changes.values()}) == 1
        fast = {*changes.values()} if is_for_all else map(" ".join, changes.items())
        words = _description(section, name)
        if get_origin(field.annotation) is Literal:
            words += f" One of {', '.join(map(_shown, get_args(field.annotation)))}."
        yield f"| `{name}` | {default} | {', '.join(others)} | {', '.join(fast)} | {words} |"


def readme() -> str:
    lines = [INTRODUCTION]
    for setting, section in _sections(Study, ""):
        if rows := list(_rows(setting, section)):
            lines += [f"## `{setting}`" if setting else "## Top level", ""]
            lines += [HEADER, "|---|---|---|---|---|", *rows, ""]
    return "\n".join(lines)


GENERATED = {
    ROOT / "config" / "schema.json": schema,
    ROOT / "config" / "README.md": readme,
    defaults.RECORD: defaults.record,
}

if __name__ == "__main__":
    for path, content in GENERATED.items():
        path.write_text(content(), encoding="utf-8")
