"""The runs of a study that lists variants or seeds, each resolved like a study of its own."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

from surefoot.config.keys import merged, nested
from surefoot.config.resolve import ConfigError, HubModels, resolve
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.study import Study

MOST_RUNS, MOST_LEVELS = 64, 10


def _dotted_keys(keys: Mapping[str, Any]) -> Iterator[str]:
    for name, value in keys.items():
        yield name
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in _dotted_keys(value))


def _undotted(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Nests dotted keys, so that a variant may write `xlnet.train.steps: 100` for three levels."""
    parts = (nested(k, _undotted(v) if isinstance(v, Mapping) else v) for k, v in keys.items())
    return reduce(merged, parts, {})


def _variant(
    common: Mapping[str, Any], keys: Mapping[str, Any], hub_models: HubModels | None
) -> Study:
    if deep := [key for key in _dotted_keys(keys) if key.count(".") > MOST_LEVELS]:
        raise ConfigError([Mistake(deep[0][:60], ..., "has more levels than any key. Remove it.")])
    changes, branches = _undotted(keys), [name for name in ("xlnet", "motion") if name in common]
    reason = f"cannot differ between variants. Only keys under {' or '.join(branches)} can."
    if refused := [Mistake(key, ..., reason) for key in changes if key not in branches]:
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
    common = {key: value for key, value in written.items() if key not in ("variants", "seeds")}
    variants, mistakes = {}, list[Mistake]()
    for name, keys in study.variants.items():
        try:
            variants[name] = _variant(common, keys or {}, hub_models)
        except ConfigError as error:
            mistakes += (replace(m, key=f"variants.{name}.{m.key}") for m in error.mistakes)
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
