"""A real cluster: a controller and two nodes, each in a network namespace of its own."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from harness import PATIENCE, Study, heed_ctrl_c
from surefoot import ROOT
from surefoot.images.environments import Environment


@dataclass
class Cluster:
    login: int
    """A process on the login node."""

    def on_login_node(self, folder="/"):
        spaces = ["--net", "--mount", "--uts", "--pid"]
        return ["nsenter", f"--target={self.login}", *spaces, f"--wd={folder}"]

    def run(self, *command):
        return subprocess.check_output([*self.on_login_node(), *command], text=True).strip()

    @contextmanager
    def controller_stopped(self):
        self.run("scontrol", "shutdown", "slurmctld")
        try:
            yield
        finally:
            self.run("slurmctld")

    @contextmanager
    def partition_down(self):
        """Its jobs wait."""
        self.run("scontrol", "update", "partition=main", "state=down")
        try:
            yield
        finally:
            self.run("scontrol", "update", "partition=main", "state=up")

    def jobs(self, study, rule, fields="%T"):
        """Of each job that the study has submitted for that rule, oldest first."""
        listed = self.run("squeue", "-h", "--states=all", "-S", "i", "-o", f"%Z|%k|{fields}")
        start = f"{study.folder}|rule_{rule}|"
        return [line.removeprefix(start) for line in listed.splitlines() if line.startswith(start)]


@dataclass
class ClusterStudy(Study):
    cluster: Cluster
    run_script: Path | str = ROOT / "run"
    options: tuple[str, ...] = ("--profile=profiles/slurm", "--seconds-between-status-checks=2")

    def command(self, *arguments):
        snakemake = [self.run_script, "snakemake", *arguments, *self.options]
        return [*self.cluster.on_login_node(self.folder), *snakemake, "--configfile=study.yaml"]

    def start(self, *arguments):
        self.screen = self.folder / f"screen-{time.monotonic_ns()}"
        with self.screen.open("w") as screen:
            self.process = subprocess.Popen(
                self.command(*arguments), stdout=screen, stderr=screen, preexec_fn=heed_ctrl_c
            )

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.process.poll() is None, self.screen.read_text()
            assert time.monotonic() < deadline, self.screen.read_text()
            time.sleep(0.5)

    def wait_for(self, words):
        self.wait_until(lambda: words in self.screen.read_text())

    def finish(self, status=0, patience=PATIENCE):
        assert self.process.wait(patience) == status, self.screen.read_text()
        return self.screen.read_text()

    def kill_workflow(self, by=signal.SIGKILL):
        (snakemake,) = psutil.Process(self.process.pid).children()
        snakemake.send_signal(by)
        self.process.wait(PATIENCE)

    def slurm_logs(self, rule):
        logs = self.results.glob(f"logs/slurm/rule_{rule}/*.log")
        return [log.read_text() for log in sorted(logs, key=lambda log: int(log.stem))]


@pytest.fixture(scope="module")
def cluster(need):
    for program, package in (
        ("slurmctld",) * 2,
        ("slurmd",) * 2,
        ("slurmdbd",) * 2,
        ("mariadbd", "mariadb-server-core"),
        ("munged", "munge"),
        ("ip", "iproute2"),
    ):
        need(program, package)
    if os.geteuid():
        pytest.skip("SLURM's daemons need root")
    # The cluster has no network, so all is fetched before.
    for image in ("data", "cpu"):
        subprocess.run([ROOT / "run", "python", "-m", "surefoot.images", image], check=True)
    Environment("workflow").install()
    command = [Path(__file__).with_name("with_cluster.sh"), "sh", "-c", "echo up; read never"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemons:
        assert daemons.stdout.readline() == b"up\n"
        (login,) = psutil.Process(daemons.pid).children()
        yield Cluster(login.pid)


@pytest.fixture
def study(cluster, tmp_path):
    return ClusterStudy(tmp_path / "Jo's study", cluster)
