"""Turns a job of Snakemake's into work for SLURM."""

import re
import shlex
import uuid
from pathlib import Path
from typing import Any

from surefoot.artifacts import MANIFEST, folder_of
from surefoot.artifacts.manifest import DONE
from surefoot.disk import digest_of
from surefoot.slurm.endings import Request
from surefoot.slurm.leftovers import logs_of, name_prefix
from surefoot.slurm.work import Place, Work

OWN_RULES_LOGS = Path(".snakemake/slurm_logs")
NAMES_AN_ARTIFACT = re.compile(rf"/({re.escape(DONE)}-\w+|{re.escape(MANIFEST)})")
"""An input is a run's mark until it is finished. A later run names the same one by its manifest."""


def is_step(job: Any) -> bool:
    """Only surefoot's rules have the resource `results`."""
    return not job.is_group() and bool(job.resources.get("results"))


def _asked_for(job: Any) -> dict[str, Any]:
    """Reads the resources under the names that Snakemake's users know for SLURM."""
    resource = job.resources.get
    nodes, gres = int(resource("nodes") or 1), resource("gres")
    if not gres and resource("gpu"):
        gres = ":".join(map(str, filter(None, ("gpu", resource("gpu_model"), resource("gpu")))))
    options = {
        "nodes": resource("nodes"),
        "ntasks": resource("tasks") or (None if resource("tasks_per_node") else nodes),
        "ntasks-per-node": resource("tasks_per_node"),
        "mem-per-cpu": resource("mem_mb_per_cpu"),
        "gres": gres,
        "constraint": resource("constraint"),
        "reservation": resource("slurm_reservation"),
    }
    qos = resource("slurm_qos") or resource("qos")
    place = resource("slurm_partition"), resource("slurm_account"), qos
    memory_mb = 0 if resource("mem_mb_per_cpu") else int(resource("mem_mb") or 0)
    return {
        "rule": job.name,
        "place": Place(*(str(name) if name else None for name in place)),
        "request": Request(int(resource("runtime") or 0), memory_mb),
        "cores": max(1, int(resource("cpus_per_task") or job.threads)),
        "nodes": nodes,
        "options": [f"--{name}={value}" for name, value in options.items() if value]
        + shlex.split(resource("slurm_extra") or ""),
    }


def work_of_step(job: Any, apptainer_options: str) -> Work:
    """The rule's shell line runs by itself, so the node reads neither Snakefile nor config."""
    results, out = Path(job.resources.get("results")), folder_of(Path(job.output[0]))
    # A run that takes a job over deletes its log, so the job's batch script writes that.
    command = ["bash", "-c", job.format_wildcards(job.rule.shellcmd, log="/dev/stdout")]
    if image := job.container_img_url:
        options = ["--home", str(Path.cwd()), *shlex.split(apptainer_options)]
        command = ["apptainer", "exec", *options, image, *command]
    asked = _asked_for(job) | {"max_minutes": job.resources.get("max_minutes")}
    return Work(
        title=job.name,
        prefix=name_prefix(results, out),
        fingerprint=digest_of([NAMES_AN_ARTIFACT.sub("", repr(command)), repr(asked)])[:10],
        command=command,
        logs=logs_of(results) / f"rule_{job.name}",
        out=out,
        follows=bool(job.resources.get("follows")),
        log=Path(job.log[0]),
        **asked,
    )


def work_of_other_rule(job: Any, snakemake_command: str) -> Work:
    """A Snakemake on the node runs it. Its code may have changed, so no later run takes it over."""
    unique = uuid.uuid4().hex[:10]
    return Work(
        title=job.name,
        prefix=name_prefix(Path(next(iter(job.output), unique))) + "rule-",
        fingerprint=unique,
        command=["bash", "-c", snakemake_command],
        logs=OWN_RULES_LOGS / f"rule_{job.name}",
        **_asked_for(job),
    )
