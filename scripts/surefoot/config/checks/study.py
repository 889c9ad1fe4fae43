"""All checks of a study, and those that both branches share."""

from collections.abc import Iterator
from pathlib import Path

from surefoot.config.checks.common import Mistakes, Written, conflict
from surefoot.config.checks.encoder import encoder_mistakes
from surefoot.config.checks.motion import (
    motion_mistakes,
)
from surefoot.config.checks.xlnet import (
    xlnet_mistakes,
)
from surefoot.config.dotted import HUB_SECTIONS, lookup
from surefoot.config.sections.base import Mistake, Section, Training
from surefoot.config.sections.encoder import MaskedTrainingSettings
from surefoot.config.sections.motion import MotionTraining
from surefoot.config.sections.study import Study
from surefoot.config.sections.xlnet import XlnetSettings


def _trainers(setting: str, section: object) -> Iterator[tuple[str, Training]]:
    if isinstance(section, Training):
        yield setting, section
    if isinstance(section, Section | list):
        for name, value in section if isinstance(section, Section) else enumerate(section):
            yield from _trainers(f"{setting}.{name}", value)


def _training(study: Study, branch: str, settings: Section, written: Written) -> Mistakes:
    hardware, within = getattr(study.resources, branch), f"resources.{branch}"
    rows = {}
    if isinstance(settings, XlnetSettings):
        rows["xlnet.records.batch_size"] = settings.records.batch_size
    for setting, training in _trainers(branch, settings):
        if training.epochs and lookup(written, f"{setting}.steps") is not None:
            reason = "and {0} both set the training's length. Remove one of the two."
            yield conflict(f"{setting}.epochs", training.epochs, reason, f"{setting}.steps")
        elif not training.epochs and (training.warmup_steps or 0) >= training.steps > 0:
            reason = (
                f"is not below {{0}} ({training.steps}), so the rate would never reach its peak. "
                "Leave it out for 8% of the steps."
            )
            yield conflict(
                f"{setting}.warmup_steps", training.warmup_steps, reason, f"{setting}.steps"
            )
        if (
            isinstance(training, MotionTraining | MaskedTrainingSettings)
            and ".evaluator." not in setting
        ):
            rows[f"{setting}.batch_size"] = training.batch_size
    setting = min(rows, key=rows.__getitem__)
    if hardware.devices * hardware.nodes > rows[setting]:
        in_all = f"on each of {hardware.nodes} nodes " if hardware.nodes > 1 else ""
        reason = (
            f"{in_all}is more than {{0}} ({rows[setting]}), and each device needs a row. "
            "Change one of them."
        )
        yield conflict(f"{within}.devices", hardware.devices, reason, setting, f"{within}.nodes")


def _own_software(study: Study, branch: str) -> Mistakes:
    hardware = getattr(study.resources, branch)
    image, python = f"resources.{branch}.image", f"resources.{branch}.python"
    for setting, path in ((image, hardware.image), (python, hardware.python)):
        if path and not Path(path).exists():
            yield Mistake(setting, path, f"does not exist. Relative paths start at {Path.cwd()}.")
    if hardware.image and hardware.python:
        reason = "cannot be combined with {0}, which runs outside any image. Remove one of them."
        yield conflict(image, hardware.image, reason, python)
    elif hardware.image and not study.containers:
        reason = "needs Apptainer, and {0} is false. Remove one of them."
        yield conflict(image, hardware.image, reason, "containers")
    if hardware.image and any(map(str.isspace, str(Path(hardware.image).absolute()))):
        reason = "has a space in its full path, which Snakemake refuses for an image. Move it."
        yield Mistake(image, hardware.image, reason)


def nearest_existing(location: str) -> Path:
    path = Path(location).resolve()
    return next(each for each in (path, *path.parents) if each.exists())


def _results(study: Study) -> Mistakes:
    written = Path(study.results)
    if dangling := [p for p in (written, *written.parents) if p.is_symlink() and not p.exists()]:
        reason = f"leads through the link {dangling[0]} to {dangling[0].readlink()}, which"
        yield Mistake("results", study.results, f"{reason} is not there. Mount it, or make it.")
    elif not (nearest := nearest_existing(study.results)).is_dir():
        reason = f"cannot be written, as {nearest} is no folder. Name another."
        yield Mistake("results", study.results, reason)
    if set("{}") & set(study.results):
        yield Mistake("results", study.results, "has braces, which Snakemake reserves. Rename it.")


def conflicts(study: Study, written: Written) -> Mistakes:
    """Yields all conflicts. `written` is what the user wrote, before presets and defaults."""
    yield from _results(study)
    for section in HUB_SECTIONS:
        if (hub := lookup(written, f"{section}.hub")) and lookup(written, f"{section}.path"):
            reason = "and {0} both bring this model. Remove one of the two."
            yield conflict(f"{section}.hub", hub, reason, f"{section}.path")
    if study.xlnet:
        yield from xlnet_mistakes(study.xlnet, written)
    if study.encoder:
        yield from encoder_mistakes(study, study.encoder, written)
    if study.motion:
        yield from motion_mistakes(study, study.motion, written)
    for branch in study.branches:
        yield from _training(study, branch, getattr(study, branch), written)
        yield from _own_software(study, branch)
    if not study.branches:
        reason = "and {0} are both missing, as is {1}, so nothing would run. Add one."
        yield conflict("xlnet", ..., reason, "motion", "encoder")
