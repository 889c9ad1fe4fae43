"""Sees each piece of work through the queue: it submits, waits, takes over and submits again."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic

from surefoot.artifacts import MANIFEST
from surefoot.artifacts.replacing import is_current
from surefoot.artifacts.state import State, read_state, update_state, write_state
from surefoot.errors import UserError
from surefoot.slurm.batch import Exit
from surefoot.slurm.commands import OutageError, SlurmError, ask
from surefoot.slurm.endings import Ending, Request, ending_of, next_request
from surefoot.slurm.limits import TOO_LONG, TOO_MANY, explain_reason, shorter_wall_time
from surefoot.slurm.queue import Listed, accounted_state, own_jobs
from surefoot.slurm.work import Place, Work

FILE_SERVER_SECONDS = 60  # By default, NFS may hide a node's new file for this long.


@dataclass
class Progress:
    """How far one piece of work has come."""

    job: str | None = None
    """The id of its SLURM job, or None while it waits to be submitted."""
    most: Request | None = None
    """The largest request that its partition allows."""
    is_adopted: bool = False
    unanswered: bool = False
    """Whether `sbatch` gave no answer, so that the job may be in the queue all the same."""
    earlier_jobs: set[str] = field(default_factory=set)
    checkpoints: set[Path] = field(default_factory=set)
    """The checkpoints that existed before its SLURM job began."""
    silent_since: float | None = None
    told: set[str] = field(default_factory=set)


class Supervisor:
    def __init__(self, poll_seconds: float, say: Callable[[str], None]) -> None:
        self.poll_seconds, self.say = poll_seconds, say
        self.progress: dict[Work, Progress] = {}
        self.queue: dict[str, Listed] | None = None
        self.next_poll = 0.0
        self.is_down = self.is_cancelled = False
        self.full: set[Place] = set()
        """The places that take no more jobs, until one ends or the queue is next polled."""
        self.max_wall: dict[Place, int] = {}
        self.turn = threading.Lock()

    def advance(self, works: list[Work]) -> dict[Work, str | None]:
        """Does what is due, and returns the work that has ended: with its error, or with None."""
        with self.turn:
            ended: dict[Work, str | None] = {}
            if self.is_cancelled or not works:
                return ended
            try:
                polled = self._poll()
            except SlurmError as error:
                return dict.fromkeys(works, str(error))
            for work in works:
                progress = self.progress.setdefault(work, Progress())
                try:
                    if self._is_done(work, progress, polled=polled):
                        ended[work] = None
                except OutageError as error:
                    self._wait_for_controller(error)
                except (UserError, OSError) as error:
                    ended[work] = str(error)
                if work in ended:
                    del self.progress[work]
                    self.full.clear()
            return ended

    def cancel(self) -> None:
        """Cancels by name, which also finds a job whose `sbatch` gave no answer."""
        with self.turn:
            self.is_cancelled = True
            if not self.progress:
                return
            prefixes = tuple(work.prefix for work in self.progress)
            try:
                alive = (job for job in own_jobs().values() if not job.has_ended)
                if ids := [job.id for job in alive if job.name.startswith(prefixes)]:
                    ask("scancel", *ids)
            except SlurmError as error:
                self.say(f"{error} The jobs go on, and the same command takes them over.")
                return
            for work in self.progress:
                if work.out:
                    update_state(work.out, status="interrupted", message="")

    def _poll(self) -> bool:
        """Asks once about all jobs, if that is due. Returns whether the answer is new."""
        if monotonic() < self.next_poll:
            return False
        try:
            self.queue = own_jobs()
        except SlurmError as error:
            if self.queue is None and not isinstance(error, OutageError):
                raise  # SLURM has never worked here.
            self._wait_for_controller(error)
            return False
        if self.is_down:
            self.say("SLURM answers again.")
        self.is_down, self.next_poll = False, monotonic() + self.poll_seconds
        self.full.clear()
        return True

    def _wait_for_controller(self, error: SlurmError) -> None:
        if not self.is_down:
            self.say(f"{error} Running jobs go on. Asking again every {self.poll_seconds:g} s.")
        self.is_down, self.next_poll = True, monotonic() + self.poll_seconds

    def _is_done(self, work: Work, progress: Progress, *, polled: bool) -> bool:
        if work.follows and work.out and not progress.most and is_current(work.out):
            return True  # It would wait in the queue only to find that out.
        if progress.job:
            # A success needs no word from SLURM, so the next job does not wait for a poll.
            ended = work.exit_of(progress.job)
            if ended and ended.outcome == "done" and not _lacks_output(work):
                return True
            if polled and not self.is_down and self._follow(work, progress, progress.job, ended):
                return True
        if not (progress.job or self.is_down):
            if work.out and not progress.most:
                progress.most = work.fit_to_partition()
            if self._adopt(work, progress):
                return False
            if work.out and not _is_queued(work.out):
                write_state(work.out, State(name=work.title, status="queued"))
            if work.place not in self.full:
                self._submit(work, progress)
            if not progress.job:
                self._tell(
                    work, progress, "waits: SLURM takes no more of your jobs until one ends."
                )
        return False

    def _tell(self, work: Work, progress: Progress, why: str) -> None:
        """Says why the work waits, once for each reason."""
        if why not in progress.told:
            progress.told.add(why)
            self.say(f"{work.title} {why}")
            if work.out and _is_queued(work.out):
                update_state(work.out, message=why, slurm_job=progress.job)

    def _adopt(self, work: Work, progress: Progress) -> bool:
        """Takes over the job of a killed run, or the one that an unanswered `sbatch` has made."""
        assert self.queue is not None
        ended = Exit.find(work.exit_file)
        for job in self.queue.values():
            if not job.name.startswith(work.prefix) or job.id in progress.earlier_jobs:
                continue
            is_over = job.has_ended or (
                ended is not None and (ended.slurm_job, ended.outcome) == (job.id, "done")
            )
            if job.name == work.name and progress.unanswered:
                progress.job = job.id
            elif job.name == work.name and not is_over and not progress.job:
                self.say(f"{work.title} goes on in SLURM job {job.id}, of an earlier run.")
                progress.job, progress.is_adopted = job.id, True
            elif not is_over:
                self.say(f"Cancelling SLURM job {job.id}: its settings or inputs have changed.")
                ask("scancel", job.id)
            progress.earlier_jobs.add(job.id)
        if progress.unanswered and not progress.job and ended:  # SLURM has already forgotten it.
            progress.job = ended.slurm_job
        progress.unanswered = False
        return bool(progress.job)

    def _submit(self, work: Work, progress: Progress) -> None:
        work.logs.mkdir(parents=True, exist_ok=True)
        work.exit_file.unlink(missing_ok=True)
        progress.checkpoints = work.checkpoints()
        while not progress.job:
            minutes = self._within_max_wall(work.place, work.request).minutes
            work.request = replace(work.request, minutes=minutes)
            try:
                said = ask("sbatch", "--parsable", *work.sbatch_options(), given=work.script())
            except OutageError:
                progress.unanswered = True
                raise
            except SlurmError as error:
                if TOO_MANY in str(error):
                    self.full.add(work.place)
                    return
                if TOO_LONG not in str(error):
                    raise UserError(
                        f"{error} `surefoot doctor` checks the site's settings."
                    ) from error
                self._lower_max_wall(work, str(error))
                continue
            # A site's wrapper may print more than the id, which a cluster's name may follow.
            if not (ids := re.findall(r"^(\d+)(?:;.*)?$", said, re.MULTILINE)):
                progress.unanswered = True
                raise OutageError(f"sbatch named no job: {' '.join(said.split())}")
            progress.job = ids[-1]
            progress.earlier_jobs.add(ids[-1])
        self.say(f"{work.title} is SLURM job {progress.job}, with {work.request}.")

    def _within_max_wall(self, place: Place, request: Request) -> Request:
        minutes = min(request.minutes, self.max_wall.get(place, request.minutes))
        return replace(request, minutes=minutes)

    def _lower_max_wall(self, work: Work, reason: str) -> None:
        minutes = work.request.minutes
        if self.max_wall.get(work.place, minutes) < minutes:
            return  # Another job has found that out since.
        if not (shorter := shorter_wall_time(minutes, reason)):
            raise UserError(
                "SLURM finds its time above the MaxWall of its QOS or account, and there is none "
                "shorter to ask for. Set its runtime, or choose another site.qos or site.account."
            )
        self.max_wall[work.place] = shorter
        self.say(f"{work.title}: {minutes} min is above a MaxWall. Asking for {shorter} min.")

    def _follow(self, work: Work, progress: Progress, job: str, ended: Exit | None) -> bool:
        """Acts on what the queue says of a job, and returns whether the work is done."""
        assert self.queue is not None
        listed = self.queue.get(job)
        if listed and listed.state == "PENDING" and TOO_LONG in listed.reason:
            if not progress.is_adopted:  # An earlier run may have asked for more than this one.
                self._lower_max_wall(work, listed.reason)
            ask("scancel", job)
            progress.job, progress.is_adopted = None, False
        elif listed and listed.state == "PENDING" and listed.reason not in ("None", ""):
            self._tell(work, progress, f"waits in the queue: {explain_reason(listed.reason)}")
        elif not listed or listed.has_ended:
            state = listed.state if listed else accounted_state(job)
            if ending := self._ending(work, progress, job, state, ended):
                if ending is Ending.DONE:
                    return True
                self._go_again(work, progress, job, ending, ended)
        return False

    def _ending(
        self, work: Work, progress: Progress, job: str, state: str | None, ended: Exit | None
    ) -> Ending | None:
        """Returns how a job ended, or None while a file server may still hide its output."""
        log = work.log_of(job)
        text = log.read_text("utf-8", "replace") if log.exists() else ""
        ending = ending_of(state, ended.outcome if ended else None, text)
        if ending and not (ending is Ending.DONE and _lacks_output(work)):
            return ending
        if work.out and (work.out / MANIFEST).exists() and _status(work.out, job) == "done":
            return Ending.DONE
        progress.silent_since = progress.silent_since or monotonic()
        if monotonic() - progress.silent_since < FILE_SERVER_SECONDS:
            return None
        if state == "FAILED":
            was_running = work.out and _status(work.out, job) == "running"
            return Ending.KILLED if was_running else Ending.ERROR
        return Ending.DONE if state == "COMPLETED" and not work.out else Ending.LOST

    def _go_again(
        self, work: Work, progress: Progress, job: str, ending: Ending, ended: Exit | None
    ) -> None:
        """Prepares the next submission, or raises `UserError` where there should be none."""
        what, see = f"SLURM job {job} {ending.value}.", f"See {work.log_of(job)}."
        cause = f"\n{ended.message}" if ended and ending is Ending.ERROR else ""
        if not progress.most:
            raise UserError(f"{what} {see}{cause}")
        most = self._within_max_wall(work.place, progress.most)
        has_saved = bool(work.checkpoints() - progress.checkpoints)
        try:
            work.request = next_request(ending, work.request, most, progress=has_saved)
        except UserError as error:
            raise UserError(f"{what} {error} {see}{cause}") from error
        self.say(f"{work.title}: {what} Submitting it again.")
        progress.job, progress.is_adopted, progress.silent_since = None, False, None


def _lacks_output(work: Work) -> bool:
    """A file server may show a job's exit before its artifact."""
    return bool(work.out and not (work.out / MANIFEST).exists())


def _is_queued(out: Path) -> bool:
    state = read_state(out)
    return state is not None and state.status == "queued"


def _status(out: Path, job: str) -> str | None:
    """Returns what the step in that SLURM job last recorded."""
    state = read_state(out)
    return state.status if state and state.slurm_job == job else None
