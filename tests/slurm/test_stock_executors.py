"""Snakemake from PyPI runs a study on SLURM, through its own executor plugins."""

import time
from dataclasses import dataclass

import pytest

from harness import PATIENCE, TINY_XLNET, Study, jobs_in
from surefoot.config.dotted import merged

MODEL = "results/xlnet/model/manifest.json"
SLURM = (
    "--executor=slurm", "--slurm-init-seconds-before-status-checks=2",
    "--seconds-between-status-checks=2",
)  # fmt: skip
# With no variables handed on, as other schedulers have it.
SUBMIT = "sbatch --export=NONE --time={resources.runtime} --mem={resources.mem_mb} -c{threads}"
GENERIC = "--executor=cluster-generic", f"--cluster-generic-submit-cmd={SUBMIT}"


@dataclass
class StockStudy(Study):
    start_of_command: list

    def command(self, *arguments):
        return [*self.start_of_command, "snakemake", *arguments, "-j4", "--configfile=study.yaml"]


@pytest.fixture
def study(cluster, stock, tmp_path):
    stock.run("surefoot", "init", folder := tmp_path / "study", cwd=tmp_path)
    return StockStudy(folder, [*cluster.on_login_node(folder), *stock.shell()])


@pytest.mark.parametrize("executor", [SLURM, GENERIC], ids=["slurm", "cluster-generic"])
def test_a_stock_executor_trains_with_the_forecasts_time_and_memory(study, cluster, executor):
    study.configure(xlnet=TINY_XLNET, resources={"xlnet": {"threads": 1}})
    with cluster.partition_down():
        run = study.start(MODEL, *executor)
        while run.poll() is None and not cluster.run("squeue", "--noheader"):
            time.sleep(0.5)
        # A job that waits in the queue keeps the settings that its run began with.
        study.configure(xlnet=merged(TINY_XLNET, {"train": {"steps": 7}}))
    status, screen = run.wait(PATIENCE), (study.folder / "screen.txt").read_text()
    assert status == 0, screen
    assert {"rehearse_xlnet", "pretrain"} < jobs_in(screen)
    made = study.read("xlnet/model/manifest.json")
    assert (made["image"][:4], made["settings"]["train"]["steps"]) == ("cpu-", 6)

    listed = cluster.run("squeue", "-h", "--states=all", "-S", "i", "-o", "%Z|%T %l %m")
    jobs = [row.partition("|")[2] for row in listed.splitlines() if str(study.folder) in row]
    assert jobs == ["COMPLETED 30:00 3000M", "COMPLETED 11:00 3000M"]


def test_several_nodes_are_refused_with_the_executor_that_can_start_them(study):
    study.configure(xlnet=TINY_XLNET, resources={"xlnet": {"nodes": 2}})
    status, screen = study.attempt(*SLURM)
    assert (status, "Use --profile profiles/slurm" in screen) == (1, True), screen
