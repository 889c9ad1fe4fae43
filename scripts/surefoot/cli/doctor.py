"""`surefoot doctor`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import yaml
from cyclopts import Parameter

from surefoot import ROOT
from surefoot.config.files import read_config
from surefoot.doctor import cluster, machine
from surefoot.doctor.finding import Finding
from surefoot.workflow.plan import Origin, Plan

NODE_MINUTES, NODE_MB = 5, 1000
Switch = Annotated[bool, Parameter(negative=())]


def _on_a_node(plan: Plan, configfile: Path) -> Iterator[Finding]:
    wanted = {
        tuple(cluster.request_options(plan.study.site, plan.devices(b, "one")))
        for b in plan.branches
    }
    for options in sorted(wanted):
        command = [
            "srun",
            "--label",
            "--ntasks=1",
            f"--time={NODE_MINUTES}",
            f"--mem={NODE_MB}",
            *options,
        ]
        command += [
            sys.executable,
            "-P",
            "-m",
            "surefoot.cli",
            "doctor",
            "--local",
            "--configfile",
            str(configfile),
        ]
        if subprocess.run(command, check=False).returncode:
            text = (
                "fails the lines above. It must see this folder, the checkout and the cache "
                "under the same paths."
            )
            yield Finding("problem", "Node", text)
        else:
            yield Finding("ok", "Node", "passes the lines above.")


def doctor(*, configfile: Path | None = None, node: Switch = False, local: Switch = False) -> int:
    """Check whether this machine or cluster can run a study, and say how to mend what cannot.

    Exits with 1 if there is a problem, and otherwise with 0.

    Example: `surefoot doctor --configfile my.yaml --node`

    Parameters
    ----------
    configfile
        The study. By default the demo.
    node
        Also check a compute node, in a short job that may wait in the queue.
    local
        Check this machine alone, even if it has SLURM.
    """
    configfile = configfile or ROOT / "config" / "config.yaml"
    read_config(configfile)
    slurm = node or (not local and shutil.which("sbatch") is not None)
    plan = Plan(Origin(yaml.safe_load(configfile.read_bytes()), [configfile], 1, lambda: slurm))
    placement = plan.placement()
    problems = 0
    for finding in chain(
        machine.containers(placement),
        machine.disks(placement),
        cluster.cluster(plan)
        if slurm
        else machine.gpus(wanted=any(map(placement.gpu, plan.branches))),
        _on_a_node(plan, configfile) if node else (),
    ):
        print(finding, flush=True)
        problems += finding.level == "problem"
    return int(problems > 0)
