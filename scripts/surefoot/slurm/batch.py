"""What a SLURM job runs on its first node: a rule's command, and then a record of its exit."""

import os
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from surefoot.artifacts.state import read_state
from surefoot.disk import atomic
from surefoot.errors import PAUSED, explained
from surefoot.slurm.commands import SlurmError, ask, ask_patiently
from surefoot.slurm.deadline import END_TIME, export_deadline

LAST_LINES, TAIL_BYTES = 5, 2000


class Exit(BaseModel):
    """How a job's command ended. SLURM forgets a job, and cannot tell a pause from a success."""

    format_version: Literal[1] = 1
    slurm_job: str
    outcome: Literal["done", "paused", "killed", "failed"]
    message: str = ""

    @classmethod
    def find(cls, path: Path) -> Self | None:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):  # SLURM's own account of the job then decides.
            return None


class Batch(BaseModel):
    format_version: Literal[1] = 1
    command: list[str]
    variables: dict[str, str] = {}
    exit_file: Path
    out: Path | None = None
    """The artifact of a step. A rule of the user's own has none."""
    log: Path | None = None
    """The file that gets a copy of all that the command prints."""
    minutes: int = 0
    """The time that the job has asked for."""

    def script(self) -> str:
        words = [sys.executable, "-P", "-m", "surefoot.slurm.batch", self.model_dump_json()]
        return f"#!/bin/sh\nexec {shlex.join(words)}\n"


def find_deadline(minutes: int) -> None:
    """Tells the step when its job ends. `minutes` is the time that the job has asked for."""
    started = time.time()
    try:
        export_deadline(ask)
    except SlurmError as error:
        print(f"{error} Counting on the {minutes} min that this job asked for.", flush=True)
        os.environ[END_TIME] = str(int(started + 60 * minutes))


def adapt_apptainer() -> None:
    """Adapts Apptainer to a node, which may lack the login node's temporary folder and its FUSE."""
    if "APPTAINER_BIND" in os.environ:
        binds = [*os.environ["APPTAINER_BIND"].split(","), tempfile.gettempdir()]
        present = (bind for bind in binds if bind and Path(bind.partition(":")[0]).exists())
        os.environ["APPTAINER_BIND"] = ",".join(dict.fromkeys(present))
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        os.environ["APPTAINER_UNSQUASH"] = "1"


def _output_of(process: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """Yields a process's output until it ends, even if a rank that it started holds the pipe."""
    assert process.stdout
    while True:
        has_ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0 if has_ended else 1)[0]:
            if not (chunk := os.read(process.stdout.fileno(), 2**16)):
                return
            yield chunk
        elif has_ended:
            return


def _run(batch: Batch) -> tuple[int, str]:
    """Returns the command's exit status as a shell would give it, and its last lines."""
    tail = b""
    if batch.log:
        batch.log.write_bytes(b"")
    with subprocess.Popen(
        batch.command,
        env=os.environ | batch.variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        for chunk in _output_of(process):
            tail = (tail + chunk)[-TAIL_BYTES:]
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            if batch.log:  # A run that takes this job over deletes the log, so it is opened anew.
                with batch.log.open("ab") as log:
                    log.write(chunk)
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return status, "\n".join(tail.decode("utf-8", "replace").splitlines()[-LAST_LINES:])


def _exit_of(batch: Batch, status: int, last_lines: str) -> Exit:
    job = os.environ["SLURM_JOB_ID"]
    state = read_state(batch.out) if batch.out else None
    if not status:
        return Exit(slurm_job=job, outcome="done")
    # The state comes before the status: when one rank ends early, the others are killed.
    if state and state.slurm_job == job and state.status in ("paused", "failed"):
        return Exit(slurm_job=job, outcome=state.status, message=state.message)
    if batch.out and status == PAUSED:
        return Exit(slurm_job=job, outcome="paused")
    if status == 128 + signal.SIGKILL:
        return Exit(slurm_job=job, outcome="killed")
    return Exit(slurm_job=job, outcome="failed", message=last_lines)


def main(batch: Batch) -> int:
    """Runs the job. A trainer that pauses has done what it should, so its job ends as COMPLETED."""
    batch.exit_file.unlink(missing_ok=True)  # SLURM may have requeued this job under the same id.
    adapt_apptainer()
    if batch.out:
        if int(os.environ.get("SLURM_JOB_NUM_NODES", 1)) > 1:  # srun fails without the controller.
            ask_patiently("squeue", "--jobs", os.environ["SLURM_JOB_ID"])
        find_deadline(batch.minutes)
    # SLURM signals every process, and kills the rest when this one ends. A trainer must save first.
    signal.signal(signal.SIGTERM, lambda *_: None)
    status, last_lines = _run(batch)
    ended = _exit_of(batch, status, last_lines)
    with atomic(batch.exit_file) as partial:
        partial.write_text(ended.model_dump_json() + "\n", encoding="utf-8")
    return 0 if ended.outcome == "paused" else status


if __name__ == "__main__":
    with explained():
        sys.exit(main(Batch.model_validate_json(sys.argv[1])))
