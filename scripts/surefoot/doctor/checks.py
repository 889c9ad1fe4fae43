"""Runs all checks of the machine for a study, and prints their findings."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import yaml

from surefoot import ROOT
from surefoot.config.loading import read_config
from surefoot.doctor import cluster, machine
from surefoot.doctor.finding import Finding
from surefoot.slurm.commands import SlurmError
from surefoot.slurm.limits import partition
from surefoot.workflow.devices import CLUSTER_THREADS_A_DEVICE
from surefoot.workflow.plan import Plan

NODE_MINUTES, NODE_MB = 5, 1000
SELFTEST_MINUTES, SELFTEST_MB = 10, 8000


def _selftests(plan: Plan, configfile: Path) -> Iterator[Finding]:
    """Offers one command for each kind of node that trains. It holds a GPU for some minutes."""
    commands = {}
    for devices in (plan.devices(branch, "all") for branch in plan.study.branches):
        options, found = cluster.request_options(devices), partition(devices.place()["partition"])
        cores = min(CLUSTER_THREADS_A_DEVICE * devices.processes, found.cores)
        srun = ["srun", *options, "--ntasks=1", f"--cpus-per-task={cores}"]
        srun += [f"--time={min(SELFTEST_MINUTES, found.minutes, plan.study.site.max_minutes):.0f}"]
        if plan.study.site.request_memory:
            srun.append(f"--mem={SELFTEST_MB}")
        selftest = [str(ROOT / "run"), "surefoot", "selftest", "--configfile", str(configfile)]
        commands[tuple(options)] = shlex.join([*srun, *selftest])
    for command in commands.values():
        yield Finding("note", "Selftest", f"To prove that such a node trains correctly:\n{command}")


def _on_a_node(plan: Plan, configfile: Path) -> Iterator[Finding]:
    wanted = {tuple(cluster.request_options(plan.devices(b, "one"))) for b in plan.study.branches}
    for options in sorted(wanted):
        srun = ["srun", "--label", "--ntasks=1", f"--time={NODE_MINUTES}"]
        if plan.study.site.request_memory:
            srun.append(f"--mem={NODE_MB}")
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
    try:
        yield from _selftests(plan, configfile)
    except SlurmError as error:
        yield Finding("problem", "Selftest", str(error))


def visit(configfile: Path, *, node: bool, local: bool) -> int:
    """Runs all checks, and returns the exit status."""
    read_config(configfile)
    slurm = node or (not local and shutil.which("sbatch") is not None)
    plan = Plan(yaml.safe_load(configfile.read_bytes()), [configfile], 1, lambda: slurm)
    placement = plan.placement
    on_gpus = list(filter(placement.gpu, plan.study.branches))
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
