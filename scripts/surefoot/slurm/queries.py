"""Asks SLURM's own commands."""

import math
import os
import re
import subprocess
import time
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from surefoot.errors import UserError

PATIENCE_SECONDS = 120


class SlurmError(UserError):
    pass


def ask(*command: str) -> str:
    # Users' own defaults, such as SQUEUE_PARTITION, would hide jobs and partitions.
    plain = {
        k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SINFO_", "SCANCEL_"))
    }
    try:
        done = subprocess.run(
            command,
            env=plain,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        raise SlurmError(
            f"{command[0]} is not on PATH. Start on a SLURM login node, load the site's SLURM "
            "module, or leave out --profile profiles/slurm."
        ) from error
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"{command[0]} gave no answer. Is the controller down?") from error
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def seconds_in(duration: str) -> float:
    """Of `[days-][hours:]minutes:seconds`. Words, such as UNLIMITED and NOT_SET, are no limit."""
    parts = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", duration.strip())
    if not parts:
        return math.inf
    return sum(
        int(n or 0) * unit for n, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True)
    )


@cache
def deadline() -> float | None:
    """When the allocation that this process runs in ends. SLURM before 23.02 has no variable."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return None
    if end := os.environ.get("SLURM_JOB_END_TIME"):
        return float(end)
    asked = time.time()
    # The last task of an array shares its number with the whole array, hence the first column.
    rows = (line.split() for line in ask("squeue", "-h", "-j", job, "-o", "%A %L").splitlines())
    left = next((seconds_in(left) for number, left in rows if number == job), math.inf)
    return asked + left if math.isfinite(left) else None


@dataclass(frozen=True)
class Partition:
    """The most that one job can have there, on its largest node."""

    name: str
    is_default: bool
    is_up: bool
    minutes: float
    cores: int
    memory_mb: int
    nodes: int
    gpus: dict[str, int]
    """On one node, by type; the empty name stands for any."""


def _partition(line: str, machines: list[list[str]]) -> Partition:
    fields = dict(word.split("=", 1) for word in line.split() if "=" in word)
    own = [machine[1:] for machine in machines if machine[0] == fields["PartitionName"]]

    def least(most: int, key: str, times: int = 1) -> int:
        limit = fields.get(key, "")
        return min(most, int(limit) * times) if limit.isdigit() and int(limit) else most

    gpus: dict[str, int] = {}
    for kind, count in re.findall(r"\bgpu:(?:([^:,(]+):)?(\d+)", ",".join(m[2] for m in own)):
        gpus |= {name: max(gpus.get(name, 0), int(count)) for name in (kind, "")}
    cores = least(max((int(m[0]) for m in own), default=0), "MaxCPUsPerNode")
    return Partition(
        name=fields["PartitionName"],
        is_default=fields["Default"] == "YES",
        is_up=fields["State"] == "UP",
        minutes=seconds_in(fields["MaxTime"]) / 60,
        cores=cores,
        memory_mb=least(max((int(m[1]) for m in own), default=0), "MaxMemPerNode"),
        nodes=least(len(own), "MaxNodes"),
        gpus=gpus,
    )


@cache
def partitions() -> list[Partition]:
    machines = [row.split("|") for row in ask("sinfo", "-haN", "-o", "%R|%c|%m|%G").splitlines()]
    lines = ask("scontrol", "--all", "--oneliner", "show", "partition").splitlines()
    return [_partition(line, machines) for line in lines if line.startswith("PartitionName=")]


def partition(name: str | None) -> Partition:
    """The default one for None. Of a list such as `a,b`, the first sets the limits."""
    wanted = name and name.split(",")[0]
    for found in partitions():
        if found.name == wanted or (not wanted and found.is_default):
            return found
    fault = f"has no partition {wanted!r}" if wanted else "has no default partition"
    names = ", ".join(found.name for found in partitions())
    raise SlurmError(f"The cluster {fault}. Name one of {names} in the site file.")


class Queued(NamedTuple):
    id: str
    state: str
    name: str
    comment: str


def own_jobs(*options: str) -> list[Queued]:
    """Those that wait or run, unless `options` say otherwise."""
    listed = ask("squeue", "--all", "--me", "--noheader", "--format=%i|%T|%j|%k", *options)
    return [Queued(*line.split("|", 3)) for line in listed.splitlines() if line.count("|") >= 3]


def cancel(jobs: list[Queued]) -> None:
    """Returns once they have let go of their files."""
    ids = {job.id for job in jobs}
    if ids:
        ask("scancel", *ids)
    while ids and ids & {job.id for job in own_jobs()}:
        time.sleep(2)
