"""Turns what the user wrote into a checked `Study`, or lists every mistake in it."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.facts import MotionModelFacts
from surefoot.config.checks.study import conflicts
from surefoot.config.dotted import lookup, merged, nested, way_out_of_unknown
from surefoot.config.inputs.artifacts import FILES_OF, checkpoint_or_ours, facts_of, records_folder
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.config.inputs.starting_model import StartingModel, normalisation_in
from surefoot.config.presets import (
    CONTINUED_FINETUNE_RATE,
    CONTINUED_RATE,
    CONTINUED_STAGES,
    DEFAULT_PRESETS,
    ENCODER_LENGTHS,
    FAST,
    KIT_FEATURES,
    KIT_MIN_FRAMES,
    PRESETS,
    PRETRAINED_TEXT_MODEL,
)
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.dataset import Source
from surefoot.config.sections.motion import OF_GRU_EVALUATOR, MotionTraining, TextEncoderSettings
from surefoot.config.sections.study import BRANCHES, Study
from surefoot.errors import UserError
from surefoot.files.npz import shape_in

STILL_READ = {
    "xlnet.tokenizer.path": ("vocab_size", "uncased", "strip_marks"),
    "xlnet.records.path": (),
    "motion.dataset.path": ("min_frames", "language", "sources"),
    "motion.evaluator.path": ("word_vectors",),
    "motion.vae.path": ("heads",),
    "motion.model.path": ("latent_scale", "dropout"),
    "xlnet.model.path": ("hub", "clamp_len", "untie_r"),
    "xlnet.model.hub": ("path", "revision"),
    "encoder.model.path": ("hub",),
    "motion.text_model.path": ("hub", *MotionTraining.model_fields),
    "motion.text_model.hub": ("path", "revision", *MotionTraining.model_fields),
}
"""The settings of a section that are still read once it brings an artifact."""
IN_PLACE_OF_ENCODER = {"motion.evaluator": ("path", *OF_GRU_EVALUATOR), "motion.model": ("path",)}
"""The settings of a section with which a preset's text encoder gives way."""
WITH_ONE_LATENT = {"root_follows_feet": False, "kinematics_weight": 0}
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
    setting, value = ".".join(map(str, place)), error["input"]  # without pydantic's names for types
    match error["type"]:
        case "extra_forbidden":
            return Mistake(
                setting, value, f"is under an unknown setting. {way_out_of_unknown(setting)}"
            )
        case "missing":
            return Mistake(setting, ..., "is missing. Add it; config/README.md says what it is.")
        case "model_type":
            return Mistake(
                setting, value, "stands where a section is expected. Put settings under it."
            )
        case _:
            demand = error["msg"].replace("Input should", "It should")
            return Mistake(setting, value, f"is not allowed. {demand}.")


def _forget(config: Any, place: tuple[int | str, ...]) -> None:
    """Removes a faulty value, so that the rest can be checked."""
    first, *rest = place
    inner = config.get(first)
    if rest and isinstance(rest[0], int):
        # An entry of a list can spare a setting that it has. Any other fault spoils the whole list.
        entry = inner[rest[0]] if isinstance(inner, list) else inner
        if rest[1:] and isinstance(entry, dict) and rest[1] in entry and rest[1] not in REQUIRED:
            del entry[rest[1]]
            return
    elif rest and isinstance(inner, dict):
        _forget(inner, tuple(rest))
        return
    config.pop(first, None)


def _has_starting_weights(written: Mapping[str, Any]) -> bool:
    return bool(lookup(written, "xlnet.model.path") or lookup(written, "xlnet.model.hub"))


def _preset_with_recipe(branch: str, written: Mapping[str, Any]) -> dict[str, Any]:
    name = lookup(written, f"{branch}.preset") or DEFAULT_PRESETS[branch]
    preset = PRESETS[branch][name]
    # Muon has been tuned from random weights alone.
    defaults = "original" if branch == "xlnet" and _has_starting_weights(written) else "fast"
    recipe = lookup(written, f"{branch}.recipe") or preset.get("recipe", defaults)
    if (branch, name, recipe) == ("motion", "demo", "original"):  # Its rates suit Muon alone.
        preset = PRESETS[branch]["tiny"]
    return merged(preset, FAST[branch][name] if recipe == "fast" else {}) | {"recipe": recipe}


def presets_for(written: Mapping[str, Any]) -> dict[str, Any]:
    config = {
        branch: _preset_with_recipe(branch, written) for branch in PRESETS if branch in written
    }
    if "encoder" in written:
        config["encoder"] = ENCODER_LENGTHS
    # A preset's text model gives way to the user's, and is not theirs to have conflicts with.
    if lookup(written, "motion.text_model.path"):
        config = merged(config, nested("motion.text_model.hub", None))
    if any(
        lookup(merged(config, written), f"motion.text_model.{setting}")
        for setting in ("hub", "path")
    ):
        config = merged(config, nested("motion.text_model", PRETRAINED_TEXT_MODEL))
    for section, others in IN_PLACE_OF_ENCODER.items():
        own = lookup(written, section) or {}
        has_other = any(own.get(name) for name in others)
        if has_other or {"hub", "path"} & (own.get("text_encoder") or {}).keys():
            config = merged(config, nested(f"{section}.text_encoder", NO_ENCODER))
    vae = lookup(written, "motion.vae") or {}
    if vae.get("architecture") == "mld" or vae.get("frames_per_latent") == 0:
        config = merged(config, nested("motion.vae", WITH_ONE_LATENT))
    return config


def _validate(written: dict[str, Any], mistakes: list[Mistake]) -> Study:
    """Takes faulty settings out of `written` until what is left is valid."""
    while True:
        try:
            return Study.model_validate(written)
        except ValidationError as failure:
            errors = [e for e in failure.errors() if e["type"] != "default_factory_not_called"]
            for mistake in map(_explain, errors):
                if mistake.setting not in (
                    known.setting for known in mistakes[-1:]
                ):  # one for a union
                    mistakes.append(mistake)
            before = json.dumps(written)
            for error in errors:
                is_of_name = error["loc"][-1] == "[key]" and error["type"] != "extra_forbidden"
                _forget(written, error["loc"][:-1] if is_of_name else error["loc"])
            if (
                json.dumps(written) == before
            ):  # The rest cannot be checked without the faulty value.
                raise ConfigError(mistakes) from None


def _brought(written: dict[str, Any], study: Study, mistakes: list[Mistake]) -> dict[str, Any]:
    """Returns the settings that brought artifacts fix, and drops bad paths from `written`."""
    settled: dict[str, tuple[str, Any]] = {}
    dumped = study.model_dump()
    for setting in FILES_OF:
        if not (path := lookup(dumped, setting)):
            continue
        try:
            facts = dict(facts_of(setting, path))
        except UserError as error:
            mistakes.append(Mistake(setting, path, f"cannot be used. {error}"))
            _forget(written, tuple(setting.split(".")))
            continue
        for branch in BRANCHES:
            if Path(path).resolve().is_relative_to(Path(study.results, branch).resolve()):
                reason = (
                    "lies among the outputs that this run replaces. Copy it, or change results."
                )
                mistakes.append(Mistake(setting, path, reason))
        for name, value in facts.items():
            if name in settled and settled[name][1] != value:
                other, theirs = settled[name]
                reason = f"has {name} {value!r}, and {other} has {theirs!r}. Bring a matching pair."
                mistakes.append(Mistake(setting, path, reason))
            elif lookup(written, name) is not None and lookup(dumped, name) != value:
                reason = f"contradicts {setting} ({path}), which has {value!r}. Remove the setting."
                mistakes.append(Mistake(name, lookup(dumped, name), reason))
            settled[name] = setting, value
    mistakes += _without_effect(written, set(settled))
    config: dict[str, Any] = {}
    for name, (_, value) in settled.items():
        config = merged(config, nested(name, value))
    return config


def _without_effect(written: Mapping[str, Any], settled: set[str]) -> Iterator[Mistake]:
    for setting, still_read in STILL_READ.items():
        section, _, bringing = setting.rpartition(".")
        if lookup(merged(presets_for(written), written), setting):
            for name, value in (lookup(written, section) or {}).items():
                unread = name not in (bringing, *still_read) and f"{section}.{name}" not in settled
                if unread and (name, value) != ("steps", 0):
                    reason = f"has no effect, as {setting} settles it. Remove one of them."
                    yield Mistake(f"{section}.{name}", value, reason)


def _add_tokenizer_of_model(written: dict[str, Any]) -> None:
    path = lookup(written, "xlnet.model.path")
    if path and not lookup(written, "xlnet.tokenizer.path"):
        try:
            found = XlnetFiles.under(Path(str(path)).expanduser()).tokenizer
        except UserError:
            return  # A path that is of no use is reported with the other mistakes.
        if found:
            written.update(merged(written, nested("xlnet.tokenizer.path", os.path.normpath(found))))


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


def _defaults_for_pretrained(
    written: Mapping[str, Any], start: StartingModel | None
) -> dict[str, Any]:
    """Returns defaults that follow from what is brought, and that the user's settings overrule."""
    defaults: dict[str, Any] = {}
    records, dataset = (
        lookup(written, f"{setting}.path") for setting in ("xlnet.records", "motion.dataset")
    )
    has_start = _has_starting_weights(written)
    if has_start:
        defaults["xlnet.train.learning_rate"] = CONTINUED_RATE
        defaults["xlnet.finetune.learning_rate"] = CONTINUED_FINETUNE_RATE
        defaults["xlnet.finetune.even_top_layer"] = False
    if has_start or (
        records and not (records_folder(Path(str(records)).expanduser()) / MANIFEST).exists()
    ):
        defaults["xlnet.tokenizer.strip_marks"] = True  # as the original does; our tokenizers say
    if start and not lookup(written, "xlnet.preset"):
        defaults |= start.preset_settings()
    stated = start.normalisation if start else {}
    if tokenizer := lookup(written, "xlnet.tokenizer.path"):
        pieces = FILES_OF["xlnet.tokenizer.path"](str(Path(str(tokenizer)).expanduser()))[0]
        stated = normalisation_in(pieces.parent) or stated
    defaults |= {f"xlnet.tokenizer.{name}": value for name, value in stated.items()}
    if dataset and lookup(written, "motion.preset") == "paper":
        with (mean := Path(str(dataset), "Mean.npy").expanduser()).open("rb") as header:
            if shape_in(header, str(mean)) == (KIT_FEATURES,):
                defaults["motion.dataset.min_frames"] = KIT_MIN_FRAMES
    model = lookup(written, "motion.model.path")
    if model and (lookup(written, "motion.preset") or DEFAULT_PRESETS["motion"]) == "language":
        first = checkpoint_or_ours(str(Path(str(model)).expanduser()))[0]
        if first.name == MANIFEST and Artifact.open(first).facts_as(MotionModelFacts)[
            "stages"
        ] >= len(CONTINUED_STAGES):
            defaults["motion.stages"] = CONTINUED_STAGES
    return reduce(merged, starmap(nested, defaults.items()), {})


def _within(setting: str, section: str) -> bool:
    return f"{setting}.".startswith(f"{section}.")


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
    raw: Mapping[str, Any],
    already_found: Sequence[Mistake] = (),
    hub_models: HubModels | None = None,
) -> Study:
    """Returns the checked study.

    The facts of the user's own artifacts come first, then the user's settings, what follows from
    those, the recipe, and the preset.
    """
    written = as_json(raw)
    for branch in BRANCHES:
        if branch in written and written[branch] is None:
            written[branch] = {}
    mistakes = list(already_found)
    _validate(written, mistakes)
    _add_tokenizer_of_model(written)
    facts = _brought(written, _validate(written, mistakes), mistakes)
    start = _starting_model(_validate(written, mistakes), hub_models, mistakes)
    config = merged(presets_for(written), _defaults_for_pretrained(written, start))
    study = _validate(merged(merged(config, written), facts), mistakes)

    # A faulty setting was replaced by its default, so what follows from it says nothing.
    faulty = [mistake.setting for mistake in mistakes]
    for mistake in conflicts(study, written):
        settings = (mistake.setting, *mistake.involves)
        if not any(
            _within(setting, bad) or _within(bad, setting) for setting in settings for bad in faulty
        ):
            mistakes.append(mistake)
    if mistakes:
        raise ConfigError(mistakes)
    return study
