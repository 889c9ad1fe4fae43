"""Each step's status, and the earlier models that are kept."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import ScoresFacts
from surefoot.artifacts.outline import Step
from surefoot.artifacts.progress import progress_in_words
from surefoot.artifacts.replacing import REPLACED
from surefoot.artifacts.resuming import (
    resume_folder_of,
    suffix_of,
    training_step_of,
    usable_suffixes,
)
from surefoot.artifacts.state import read_state
from surefoot.disk import read_json
from surefoot.errors import DamagedError
from surefoot.graph.settings import Setting, flattened
from surefoot.inventory.present import Present, jobs_of
from surefoot.store.changes import Changes
from surefoot.store.mending import Inspector
from surefoot.store.public import is_shown

MODEL_KINDS = ("xlnet", "encoder", "classifier", "evaluator", "vae", "text_model", "motion_model")
MOST_SCORES_SHOWN = 3


class StepStatus(BaseModel):
    run: str
    name: str
    key: str | None
    status: Literal[
        "done",
        "running",
        "queued",
        "failed",
        "damaged",
        "out of date",
        "interrupted",
        "not started",
    ]
    message: str = ""
    changes: list[str] = []
    """The settings and files that differ from those of the step's nearest earlier result."""
    other_image: str | None = None
    """The image that a finished step was made in, if that is not today's."""
    step: int | None = None
    steps: int | None = None
    loss: float | None = None
    seconds_left: float | None = None


class KeptModel(BaseModel):
    name: str
    key: str | None
    folder: Path
    settings: dict[str, Any]
    changes: list[str]
    """How the present config differs from this model's."""
    scores: dict[str, float]


class Status(BaseModel):
    format_version: int = 1
    results: Path
    is_running: bool
    config_was_read: bool
    steps: list[StepStatus]
    kept: list[KeptModel]


def _saved_training_step(out: Path, inputs: list[Artifact]) -> int | None:
    """Returns the step of the newest checkpoint that rests on these inputs."""
    saved, usable = resume_folder_of(out).glob("*/step-*.pt"), usable_suffixes(inputs)
    return max(
        (training_step_of(path) for path in saved if suffix_of(path) in usable), default=None
    )


def _alive(present: Present, outs: list[Path]) -> dict[str, Any] | None:
    for out in outs:
        if (state := read_state(out)) and present.is_alive(out):
            if state.status != "running":
                return {"status": "queued", "message": state.message}
            progress = state.model_dump(include={"step", "steps", "loss", "seconds_left"})
            return {"status": "running", "message": progress_in_words(state), **progress}
    return None


def _unfinished(
    present: Present, outs: list[Path], step: Step, saved: int | None, *, is_outdated: bool
) -> dict[str, Any]:
    states = list(filter(None, map(read_state, outs)))
    is_planned = present.is_running and any(
        address.startswith(step.provenance.address if step.provenance else "/")
        for address in present.origin.get("jobs", [])
    )
    since = present.origin["started"] if is_planned else 0
    if failed := [each for each in states if each.status == "failed" and each.updated >= since]:
        return {"status": "failed", "message": failed[0].message}
    if is_planned:
        return {"status": "queued", "message": "the running workflow has not reached it"}
    has_begun = saved or any(each.status != "done" for each in states)
    return {
        "status": "out of date" if is_outdated else "interrupted" if has_begun else "not started",
        "message": f"it will resume after training step {saved}" if saved else "",
        "step": saved,
    }


def _damaged(inspector: Inspector, step: Step) -> dict[str, Any] | None:
    if not step.provenance or step.is_sharded:
        return None
    if not (damage := inspector.damage_of(inspector.store.root / step.provenance.address)):
        return None
    if damage.can_be_mended:
        message = f"{damage.cause}; the next run mends it from a sound copy"
    else:
        message = damage.way_out if step.trains else f"{damage.cause}; the next run makes it again"
    return {"status": "damaged", "message": message}


def _done(present: Present, folder: Path, step: Step, made: Artifact) -> dict[str, Any]:
    places = ((part, folder / path) for path, part in step.public.items())
    behind = next((at for part, at in places if not is_shown(present.store, made, part, at)), None)
    notes = [f"the next run will show it at {behind}"] if behind and present.origin else []
    if image := step.other_image(made):
        notes.append(f"made in another image than today's ({image})")
    return {"status": "done", "message": "; ".join(notes), "other_image": image}


def _steps(present: Present, changes: Changes) -> Iterator[StepStatus]:
    inspector = Inspector(present.store)
    for folder, outline in present.outlines.items():
        stored, finished = outline.stored(folder), outline.finished(folder)
        pending = outline.pending(finished)
        for name, step in outline.steps.items():
            if name not in pending and name not in finished:
                continue
            outs, sources = jobs_of(folder, step.artifact), outline.sources(name)
            changed = []
            if name in pending and name in stored:
                changed = [
                    f"it rests on an earlier result of {each}"
                    for each in outline.changed_inputs(name, stored)
                ] or [f"it holds only if {s} comes out as before" for s in sources if s in pending]
            elif name in pending and step.provenance:
                changed = changes.of(step.provenance)
            if not (found := _alive(present, outs) or _damaged(inspector, step)):
                if name in finished:
                    found = _done(present, folder, step, finished[name])
                else:
                    inputs = [stored[each] for each in sources if each in stored]
                    holds = name in stored and not outline.changed_inputs(name, stored)
                    saved = None if holds else _saved_training_step(outs[0], inputs)
                    found = _unfinished(present, outs, step, saved, is_outdated=bool(changed))
            key = step.provenance and step.provenance.key
            yield StepStatus(run=outline.run, name=name, key=key, changes=changed, **found)


def _scores(model: Artifact, scorings: list[Artifact]) -> dict[str, float]:
    """Returns a model's scores on the test split, or else those of its last validation."""
    for scores in scorings:
        for role, digest in scores.manifest.inputs.items():
            if digest == model.digest and (row := scores.facts_as(ScoresFacts)["rows"].get(role)):
                first = {"r_precision_3": 0, "fid": 0} | row
                return {f"test_{metric}": row[metric]["mean"] for metric in first if metric in row}
    if validation := model.facts.get("validation"):
        return dict(validation)
    try:
        validations = read_json(model.file("history.json"))["validations"]
    except DamagedError:  # It has none, or a damaged one.
        return {}
    return dict(validations[-1][1]) if validations else {}


def _kept(present: Present, changes: Changes) -> Iterator[KeptModel]:
    stored = list(present.store.artifacts())
    scorings = [each for each in stored if each.manifest.kind == "scores"]
    models = [each for each in stored if each.manifest.kind in MODEL_KINDS]
    in_use = {present.store.root / address for address in changes.present}
    # A model that was mended, or given a new key, has left its twin behind.
    twins = {each.digest for each in models if each.folder in in_use}
    for model in models:
        made, is_replaced = model.manifest.provenance, model.folder.parent.name == REPLACED
        is_twin = model.digest in twins and (is_replaced or model.is_of_earlier_release)
        if model.folder in in_use or is_twin:
            continue
        settings = {name: Setting(name, each) for name, each in model.manifest.settings.items()}
        yield KeptModel(
            name=made.name if made else model.manifest.kind,
            key=made and made.key,
            folder=Path(os.path.normpath(model.folder)),
            settings=made.settings if made else flattened(settings),
            changes=["it was made again"] if is_replaced else changes.since(made) if made else [],
            scores=_scores(model, scorings),
        )


def status_of(present: Present) -> Status:
    steps = (step for outline in present.outlines.values() for step in outline.steps.values())
    changes = Changes(present.store, filter(None, (s.provenance for s in steps)), present.files)
    return Status(
        results=present.store.results,
        is_running=present.is_running,
        config_was_read=present.is_current,
        steps=list(_steps(present, changes)),
        kept=list(_kept(present, changes)),
    )


def status_lines(status: Status) -> Iterator[str]:
    titles = [(f"{step.run}." if step.run else "") + step.name for step in status.steps]
    for title, step in zip(titles, status.steps, strict=True):
        cause = step.message.strip().splitlines()[-1:]  # A traceback ends with it.
        detail = "; ".join([*cause, *(step.changes if step.status != "running" else [])])
        yield f"{title:{max(map(len, titles))}}  {step.status:11}  {detail}".rstrip()
    if status.kept:
        yield "\nEarlier models that are kept:"
    for model in status.kept:
        scores = list(model.scores.items())[:MOST_SCORES_SHOWN]
        yield f"{model.name} in {model.folder}"
        yield f"  {', '.join(f'{name} {value:.4g}' for name, value in scores) or 'no scores'}"
        yield from (f"  {change}" for change in model.changes)
    if not status.config_was_read:
        yield "\nThese are the steps of the last run. To see later changes, add --configfile."
