"""What a run shows: a line for each job, the progress of long ones, and a closing summary."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import progress_in_words
from surefoot.artifacts.state import read_state
from surefoot.disk import backup_of
from surefoot.errors import UserError
from surefoot.graph import Node
from surefoot.store.currency import Currency, Need
from surefoot.wording.quantities import duration, forecast_lines, size
from surefoot.workflow import reasons, summary
from surefoot.workflow.dry_run import plan_in_words
from surefoot.workflow.invocation import Invocation
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan

SECONDS_BETWEEN_LINES = 30
"""The first gap between progress lines. It grows up to `MOST_SECONDS_BETWEEN_LINES`."""
MOST_SECONDS_BETWEEN_LINES = 600
REASONS = "Reasons:", "    "
"""How the lines start in which Snakemake sums up why its marks are missing."""


def say(*lines: str) -> None:
    with suppress(OSError):  # A closed terminal or a full disk must not end the run.
        sys.stderr.write("".join(f"{line}\n" for line in lines))
        sys.stderr.flush()


class Screen(logging.Handler):
    """The screen. It follows the events of Snakemake's logger, and the states that jobs record."""

    def __init__(self, plan: Plan, currency: Currency, invocation: Invocation) -> None:
        super().__init__()
        self.plan, self.currency, self.invocation = plan, currency, invocation
        self.planned: list[PlannedJob] = []
        self.asked_for: list[Node] = []
        self.notices: list[str] = []
        self.outcome = summary.Outcome(started=time.time())
        self.running: dict[int, PlannedJob] = {}
        self.is_open = False
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)
        for handler in () if invocation.is_verbose else invocation.logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(self._is_worth_showing)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        self.outcome.interrupted = True
        raise KeyboardInterrupt

    def _is_worth_showing(self, record: logging.LogRecord) -> bool:
        """Leaves Snakemake's own account of our jobs to its log file, by events and levels."""
        event = getattr(record, "event", None)
        if self.invocation.has_other_rules:
            return True
        if not self.is_open:
            is_listing = event in ("job_info", "run_info") or str(record.msg).startswith(REASONS)
            return event != "workflow_started" and not (is_listing and self.invocation.is_brief)
        if event == "shellcmd" or "snakemake" not in Path(record.pathname).parts[-4:-1]:
            return True
        # The summary gives the causes of these, in the failed jobs' own words.
        is_of_a_job = event == "job_error" or getattr(record, "exception", "") == "RuleException"
        if is_of_a_job or self.outcome.failed or self.outcome.interrupted:
            return False
        return record.levelno >= logging.WARNING and not summary.is_full(self.plan.results)

    def open_run(self) -> None:
        self.is_open, logging.raiseExceptions = True, False  # A full disk is told once, at the end.
        self.outcome.is_forced = self.invocation.forces_all or bool(self.invocation.forced)
        self.invocation.logger.addHandler(self)
        threading.Thread(target=self._show_progress, daemon=True).start()

    @property
    def _each_once(self) -> list[PlannedJob]:
        return list(dict.fromkeys(self.planned))

    def explain_plan(self) -> None:
        say(*reasons.of_plan(self.plan, self.currency, self._each_once))

    def close_dry_run(self) -> None:
        self.explain_plan()
        if self.planned:
            say(*plan_in_words(self.plan, self.currency, self.asked_for, self._each_once))

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        match fields.get("event"):
            case "error":
                self.outcome.has_error = True
            case "run_info":
                self.outcome.has_jobs = True
                self.explain_plan()
            case "job_info" if job := self.plan.jobs.get(fields["wildcards"].get("key")):
                if any(job.log.name in log for log in fields["log"]):
                    self._began(fields["jobid"], job)
            case "job_finished" if job := self.running.pop(fields["job_id"], None):
                self._finished(job)
            case "job_error":
                self.outcome.failed = True
                if job := self.running.pop(fields["jobid"], None):
                    self.outcome.unfinished.append(job)
                elif fields["rule_name"].endswith("image"):
                    self.outcome.causes += [summary.end_of_log(Path(log)) for log in fields["log"]]

    def _began(self, number: int, job: PlannedJob) -> None:
        self.running[number] = job
        link = job.log.parent.with_name(f"{job.title}.log")
        with suppress(OSError):  # The link only makes the log easier to find.
            link.parent.mkdir(parents=True, exist_ok=True)
            if link.is_symlink():
                link.unlink()
            elif link.exists():
                link.rename(backup_of(link))
            link.symlink_to(job.log.relative_to(link.parent))
        need = self.currency.need_of(job.node)
        if need not in (Need("forced"), Need("follows")) and (
            step := reasons.resumed_training_step(job)
        ):
            say(f"{job.title}: resuming after training step {step}")

    def _finished(self, job: PlannedJob) -> None:
        if job.node.rehearses and (rehearsed := self.plan.store.find(job.node)):
            lines = forecast_lines(rehearsed.facts)
            say(*(f"{job.title}: {line}" for line in lines[-1 if self.plan.runs else 0 :]))
        self.outcome.finished.add(job)
        line = f"[{len(self.outcome.finished)}/{len(set(self.planned))}] {job.title}:"
        earlier, now = self.currency.artifacts(job.node), Artifact.readable(job.out)
        before = earlier[job.shard] if earlier else None
        if before == now and self.currency.need_of(job.node) == Need("follows"):
            say(f"{line} still holds")
            return
        line += " done"
        if (state := read_state(job.out)) and state.peak_memory:
            line += f" in {duration(state.updated - state.started)}"
            line += f", peak memory {size(state.peak_memory)}"
        if now and (chosen := now.manifest.figures.get("chosen_step", 0)) < (
            steps := now.manifest.figures.get("steps", 0)
        ):
            line += f"; validation chose training step {chosen:.0f} of {steps:.0f}"
        # Pages and rehearsals hold times, which never repeat.
        if before and now and now.manifest.kind not in ("report", "rehearsal"):
            self.outcome.is_identical[job.title] = is_identical = before.digest == now.digest
            line += "; identical to" if is_identical else "; differs from"
            line += " the earlier result"
        say(line)

    def _show_progress(self) -> None:
        shown: dict[Path, float] = {}
        while True:
            time.sleep(SECONDS_BETWEEN_LINES / 6)
            for job in list(self.running.values()):
                state, now = read_state(job.out), time.time()
                if state and state.status == "running" and state.updated > self.outcome.started:
                    gap = min((now - state.started) / 5, MOST_SECONDS_BETWEEN_LINES)
                    since = now - shown.get(job.out, state.started)
                    words = progress_in_words(state)
                    if words and since > max(gap, SECONDS_BETWEEN_LINES):
                        shown[job.out] = now
                        say(f"{job.title}: {words}")

    @contextmanager
    def reporting(self, rule: str) -> Iterator[None]:
        """Keeps the cause of a failure within the workflow's own process for the summary."""
        try:
            yield
        except Exception as error:
            is_explained = isinstance(error, UserError | OSError)
            self.outcome.causes.append(f"{rule} failed: {error if is_explained else repr(error)}")
            raise

    def close_run(self) -> None:
        self.outcome.unfinished += self.running.values()
        say(*summary.closing_lines(self.plan, self.asked_for, self.outcome, self.notices))
