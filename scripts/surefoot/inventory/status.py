"""Each step's status, and the earlier models that are kept."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from surefoot.artifacts.facts import ScoresFacts
from surefoot.artifacts.files import read_json
from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.outline import Step
from surefoot.artifacts.progress import progress_in_words
from surefoot.artifacts.resuming import resume_folder_of, step_of
from surefoot.artifacts.state import read_state
from surefoot.graph.settings import Setting, flattened
from surefoot.inventory.present import Present, jobs_of
from surefoot.store.changes import Changes
from surefoot.store.public import is_shown

MODEL_KINDS = ("xlnet", "classifier", "evaluator", "vae", "text_model", "motion_model")
MOST_SCORES_SHOWN = 3


class StepStatus(BaseModel):
    run: str
    name: str
    key: str | None
    status: Literal[
        "done", "running", "queued", "failed", "out of date", "interrupted", "not started"
    ]
    message: str = ""
    changes: list[str] = []
    """The settings and files that differ from those of the step's nearest earlier result."""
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


def _unfinished(present: Present, folder: Path, step: Step, changes: list[str]) -> dict[str, Any]:
    outs = jobs_of(folder, step.artifact)
    for out in outs:
        if (state := read_state(out)) and present.is_alive(out):
            if state.status != "running":
                return {"status": "queued", "message": state.message}
            progress = state.model_dump(include={"step", "steps", "loss", "seconds_left"})
            return {"status": "running", "message": progress_in_words(state), **progress}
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
    saved = max(map(step_of, resume_folder_of(outs[0]).glob("*/step-*.pt")), default=None)
    has_begun = saved or any(each.status != "done" for each in states)
    return {
        "status": "out of date" if changes else "interrupted" if has_begun else "not started",
        "message": f"it will resume after step {saved}" if saved else "",
        "step": saved,
    }


def _steps(present: Present, changes: Changes) -> Iterator[StepStatus]:
    for folder, outline in present.outlines.items():
        finished = outline.finished(folder)
        pending = outline.pending(finished)
        for name, step in outline.steps.items():
            known = {
                "run": outline.run,
                "name": name,
                "key": step.provenance and step.provenance.key,
            }
            if name in pending:
                changed = changes.of(step.provenance) if step.provenance else []
                yield StepStatus(
                    **known, changes=changed, **_unfinished(present, folder, step, changed)
                )
            elif name in finished:
                parts = ((finished[name].folder / n, folder / p) for p, n in step.public.items())
                behind = next((p for n, p in parts if not is_shown(present.store, n, p)), None)
                message = (
                    f"the next run will show it at {behind}" if behind and present.origin else ""
                )
                yield StepStatus(**known, status="done", message=message)


def _scores(model: Artifact, scorings: list[Artifact]) -> dict[str, float]:
    """Returns a model's scores on the test split, or else those of its last validation."""
    for scores in scorings:
        for role, digest in scores.manifest.inputs.items():
            if digest == model.digest and (row := scores.facts_as(ScoresFacts)["rows"].get(role)):
                first = {"r_precision_3": 0, "fid": 0} | row
                return {f"test_{metric}": row[metric]["mean"] for metric in first if metric in row}
    if validation := model.facts.get("validation"):
        return dict(validation)
    history = model.folder / "history.json"
    validations = read_json(history)["validations"] if history.exists() else []
    return dict(validations[-1][1]) if validations else {}


def _kept(present: Present, changes: Changes) -> Iterator[KeptModel]:
    stored = list(present.store.artifacts())
    scorings = [each for each in stored if each.manifest.kind == "scores"]
    for model in (each for each in stored if each.manifest.kind in MODEL_KINDS):
        made = model.manifest.provenance
        if made and made.address in changes.present:
            continue
        settings = {name: Setting(name, each) for name, each in model.manifest.settings.items()}
        yield KeptModel(
            name=made.name if made else model.manifest.kind,
            key=made and made.key,
            folder=Path(os.path.normpath(model.folder)),
            settings=made.settings if made else flattened(settings),
            changes=changes.since(made) if made else [],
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
    titles = [f"{step.run}." * bool(step.run) + step.name for step in status.steps]
    for title, step in zip(titles, status.steps, strict=True):
        cause = step.message.strip().splitlines()[-1:]  # A traceback ends with it.
        detail = "; ".join([*cause, *step.changes * (step.status != "running")])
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
