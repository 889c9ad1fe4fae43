"""What a step's job is doing, or how it ended, in a file beside its artifact."""

import logging
import os
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from surefoot.errors import Paused, UserError
from surefoot.hardware import processor

log = logging.getLogger(__name__)
_recording: ContextVar[Path | None] = ContextVar("recording", default=None)


class State(BaseModel):
    format_version: Literal[1] = 1
    name: str
    """The name of the job, as its log gives it."""
    status: Literal["queued", "running", "paused", "failed", "interrupted", "done"]
    """What the job is doing. One that is killed cannot say so, and stays `running`."""
    message: str = ""
    """Why the job waits, has paused or has failed."""
    slurm_job: str | None = None
    host: str | None = None
    pid: int | None = None
    started: float = Field(default_factory=time.time)
    """When the job was queued or began to run, in seconds since 1970."""
    updated: float = Field(default_factory=time.time)
    step: int | None = None
    """How many steps, or other units of its work, the job has done."""
    steps: int | None = None
    loss: float | None = None
    seconds_left: float | None = None
    peak_memory: int | None = None
    """The most bytes that the job's first process held."""
    processor: str | None = None
    gpu: str | None = None


def state_file_of(out: Path) -> Path:
    return out.with_name(f".{out.name}.state.json")


def read_state(out: Path) -> State | None:
    """Returns None where no job has left a state that this version can read."""
    try:
        return State.model_validate_json(state_file_of(out).read_bytes())
    except (
        FileNotFoundError,
        ValueError,
    ):  # No result depends on it, and the next job rewrites it.
        return None


def write_state(out: Path, state: State) -> None:
    path = state_file_of(out)
    # Several ranks may write at once, so each needs a temporary name of its own.
    partial = path.with_name(f"{path.name}.{os.uname().nodename}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(state.model_dump_json(indent=2) + "\n", encoding="utf-8")
        partial.replace(path)
    except OSError as error:  # On a full disk, this must not hide the job's own error.
        log.warning("could not record the job's state in %s: %s", path, error.strerror)
        if partial.exists():
            partial.unlink()


def update_state(out: Path, **fields: Any) -> None:
    if state := read_state(out):
        write_state(out, state.model_copy(update=fields | {"updated": time.time()}))


def report_progress(**fields: float | str | None) -> None:
    """Updates fields of the state that this process records, if it records one."""
    if out := _recording.get():
        update_state(out, **fields)


def _ending(error: BaseException) -> dict[str, str]:
    if isinstance(error, Paused):
        return {"status": "paused", "message": str(error)}
    if not isinstance(error, Exception):
        return {"status": "interrupted"}
    is_explained = isinstance(error, UserError | OSError)
    message = str(error) if is_explained else "".join(traceback.format_exception(error)).strip()
    return {"status": "failed", "message": message}


@contextmanager
def recorded(out: Path, name: str, *, is_first_rank: bool = True) -> Iterator[None]:
    """Records that a job runs, and how it ends. Ranks after the first record only a failure."""
    if is_first_rank:
        where: dict[str, Any] = {"host": os.uname().nodename, "pid": os.getpid()}
        where |= {"slurm_job": os.environ.get("SLURM_JOB_ID"), "processor": processor()}
        write_state(out, State(name=name, status="running", **where))
    token = _recording.set(out if is_first_rank else None)
    try:
        yield
    except BaseException as error:
        ending, state = _ending(error), read_state(out)
        # The first rank to fail knows the cause. The others only lose their connection to it.
        if state and state.status == "running" and (is_first_rank or ending["status"] == "failed"):
            update_state(out, **ending)
        raise
    else:
        if is_first_rank:
            update_state(out, status="done", seconds_left=None)
    finally:
        _recording.reset(token)
