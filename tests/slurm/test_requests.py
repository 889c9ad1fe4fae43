"""What is asked of SLURM, and what is asked next when a job ends early."""

import math
import subprocess

import pytest

from harness import TINY_XLNET
from surefoot.errors import UserError
from surefoot.slurm.commands import ask
from surefoot.slurm.endings import Ending, Request, ending_of, next_request
from surefoot.slurm.limits import seconds_in
from surefoot.workflow.plan import Plan

MOST = Request(60, 8000)
REQUEUED = "CANCELLED AT 2025-06-01T10:00:00 DUE TO JOB REQUEUE"
SIGNALLED = "*** JOB 7 ON a CANCELLED AT 2026-01-01T10:00:00 DUE to SIGNAL Terminated ***"


def pretraining(xlnet=TINY_XLNET, takes="all", **config):
    devices = Plan({"xlnet": xlnet, **config}, [], 64, lambda: True).devices("xlnet", takes)
    asked = devices.resources(minutes=1, gb=1)
    for name in ("runtime", "max_minutes", "results"):
        del asked[name]
    return {name: value for name, value in asked.items() if value is not None} | {
        "threads": devices.threads()
    }


@pytest.mark.parametrize("branch", ["xlnet", "motion"])
def test_a_trainer_of_the_demo_leaves_the_other_cores_to_other_jobs(branch):
    plan = Plan({branch: {"preset": "demo"}}, [], 64, lambda: False)
    assert plan.devices(branch, "all").threads() == 1


def test_the_site_file_places_gpu_jobs_and_a_study_overrules_it(tmp_path, monkeypatch):
    (site := tmp_path / "site.yaml").write_text(
        "gpu_partition: gpu\ngpu_type: a100\naccount: 1234\n"
    )
    monkeypatch.setenv("SUREFOOT_SITE", str(site))
    config = {"resources": {"xlnet": {"devices": 2, "nodes": 2}}, "site": {"gpu_type": "h100"}}
    assert pretraining(**config) == {
        "slurm_partition": "gpu", "slurm_account": "1234", "gres": "gpu:h100:2", "mem_mb": 15000,
        "nodes": 2, "threads": 8,
    }  # fmt: skip
    rehearsal = pretraining(takes="rehearsal", **config)
    assert (rehearsal["gres"], rehearsal["nodes"], rehearsal["threads"]) == ("gpu:h100:1", 1, 4)
    site.write_text("partiton: cpu\n")
    with pytest.raises(UserError, match=r"(?s)Did you mean site.partition.*site.yaml"):
        pretraining()


def test_gpu_jobs_have_their_own_account_and_qos_and_memory_may_go_unasked():
    site = {"account": "lab", "qos": "short", "gpu_account": "lab-gpu", "gpu_qos": "long"}
    site |= {"gpu_type": "a100-80gb", "constraint": "ib&[rack1|rack2]", "request_memory": False}
    assert pretraining(site=site) == {
        "slurm_account": "lab-gpu", "qos": "long", "constraint": "ib&[rack1|rack2]",
        "gres": "gpu:a100-80gb:1", "mem_mb": 0, "nodes": 1, "threads": 4,
    }  # fmt: skip
    on_cpus = pretraining(site=site, resources={"xlnet": {"accelerator": "cpu"}})
    assert (on_cpus["slurm_account"], on_cpus["qos"]) == ("lab", "short")


def test_a_feature_that_picks_the_gpu_holds_for_gpu_jobs_alone():
    config = {"xlnet": TINY_XLNET, "site": {"gpu_constraint": "a100"}}
    asked = pretraining(**config)
    assert (asked["constraint"], asked["gres"]) == ("a100", "gpu:1")
    assert Plan(config, [], 1, lambda: True).runtime("data").place()["constraint"] is None


@pytest.mark.parametrize(("cores", "first"), [("3", "--cpus-per-task=3"), ("", "--nodes=2")])
def test_srun_is_told_the_cores_that_the_job_really_got(cores, first, tmp_path):
    (tmp_path / "srun").symlink_to("/bin/echo")
    config = {"xlnet": TINY_XLNET, "resources": {"xlnet": {"nodes": 2}}}
    command = Plan(config, [], 1, lambda: True).devices("xlnet", "all").start_of_command()
    variables = {"PATH": f"{tmp_path}:/bin", "SLURM_CPUS_PER_TASK": cores}
    assert subprocess.check_output(command, env=variables, text=True).split()[0] == first


def test_a_list_of_clusters_is_refused(monkeypatch):
    monkeypatch.setenv("SBATCH_CLUSTERS", "north,south")
    with pytest.raises(UserError, match="one cluster only"):
        ask("squeue")


def test_a_larger_model_asks_for_more_memory():
    asked = [
        pretraining({"preset": preset, "corpus": {"files": __file__}})["mem_mb"]
        for preset in ("demo", "small", "base", "large")
    ]
    assert asked == sorted(set(asked))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0:59", 59), ("2:00:00", 7200), ("3-01:00:01", 262801), ("UNLIMITED", math.inf)],
)
def test_slurms_durations_are_read(text, seconds):
    assert seconds_in(text) == seconds


@pytest.mark.parametrize(
    ("state", "outcome", "log", "ending"),
    [
        ("FAILED", "failed", "slurmstepd: error: Detected 1 oom_kill event in", Ending.MEMORY),
        ("FAILED", None, "[2025-06-01T10:00:00.123] error: Detected 1 oom_kill", Ending.MEMORY),
        ("FAILED", "failed", "srun: error: node1: task 0: Out Of Memory", Ending.MEMORY),
        ("FAILED", "failed", "error: 'Out Of Memory' DUE TO TIME LIMIT.txt", Ending.ERROR),
        ("FAILED", "killed", "", Ending.KILLED),
        ("COMPLETED", "paused", "", Ending.PAUSED),
        ("CANCELLED", "paused", "", Ending.CANCELLED),
        (None, "paused", "slurmstepd: error: *** JOB 7 ON a CANCELLED AT 1 ***", Ending.CANCELLED),
        (None, "paused", f"slurmstepd: error: *** JOB 7 ON a {REQUEUED} ***", Ending.PAUSED),
        (None, "paused", f"[2026-01-01T10:00:00.123] error: {SIGNALLED}", Ending.CANCELLED),
        ("TIMEOUT", None, "", Ending.TIMEOUT),
        ("TIMEOUT", "done", "", Ending.DONE),
        ("NODE_FAIL", None, "", Ending.LOST),
        ("COMPLETED", None, "", None),
    ],
)
def test_a_jobs_end_is_told_from_what_slurm_and_the_job_have_left(state, outcome, log, ending):
    assert ending_of(state, outcome, log) is ending


def test_jobs_go_on_while_there_is_progress_or_more_to_ask_for():
    assert next_request(Ending.PAUSED, MOST, MOST, progress=True) == MOST
    assert next_request(Ending.TIMEOUT, Request(40, 100), MOST, progress=False) == Request(60, 100)
    assert next_request(Ending.KILLED, Request(40, 100), MOST, progress=False) == Request(40, 200)
    for ending, way_out in ((Ending.TIMEOUT, "max_minutes"), (Ending.MEMORY, "memory_gb")):
        with pytest.raises(UserError, match=way_out):
            next_request(ending, MOST, MOST, progress=False)
    request = MOST
    for _ in range(3):
        request = next_request(Ending.LOST, request, MOST, progress=False)
    assert next_request(Ending.LOST, request, MOST, progress=True) == MOST
    with pytest.raises(UserError, match="save_minutes"):
        next_request(Ending.LOST, request, MOST, progress=False)
