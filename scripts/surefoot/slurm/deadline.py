"""Tells steps when their allocation ends. An image has no `squeue` with which they could ask."""

import math
import os
from collections.abc import Callable
from time import time

from surefoot.slurm.commands import ask_patiently
from surefoot.slurm.limits import seconds_in

END_TIME = "SLURM_JOB_END_TIME"


def export_deadline(ask: Callable[..., str] = ask_patiently) -> None:
    """Sets the variable that SLURM itself sets from version 23.02 on."""
    if END_TIME in os.environ or not (job := os.environ.get("SLURM_JOB_ID")):
        return
    # The last task of an array shares its number with the whole array, hence the first column.
    rows = (line.split() for line in ask("squeue", "-h", "-j", job, "-o", "%A %L").splitlines())
    left = next((seconds_in(left) for number, left in rows if number == job), math.inf)
    if math.isfinite(left):
        os.environ[END_TIME] = str(int(time() + left))


def deadline() -> float | None:
    """Returns when this process's allocation ends, in seconds since 1970."""
    return float(end) if (end := os.environ.get(END_TIME)) else None
