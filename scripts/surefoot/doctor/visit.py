"""Runs all checks for a study, and prints their findings."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import yaml

from surefoot.config.files import read_config
from surefoot.doctor import cluster, machine
from surefoot.doctor.finding import Finding
from surefoot.workflow.plan import Origin, Plan

NODE_MINUTES, NODE_MB = 5, 1000


def _on_a_node(plan: Plan, configfile: Path) -> Iterator[Finding]:
    wanted = {tuple(cluster.request_options(plan.devices(b, "one"))) for b in plan.branches}
    for options in sorted(wanted):
        srun = ["srun", "--label", "--ntasks=1", f"--time={NODE_MINUTES}"]
        srun += [f"--mem={NODE_MB}"] * plan.study.site.request_memory
        doctor = [sys.executable, "-P", "-m", "surefoot.cli", "doctor", "--local"]
        command = [*srun, *options, *doctor, f"--configfile={configfile}"]
        if subprocess.run(command, check=False).returncode:
            text = (
                "fails the lines above. It must see this folder, the checkout and the cache "
                "under the same paths."
            )
            yield Finding("problem", "Node", text)
        else:
            yield Finding("ok", "Node", "passes the lines above.")


def visit(configfile: Path, *, node: bool, local: bool) -> int:
    """Returns the exit status."""
    read_config(configfile)
    slurm = node or (not local and shutil.which("sbatch") is not None)
    plan = Plan(Origin(yaml.safe_load(configfile.read_bytes()), [configfile], 1, lambda: slurm))
    placement = plan.placement()
    on_gpus = list(filter(placement.gpu, plan.branches))
    problems = 0
    for finding in chain(
        machine.containers(placement),
        machine.own_software(plan),
        machine.disks(placement),
        cluster.cluster(plan)
        if slurm
        else machine.gpus(
            wanted=bool(on_gpus), locked=not all(map(placement.own, on_gpus)) or not on_gpus
        ),
        _on_a_node(plan, configfile) if node else (),
    ):
        print(finding, flush=True)
        problems += finding.level == "problem"
    return int(problems > 0)
