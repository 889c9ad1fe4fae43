"""Writes `config/schema.json` and `config/README.md` from the settings' classes.

Run `./run python -m surefoot.config.manual` after changing a setting; a test notices if you forget.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from surefoot import ROOT
from surefoot.config.defaults import RECORD, record
from surefoot.config.dotted import lookup, section_of, walk
from surefoot.config.presets import DEFAULT_PRESETS, PRESETS
from surefoot.config.resolve import presets_for
from surefoot.config.sections.base import Section, Training
from surefoot.config.sections.motion import MotionTraining, Stage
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
4. [the preset and its recipe](#presets): by default `small` under `xlnet`, `language` under
   `motion`, and `fast` for both

*Default* is what you get with those defaults.

## What most studies set
"""
MOST_USED = (
    "results seeds variants xlnet.preset xlnet.corpus.files xlnet.model.hub xlnet.train.steps "
    "xlnet.finetune.table xlnet.finetune.task xlnet.finetune.columns encoder.model.hub "
    "encoder.corpus.files encoder.finetune.table encoder.minimal_pairs.table motion.preset "
    "motion.dataset.sources.path motion.dataset.sources.captions motion.dataset.path "
    "motion.dataset.language motion.model.path resources.xlnet.devices resources.motion.devices "
    "site.partition site.account"
).split()
HEADER = "| Setting | Default | Meaning |\n|---|---|---|"
SHARED = {"Every training": MotionTraining, "Every stage": Stage}
"""The settings that many sections have. Each is described once, under this heading."""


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


def _values(branch: str, **written: str) -> dict[str, str]:
    """Returns what a branch's settings come to under a preset and a recipe, by dotted name."""
    config = presets_for({branch: written})
    fields = ((name, field) for name, field in walk() if name.startswith(f"{branch}."))
    return {
        name: _default(field) if (value := lookup(config, name)) is None else _shown(value)
        for name, field in fields
        if not section_of(field.annotation)
    }


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "*required*"
    return "*derived*" if field.default_factory else _shown(field.default)


def _row(label: str, section: type[Section], name: str, default: str) -> str:
    words, kind = _description(section, name), section.model_fields[name].annotation
    if get_origin(kind) is Literal:
        words += f" One of {', '.join(map(_shown, get_args(kind)))}."
    return f"| `{label}` | {default} | {words} |"


def _shared_under(section: type[Section], name: str) -> str | None:
    """Returns the heading that describes this setting, unless the section has its own words."""
    for heading, shared in SHARED.items():
        is_heir = issubclass(section, Training if shared is MotionTraining else shared)
        if is_heir and _description(shared, name) == _description(section, name):
            return heading
    return None


def _reference(defaults: dict[str, str]) -> Iterator[str]:
    for heading, shared in SHARED.items():
        names = [name for name in shared.model_fields if _shared_under(shared, name) == heading]
        rows = [_row(name, shared, name, "").replace("|  |", "|") for name in names]
        yield "\n".join([f"## {heading}\n\n| Setting | Meaning |\n|---|---|", *rows])
    for place, section in _sections(Study, ""):
        rows, of_shared = [], defaultdict(list)
        for name, field in section.model_fields.items():
            if section_of(field.annotation):
                continue
            default = defaults.get(f"{place}.{name}", _default(field))
            if described_under := _shared_under(section, name):
                of_shared[described_under].append(f"{name} {default or 'none'}")
            else:
                rows.append(_row(name, section, name, default))
        if rows or of_shared:
            yield f"## `{place}`" if place else "## Top level"
        if rows:
            yield "\n".join([HEADER, *rows])
        for heading, values in of_shared.items():
            link = f"[{heading.lower()}](#{heading.lower().replace(' ', '-')})"
            yield f"Its defaults for the settings of {link}: {', '.join(values)}."


def _presets(defaults: dict[str, str]) -> Iterator[str]:
    yield "## Presets\n\nEach table lists what differs from the defaults above."
    for branch, presets in PRESETS.items():
        others = (name for name in presets if name != DEFAULT_PRESETS[branch])
        for setting, value in (("recipe", "original"), *(("preset", name) for name in others)):
            changes = defaultdict(list)
            for name, shown in _values(branch, **{setting: value}).items():
                place, _, last = name.rpartition(".")
                if shown != defaults[name]:
                    changes[place].append(f"{last} {shown or 'none'}")
            rows = (f"| `{place}` | {', '.join(each)} |" for place, each in changes.items())
            title = f"### `{branch}.{setting}: {value}`\n\n| Section | Values |\n|---|---|"
            yield "\n".join([title, *rows])


def readme() -> str:
    defaults, sections = (
        _values("xlnet") | _values("encoder") | _values("motion"),
        dict(_sections(Study, "")),
    )
    fields, first = dict(walk()), [HEADER]
    for setting in MOST_USED:
        place, _, name = setting.rpartition(".")
        default = defaults.get(setting, _default(fields[setting]))
        first.append(_row(setting, sections[place], name, default))
    parts = [INTRODUCTION.strip(), "\n".join(first), *_reference(defaults), *_presets(defaults)]
    return "\n\n".join(parts) + "\n"


GENERATED = {
    ROOT / "config" / "schema.json": schema,
    ROOT / "config" / "README.md": readme,
    RECORD: record,
}

if __name__ == "__main__":
    for path, content in GENERATED.items():
        path.write_text(content(), encoding="utf-8")
