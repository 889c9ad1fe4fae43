"""The runs of a study that lists variants or seeds, each resolved like a study of its own."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

from surefoot.config.dotted import merged, nested
from surefoot.config.resolve import ConfigError, HubModels, resolve
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.study import BRANCHES, Study

MOST_RUNS, MOST_LEVELS = 64, 10


def _dotted_names(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        yield name
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in _dotted_names(value))


def _undotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nests dotted names, so that a variant may write `xlnet.train.steps: 100`."""
    parts = (nested(k, _undotted(v) if isinstance(v, Mapping) else v) for k, v in settings.items())
    return reduce(merged, parts, {})


def _variant(
    common: Mapping[str, Any], settings: Mapping[str, Any], hub_models: HubModels | None
) -> Study:
    if deep := [setting for setting in _dotted_names(settings) if setting.count(".") > MOST_LEVELS]:
        raise ConfigError(
            [Mistake(deep[0][:60], ..., "has more levels than any setting. Remove it.")]
        )
    changes = _undotted(settings)
    branches = [name for name in BRANCHES if name in common]
    reason = f"cannot differ between variants. Only settings under {' or '.join(branches)} can."
    if refused := [Mistake(setting, ..., reason) for setting in changes if setting not in branches]:
        raise ConfigError(refused)
    return resolve(merged(common, changes), hub_models=hub_models)


def runs_of(
    study: Study, written: Mapping[str, Any], hub_models: HubModels | None = None
) -> dict[str, Study]:
    """Returns the runs by their folders' names. A study without variants or seeds has none."""
    seeds = list(dict.fromkeys(study.seeds))
    if (count := max(1, len(seeds)) * max(1, len(study.variants))) > MOST_RUNS:
        reason = f"and seeds make {count} runs, and {MOST_RUNS} is the most. Split the study."
        raise ConfigError([Mistake("variants", ..., reason)])
    common = {
        setting: value for setting, value in written.items() if setting not in ("variants", "seeds")
    }
    variants, mistakes = {}, list[Mistake]()
    for name, settings in study.variants.items():
        try:
            variants[name] = _variant(common, settings or {}, hub_models)
        except ConfigError as error:
            mistakes += (replace(m, setting=f"variants.{name}.{m.setting}") for m in error.mistakes)
    if mistakes:
        raise ConfigError(mistakes)
    if not seeds:
        return variants
    return {
        f"{name}-seed{seed}".lstrip("-"): variant.model_copy(update={"seed": seed})
        for (name, variant), seed in itertools.product(
            (variants or {"": resolve(common, hub_models=hub_models)}).items(), seeds
        )
    }
