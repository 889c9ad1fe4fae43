"""What a run says when it ends."""

import errno
import os
import shlex
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from surefoot.artifacts.outline import of_other_code
from surefoot.artifacts.replacing import REPLACED
from surefoot.artifacts.state import read_state
from surefoot.config.dotted import lookup
from surefoot.graph.node import Node, with_ancestors
from surefoot.release import edited_code
from surefoot.store.currency import Currency
from surefoot.wording.quantities import duration
from surefoot.wording.verdict import verdict
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan

LAST_LINES = 3
FULL_BYTES = 2**16
NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT)]


@dataclass
class Outcome:
    started: float
    finished: set[PlannedJob] = field(default_factory=set)
    is_identical: dict[str, bool] = field(default_factory=dict)
    """For each job that made a stored result again, whether that came out the same."""
    is_forced: bool = False
    has_jobs: bool = False
    has_error: bool = False
    """Whether Snakemake has reported an error, which need not be a job's."""
    failed: bool = False
    interrupted: bool = False
    unfinished: list[PlannedJob] = field(default_factory=list)
    """The steps' jobs that began, and were not seen to succeed."""
    causes: list[str] = field(default_factory=list)
    """Why jobs of the other rules failed."""


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < FULL_BYTES


def end_of_log(log: Path) -> str:
    lines = log.read_text("utf-8", "replace").splitlines() if log.is_file() else []
    return "\n".join([f"{log} ends with:", *lines[-LAST_LINES:]]) if lines else f"{log} is empty."


def _has_succeeded(job: PlannedJob, started: float) -> bool:
    state = read_state(job.out)
    return bool(state and state.status == "done" and state.updated >= started)


def _cause(job: PlannedJob, started: float) -> str:
    state, where = read_state(job.out), f"{job.title} did not finish ({job.log}):"
    if not state or state.updated < started:
        return f"{job.title} could not start. {end_of_log(job.log)}"
    if state.status in ("failed", "paused"):
        is_paused = state.status == "paused"
        cause = f"paused {state.message}. The same command resumes." if is_paused else state.message
        return f"{where}\n{('' if is_paused else 'error: ')}{cause}"
    if state.status == "interrupted":
        return f"{where} it was interrupted. The same command resumes."
    return (
        f"{where} it was killed. If memory ran out, set resources.*.memory_gb lower. The same "
        "command resumes."
    )


def _remade(plan: Plan, outcome: Outcome) -> Iterator[str]:
    for wanted, words in ((True, "identical"), (False, "different")):
        if titles := [title for title, each in outcome.is_identical.items() if each == wanted]:
            yield f"Made again, and {words}: {', '.join(titles)}."
    if not all(outcome.is_identical.values()):
        yield f"The earlier results are in {plan.store.root / REPLACED}, which `clean` lists."


def _results(plan: Plan, now: Currency, asked_for: list[Node], notices: list[str]) -> Iterator[str]:
    wanted, told = {node.key for node in with_ancestors(asked_for)}, dict[str, str]()
    for graph in plan.graphs:
        steps = (node for node in graph.steps.values() if node.key in wanted and not node.shards)
        found = {node.name: now.artifacts(node)[0] for node in steps if not now.need_of(node)}
        start = f"{graph.run}: " if graph.run else ""
        yield from (start + line for line in verdict({n: each.facts for n, each in found.items()}))
        noticed = (notice for each in found.values() for notice in each.manifest.notices)
        for notice in (*noticed, *of_other_code(found, edited_code())):
            told[notice] = "" if notice in told else start
    yield from (f"notice: {start}{notice}" for notice, start in told.items())
    yield from (f"notice: {notice}" for notice in notices)


def _next(plan: Plan, now: Currency, asked_for: list[Node]) -> Iterator[str]:
    if plan.page not in asked_for or now.need_of(plan.page):
        results = shlex.quote(str(plan.results))
        yield f"`./run surefoot status {results}` shows what is still to run."
        return
    yield f"Open {plan.results / 'report.html'}"
    if lookup(plan.graphs[0].context.config, "motion"):
        model = shlex.quote(str(plan.results / plan.graphs[0].folder / "motion" / "model"))
        yield f'Try: ./run surefoot generate {model} --text "a person walks" --out walks'


def closing_lines(
    plan: Plan, asked_for: list[Node], outcome: Outcome, notices: list[str]
) -> list[str]:
    took = duration(time.time() - outcome.started)
    if outcome.interrupted:
        resuming = "the same command without forcing" if outcome.is_forced else "the same command"
        return [f"Interrupted after {took}. Nothing finished is lost, and {resuming} resumes."]
    unfinished = (job for job in outcome.unfinished if not _has_succeeded(job, outcome.started))
    causes = [*outcome.causes, *(_cause(job, outcome.started) for job in unfinished)]
    now = Currency(plan.store)
    has_all = bool(asked_for) and not any(map(now.need_of, asked_for))
    is_done = (has_all or outcome.finished) and not (causes or outcome.failed or outcome.has_error)
    if not is_done:
        full = next(filter(is_full, (plan.results, Path.cwd())), None)
        for cause in causes:
            if any(words in cause for words in NO_ROOM):
                full = full or (plan.results if str(plan.results.resolve()) in cause else None)
        if full:
            return [
                f"error: {NO_ROOM[0]}: the disk or your quota is full in {full.absolute()}. Make "
                "room (`surefoot clean` lists what can go), and the same command resumes."
            ]
    if not (is_done or causes or outcome.failed):
        return []  # Snakemake has refused the DAG, and said why.
    lines = ["", *_results(plan, now, asked_for, notices), *_remade(plan, outcome)]
    if is_done:
        return [
            *([] if outcome.has_jobs else ["Nothing to be done: all is present and up to date."]),
            *lines,
            f"{'Done in' if has_all else 'Stopped after'} {took}.",
            *_next(plan, now, asked_for),
        ]
    return [*lines, f"Failed after {took}.", *causes]
