"""The most that a job may ask for: the limits of partitions, accounts and qualities of service."""

import getpass
import math
import os
import re
from dataclasses import dataclass
from functools import cache

from surefoot.slurm.commands import OutageError, SlurmError, ask

TOO_LONG = "MaxWallDurationPerJob"
"""Part of SLURM's reason for refusing or holding a job that asks for more time than a MaxWall."""
TOO_MANY = "SubmitJob"
"""Part of every reason for refusing a job because too many have been submitted."""


def seconds_in(duration: str) -> float:
    """Parses `[days-][hours:]minutes:seconds`. Words such as UNLIMITED and NOT_SET are no limit."""
    parts = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", duration.strip())
    if not parts:
        return math.inf
    return sum(
        int(n or 0) * unit for n, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True)
    )


@dataclass(frozen=True)
class Partition:
    """The most that one job can have in a partition, on its largest node."""

    name: str
    is_default: bool
    is_up: bool
    minutes: float
    cores: int
    memory_mb: int
    nodes: int
    gpus: dict[str, int]
    """The GPUs on one node, by type. The empty name stands for any type."""
    mb_a_core: int = 0
    """The most memory that a job gets for each of its cores. 0 is no limit."""


def _partition(line: str, machines: list[list[str]], usual_mb_a_core: int) -> Partition:
    fields = dict(word.split("=", 1) for word in line.split() if "=" in word)
    own = [machine[1:] for machine in machines if machine[0] == fields["PartitionName"]]

    def least(most: int, key: str, times: int = 1) -> int:
        limit = fields.get(key, "")
        return min(most, int(limit) * times) if limit.isdigit() and int(limit) else most

    gpus: dict[str, int] = {}
    for kind, count in re.findall(r"\bgpu:(?:([^:,(]+):)?(\d+)", ",".join(m[2] for m in own)):
        gpus |= {name: max(gpus.get(name, 0), int(count)) for name in (kind, "")}
    cores = least(max((int(m[0]) for m in own), default=0), "MaxCPUsPerNode")
    memory_mb = least(max((int(m[1]) for m in own), default=0), "MaxMemPerNode")
    has_own_limit = fields.get("MaxMemPerNode", "").isdigit()
    mb_a_core = int(fields.get("MaxMemPerCPU", "0").replace("UNLIMITED", "0"))
    mb_a_core = mb_a_core or (0 if has_own_limit else usual_mb_a_core)
    return Partition(
        name=fields["PartitionName"],
        is_default=fields["Default"] == "YES",
        is_up=fields["State"] == "UP",
        minutes=seconds_in(fields["MaxTime"]) / 60,
        cores=cores,
        memory_mb=min(memory_mb, cores * mb_a_core) if mb_a_core else memory_mb,
        nodes=least(len(own), "MaxNodes"),
        gpus=gpus,
        mb_a_core=mb_a_core,
    )


@cache
def partitions() -> list[Partition]:
    machines = [row.split("|") for row in ask("sinfo", "-haN", "-o", "%R|%c|%m|%G").splitlines()]
    lines = ask("scontrol", "--all", "--oneliner", "show", "partition").splitlines()
    limit = re.search(r"^MaxMemPerCPU\s*=\s*(\d+)", ask("scontrol", "show", "config"), re.M)
    usual = int(limit[1]) if limit else 0
    return [
        _partition(each, machines, usual) for each in lines if each.startswith("PartitionName=")
    ]


def partition(name: str | None) -> Partition:
    """Returns a partition's limits; the default one's for None, and the first one's for `a,b`."""
    wanted = (name or os.environ.get("SBATCH_PARTITION", "")).split(",")[0]
    for found in partitions():
        if found.name == wanted or (not wanted and found.is_default):
            return found
    fault = f"has no partition {wanted!r}" if wanted else "has no default partition"
    names = ", ".join(found.name for found in partitions())
    raise SlurmError(f"The cluster {fault}. Name one of {names} in the site file.")


def shorter_wall_time(minutes: int, reason: str) -> int:
    """Returns what to ask for next, when SLURM's `reason` puts `minutes` above a MaxWall.

    Which limit applies depends on the partition, the QOS, the account and their flags, and only
    SLURM can tell. So the limits are tried from the longest down. A site may hide them all.
    """
    kind = "qos" if f"QOS{TOO_LONG}" in reason else "assoc"
    try:
        listed = ask("scontrol", "show", "assoc_mgr", f"users={getpass.getuser()}", f"flags={kind}")
    except OutageError:
        raise
    except SlurmError:
        listed = ""
    limits = map(int, re.findall(r"\bMaxWallPJ=(\d+)", listed))
    return max((limit for limit in limits if 0 < limit < minutes), default=minutes // 2)


def explain_reason(reason: str) -> str:
    """Adds to a reason of `squeue` what it means, where that is known."""
    meanings = {
        "^Priority$": "other jobs go first.",
        "^Resources$": "its nodes are busy.",
        r"Per(Job|Node)|^Partition(Config|NodeLimit|TimeLimit)|BadConstraints|Invalid|NotAllowed": (
            "it cannot start as it is. Press Ctrl-C, and change `resources` or `site`."
        ),
        "(?i)held": "it starts once it is released, with `scontrol release`.",
        "Limit|Max|Grp": "a limit on your jobs or your account is used up for now.",
    }
    found = (meaning for pattern, meaning in meanings.items() if re.search(pattern, reason))
    return f"{reason}, so {meaning}" if (meaning := next(found, None)) else f"{reason}."
