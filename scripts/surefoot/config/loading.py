"""Config files and the site file, and the mistakes in them that their values do not show."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from surefoot.config.dotted import location_settings, merged
from surefoot.config.resolve import ConfigError, HubModels, resolve
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.study import Study
from surefoot.errors import UserError
from surefoot.files.yaml_files import read_yaml


def _repeated(node: yaml.Node | None, prefix: str, path: Path) -> Iterator[Mistake]:
    if isinstance(node, yaml.SequenceNode):
        for number, entry in enumerate(node.value):
            yield from _repeated(entry, f"{prefix}{number}.", path)
    elif isinstance(node, yaml.MappingNode):
        first_lines: dict[str, int] = {}
        for setting, value in node.value:
            name, line = str(setting.value), setting.start_mark.line + 1
            if name in first_lines:
                reason = f"stands twice in {path}, in lines {first_lines[name]} and {line}"
                yield Mistake(
                    prefix + name, ..., f"{reason}, and the first would be lost. Join them."
                )
            first_lines[name] = line
            yield from _repeated(value, f"{prefix}{name}.", path)


def _rewritten(node: yaml.Node | None, setting: str, path: Path) -> Iterator[Mistake]:
    """Finds the paths and names that YAML would change, such as `2024_01_05` and `no`."""
    if isinstance(node, yaml.SequenceNode):
        for entry in node.value:
            yield from _rewritten(entry, setting, path)
    elif isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if setting == "variants" and not any(each.value == "name" for each, _ in node.value):
                yield from _rewritten(name, "variants.name", path)
            yield from _rewritten(value, f"{setting}.{name.value}".lstrip("."), path)
    elif isinstance(node, yaml.ScalarNode) and node.tag.endswith((":int", ":float", ":bool")):
        is_name = setting == "variants.name" or setting in location_settings()
        is_octal = re.fullmatch(r"0\d+", node.value) and int(node.value) > 7
        read = str(yaml.safe_load(node.value))
        if read != node.value and (is_name or is_octal):
            way_out = "Put it in quotes." if is_name else "Leave out the leading 0."
            where = f"in line {node.start_mark.line + 1} of {path}"
            yield Mistake(setting, node.value, f"{where} would be read as {read}. {way_out}")


def read_config(
    path: Path, first_setting: str = "`xlnet:`, `encoder:` or `motion:`"
) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(
            f"The config file {path} does not exist. Every word after --configfile counts as one, "
            "so name targets before it."
        )
    _, config = read_yaml(path)
    if not isinstance(config, dict):
        raise UserError(f"{path} has no settings. Start it with {first_setting}.")
    return config


def misread_in(path: Path, prefix: str = "") -> list[Mistake]:
    document, _ = read_yaml(path)
    return [*_repeated(document, prefix, path), *_rewritten(document, prefix.rstrip("."), path)]


def site_file() -> Path:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "surefoot", "site.yaml")
    return Path(os.environ.get("SUREFOOT_SITE") or usual).expanduser()


def load_study(
    config: Mapping[str, Any], config_files: Sequence[Path], hub_models: HubModels | None = None
) -> Study:
    """Resolves the config. The site file gives the settings of `site` that the study leaves out."""
    mistakes = [mistake for file in config_files for mistake in misread_in(Path(file))]
    path = site_file()
    if not (path.exists() or os.environ.get("SUREFOOT_SITE")):
        return resolve(config, mistakes, hub_models)
    site = read_config(path, "`partition:`")
    mistakes += misread_in(path, "site.")
    try:
        whole = merged(site if set(site) == {"site"} else {"site": site}, config)
        return resolve(whole, mistakes, hub_models)
    except ConfigError as error:
        if any(mistake.setting.startswith("site.") for mistake in error.mistakes):
            raise UserError(f"{error}\nThe settings of `site` also come from {path}.") from error
        raise
