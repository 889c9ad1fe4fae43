"""Turns what the user wrote into a checked `Study`, or lists every mistake in it."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from surefoot.artifacts.facts import MotionModelFacts
from surefoot.artifacts.manifest import MANIFEST, Artifact
from surefoot.config.checks import conflicts
from surefoot.config.inputs.artifacts import FILES_OF, checkpoint_or_ours, facts_of, records_folder
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.config.inputs.starting_model import StartingModel, normalisation_in
from surefoot.config.keys import lookup, merged, nested, way_out_of_unknown
from surefoot.config.presets import (
    CONTINUED_FINETUNE_RATE,
    CONTINUED_RATE,
    CONTINUED_STAGES,
    DEFAULT_PRESETS,
    FAST,
    KIT_MIN_FRAMES,
    PRESETS,
    PRETRAINED_TEXT_MODEL,
)
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.dataset import Source
from surefoot.config.sections.motion import OF_GRU_EVALUATOR, MotionTraining, TextEncoderSettings
from surefoot.config.sections.study import Study
from surefoot.errors import UserError

STILL_READ = {
    "xlnet.tokenizer.path": ("vocab_size", "uncased", "strip_marks"),
    "xlnet.records.path": (),
    "motion.dataset.path": ("min_frames", "sources"),
    "motion.evaluator.path": ("word_vectors",),
    "motion.vae.path": ("heads",),
    "motion.model.path": ("latent_scale", "dropout"),
    "xlnet.model.path": ("hub", "clamp_len", "untie_r"),
    "xlnet.model.hub": ("path", "revision"),
    "motion.text_model.path": ("hub", *MotionTraining.model_fields),
    "motion.text_model.hub": ("path", "revision", *MotionTraining.model_fields),
}
"""The keys of a section that still matter once it brings an artifact, beyond those it settles."""
IN_PLACE_OF_ENCODER = {"motion.evaluator": ("path", *OF_GRU_EVALUATOR), "motion.model": ("path",)}
"""The keys of a section with which a preset's text encoder gives way."""
NO_ENCODER = TextEncoderSettings().model_dump()
REQUIRED = {name for name, field in Source.model_fields.items() if field.is_required()}
type HubModels = Callable[[Study], StartingModel | None]
"""Describes the hub XLNet that a study starts from, or gives None if the hub is out of reach."""


class ConfigError(UserError):
    def __init__(self, mistakes: list[Mistake]) -> None:
        self.mistakes = mistakes
        count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        super().__init__("\n  ".join([f"The config has {count}:", *map(str, mistakes)]))


def _explain(error: ErrorDetails) -> Mistake:
    place = [part for part in error["loc"] if not re.search(r"\[|^constrained-|^float$", str(part))]
    key, value = ".".join(map(str, place)), error["input"]  # without pydantic's names for types
    match error["type"]:
        case "extra_forbidden":
            return Mistake(key, value, f"is under an unknown key. {way_out_of_unknown(key)}")
        case "missing":
            return Mistake(key, ..., "is missing. Add it; config/README.md says what it is.")
        case "model_type":
            return Mistake(key, value, "stands where a section is expected. Put keys under it.")
        case _:
            demand = error["msg"].replace("Input should", "It should")
            return Mistake(key, value, f"is not allowed. {demand}.")


def _forget(config: Any, place: tuple[int | str, ...]) -> None:
    """Removes a faulty value, so that the rest can be checked."""
    first, *rest = place
    inner = config.get(first)
    if rest and isinstance(rest[0], int):
        # An entry of a list can spare a key that it has. Any other fault spoils the whole list.
        entry = inner[rest[0]] if isinstance(inner, list) else inner
        if rest[1:] and isinstance(entry, dict) and rest[1] in entry and rest[1] not in REQUIRED:
            del entry[rest[1]]
            return
    elif rest and isinstance(inner, dict):
        _forget(inner, tuple(rest))
        return
    config.pop(first, None)


def _has_starting_weights(given: Mapping[str, Any]) -> bool:
    return bool(lookup(given, "xlnet.model.path") or lookup(given, "xlnet.model.hub"))


def _preset_with_recipe(branch: str, given: Mapping[str, Any]) -> dict[str, Any]:
    name = lookup(given, f"{branch}.preset") or DEFAULT_PRESETS[branch]
    preset = PRESETS[branch][name]
    # Muon has been tuned from random weights alone.
    usual = "original" if branch == "xlnet" and _has_starting_weights(given) else "fast"
    recipe = lookup(given, f"{branch}.recipe") or preset.get("recipe", usual)
    return merged(preset, FAST[branch][name] if recipe == "fast" else {}) | {"recipe": recipe}


def _presets(given: Mapping[str, Any]) -> dict[str, Any]:
    config = {branch: _preset_with_recipe(branch, given) for branch in PRESETS if branch in given}
    # A preset's text model gives way to the user's, and is not theirs to have conflicts with.
    if lookup(given, "motion.text_model.path"):
        config = merged(config, nested("motion.text_model.hub", None))
    if any(lookup(merged(config, given), f"motion.text_model.{key}") for key in ("hub", "path")):
        config = merged(config, nested("motion.text_model", PRETRAINED_TEXT_MODEL))
    for section, others in IN_PLACE_OF_ENCODER.items():
        own = lookup(given, section) or {}
        has_other = any(own.get(name) for name in others)
        if has_other or {"hub", "path"} & (own.get("text_encoder") or {}).keys():
            config = merged(config, nested(f"{section}.text_encoder", NO_ENCODER))
    if lookup(given, "motion.vae.frames_per_latent") == 0:
        config = merged(config, nested("motion.vae.root_follows_feet", False))
    return config


def _validate(given: dict[str, Any], mistakes: list[Mistake]) -> Study:
    """Takes faulty keys out of `given` until what is left is valid."""
    while True:
        try:
            return Study.model_validate(given)
        except ValidationError as failure:
            errors = [e for e in failure.errors() if e["type"] != "default_factory_not_called"]
            for mistake in map(_explain, errors):
                if mistake.key not in (known.key for known in mistakes[-1:]):  # one for a union
                    mistakes.append(mistake)
            before = json.dumps(given)
            for error in errors:
                is_of_key = error["loc"][-1] == "[key]" and error["type"] != "extra_forbidden"
                _forget(given, error["loc"][:-1] if is_of_key else error["loc"])
            if json.dumps(given) == before:  # The rest cannot be checked without the faulty value.
                raise ConfigError(mistakes) from None


def _brought(given: dict[str, Any], study: Study, mistakes: list[Mistake]) -> dict[str, Any]:
    """Returns the settings that the user's own artifacts fix, and drops bad paths from `given`."""
    settled: dict[str, tuple[str, Any]] = {}
    dumped = study.model_dump()
    for key in FILES_OF:
        if not (path := lookup(dumped, key)):
            continue
        try:
            facts = dict(facts_of(key, path))
        except UserError as error:
            mistakes.append(Mistake(key, path, f"cannot be used. {error}"))
            _forget(given, tuple(key.split(".")))
            continue
        for branch in PRESETS:
            if Path(path).resolve().is_relative_to(Path(study.results, branch).resolve()):
                reason = (
                    "lies among the outputs that this run replaces. Copy it, or change results."
                )
                mistakes.append(Mistake(key, path, reason))
        for name, value in facts.items():
            if name in settled and settled[name][1] != value:
                other, theirs = settled[name]
                reason = f"has {name} {value!r}, and {other} has {theirs!r}. Bring a matching pair."
                mistakes.append(Mistake(key, path, reason))
            elif lookup(given, name) is not None and lookup(dumped, name) != value:
                reason = f"contradicts {key} ({path}), which has {value!r}. Remove the key."
                mistakes.append(Mistake(name, lookup(dumped, name), reason))
            settled[name] = key, value
    mistakes += _without_effect(given, set(settled))
    config: dict[str, Any] = {}
    for name, (_, value) in settled.items():
        config = merged(config, nested(name, value))
    return config


def _without_effect(given: Mapping[str, Any], settled: set[str]) -> Iterator[Mistake]:
    for key, still_read in STILL_READ.items():
        section, _, bringing = key.rpartition(".")
        if lookup(merged(_presets(given), given), key):
            for name, value in (lookup(given, section) or {}).items():
                unread = name not in (bringing, *still_read) and f"{section}.{name}" not in settled
                if unread and (name, value) != ("steps", 0):
                    reason = f"has no effect, as {key} settles it. Remove one of them."
                    yield Mistake(f"{section}.{name}", value, reason)


def _add_tokenizer_of_model(given: dict[str, Any]) -> None:
    path = lookup(given, "xlnet.model.path")
    if path and not lookup(given, "xlnet.tokenizer.path"):
        with suppress(UserError):  # A path that is of no use is reported with the others.
            if found := XlnetFiles.under(Path(str(path)).expanduser()).tokenizer:
                given.update(merged(given, nested("xlnet.tokenizer.path", os.path.normpath(found))))


def _starting_model(
    study: Study, hub_models: HubModels | None, mistakes: list[Mistake]
) -> StartingModel | None:
    if study.xlnet and study.xlnet.model.path:
        return StartingModel.of(XlnetFiles.under(study.xlnet.model.path).config)
    if study.xlnet and study.xlnet.model.hub and hub_models:
        try:
            return hub_models(study)
        except UserError as error:
            mistakes.append(
                Mistake("xlnet.model.hub", study.xlnet.model.hub, f"cannot be used. {error}")
            )
    return None


def _defaults_for_brought(given: Mapping[str, Any], start: StartingModel | None) -> dict[str, Any]:
    """Returns defaults that follow from what is brought, and that the user's keys overrule."""
    usual: dict[str, Any] = {}
    records, dataset = (lookup(given, f"{key}.path") for key in ("xlnet.records", "motion.dataset"))
    has_start = _has_starting_weights(given)
    if has_start:
        usual["xlnet.train.learning_rate"] = CONTINUED_RATE
        usual["xlnet.finetune.learning_rate"] = CONTINUED_FINETUNE_RATE
        usual["xlnet.finetune.even_top_layer"] = False
    if has_start or (
        records and not (records_folder(Path(str(records)).expanduser()) / MANIFEST).exists()
    ):
        usual["xlnet.tokenizer.strip_marks"] = True  # as the original does; our tokenizers say
    if start and not lookup(given, "xlnet.preset"):
        usual |= start.preset_keys()
    stated = start.normalisation if start else {}
    if tokenizer := lookup(given, "xlnet.tokenizer.path"):
        pieces = FILES_OF["xlnet.tokenizer.path"](str(Path(str(tokenizer)).expanduser()))[0]
        stated = normalisation_in(pieces.parent) or stated
    usual |= {f"xlnet.tokenizer.{name}": value for name, value in stated.items()}
    if dataset and lookup(given, "motion.preset") == "paper":
        with Path(str(dataset), "Mean.npy").expanduser().open("rb") as header:
            if b"(251,)" in header.readline():
                usual["motion.dataset.min_frames"] = KIT_MIN_FRAMES
    model = lookup(given, "motion.model.path")
    if model and (lookup(given, "motion.preset") or DEFAULT_PRESETS["motion"]) == "language":
        first = checkpoint_or_ours(str(Path(str(model)).expanduser()))[0]
        if first.name == MANIFEST and Artifact.open(first).facts_as(MotionModelFacts)[
            "stages"
        ] >= len(CONTINUED_STAGES):
            usual["motion.stages"] = CONTINUED_STAGES
    return reduce(merged, starmap(nested, usual.items()), {})


def _within(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def as_json(value: Any) -> Any:
    """Returns a copy in which keys are text, as are values that YAML has read as dates or bytes."""
    if isinstance(value, Mapping):
        return {as_json(str(name)): as_json(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, int | float | None):
        return value
    return str(value).encode(errors="backslashreplace").decode()  # YAML allows lone surrogates.


def resolve(
    written: Mapping[str, Any],
    already_found: Sequence[Mistake] = (),
    hub_models: HubModels | None = None,
) -> Study:
    """Returns the checked study.

    The facts of the user's own artifacts come first, then the user's keys, what follows from those,
    the recipe, and the preset.
    """
    given = as_json(written)
    for branch in PRESETS:
        if branch in given and given[branch] is None:
            given[branch] = {}
    mistakes = list(already_found)
    _validate(given, mistakes)
    _add_tokenizer_of_model(given)
    facts = _brought(given, _validate(given, mistakes), mistakes)
    start = _starting_model(_validate(given, mistakes), hub_models, mistakes)
    config = merged(_presets(given), _defaults_for_brought(given, start))
    study = _validate(merged(merged(config, given), facts), mistakes)

    # A faulty key was replaced by its default, so what follows from it says nothing.
    faulty = [mistake.key for mistake in mistakes]
    for conflict in conflicts(study, given):
        keys = (conflict.key, *conflict.involves)
        if not any(_within(key, bad) or _within(bad, key) for key in keys for bad in faulty):
            mistakes.append(conflict)
    if mistakes:
        raise ConfigError(mistakes)
    return study
