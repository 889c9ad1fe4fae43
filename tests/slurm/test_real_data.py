"""Both branches on real data, through all that a site's limits and an outage can do to them.

`./run test --slow -n0 -s tests/slurm/test_real_data.py` takes about half an hour on 2 cores.
"""

import time
from dataclasses import replace

import pytest

from harness import PATIENCE
from surefoot.disk import checksum

OUTAGE_SECONDS = 600
STAGES = ("stage1", "stage2_align", "stage2_instruct", "stage3")


def config_of(data):
    mocap = (data / "mocap" / name for name in ("accad", "hdm05"))
    sources = [{"path": str(each), "captions": str(each / "captions.tsv")} for each in mocap]
    return {
        "xlnet": {"corpus": {"files": str(data / "text/novels")}, "train": {"steps": 250}},
        "motion": {
            "preset": "small",
            "dataset": {"sources": sources},
            "evaluator": {"movement": {"steps": 50}, "matching": {"steps": 50}},
            "vae": {"steps": 100},
            "text_model": {"steps": 30},
            "stages": {name: {"steps": 40, "guidance": 2} for name in STAGES},
            "scoring": {"replications": 2, "multimodality": "none"},
        },
    }


def weights_of(study):
    files = [*study.results.glob("[xm]*/*/*.safetensors"), *study.results.glob("motion/*/*.tar")]
    return {str(file.relative_to(study.results)): checksum(file) for file in sorted(files)}


@pytest.mark.slow
def test_limits_and_ten_minutes_without_a_controller_change_no_weight(study, cluster, shared):
    # On one node of 2 cores, each trainer makes the other branch's job wait.
    cluster.run("scontrol", "update", "node=node2", "state=drain", "reason=test")
    config, hardware = config_of(shared / "data"), {"threads": 2}
    options = ("--profile=profiles/slurm",)  # It polls as seldom as users' runs do.
    calm = replace(study, folder=study.folder.with_name("calm"), options=options)
    calm.configure(**config, resources={"xlnet": hardware, "motion": hardware}).run()

    # Of the 5 minutes that this QOS allows a job, XLNet then trains for little more than one.
    resources = {"xlnet": hardware | {"stop_early_seconds": 220}, "motion": hardware}
    study = replace(study, options=options)
    study.configure(**config, resources=resources, site={"account": "lab", "qos": "limited"})
    study.start()

    def one_trains_and_one_waits():
        listed = cluster.run("squeue", "--noheader", "--format=%T %k")
        return "RUNNING rule_pretrain" in listed and "PENDING" in listed

    study.wait_until(one_trains_and_one_waits)
    print("When the controller stopped:", cluster.run("squeue", "--format=%i %T %r %k"), sep="\n")
    running = cluster.run("squeue", "--noheader", "--states=running", "--format=%i").split()
    with cluster.controller_stopped():
        time.sleep(OUTAGE_SECONDS)
    screen = study.finish(patience=6 * PATIENCE)

    fields = "--format=JobID,Account,QOS,Timelimit,Start,Elapsed,State"
    accounts = cluster.run("sacct", "--allocations", "--parsable2", "--qos=limited", fields)
    print(*(line for line in screen.splitlines() if "SLURM" in line or "waits" in line), sep="\n")
    print(accounts, *(f"{digest} {name}" for name, digest in weights_of(study).items()), sep="\n")
    assert {"xlnet/model/model.safetensors", "motion/model/model.safetensors"} < {*weights_of(calm)}
    assert weights_of(study) == weights_of(calm)
    assert (screen.count("Asking again every 30 s"), screen.count("SLURM answers again")) == (1, 1)
    # A restarted controller calls a job TIMEOUT if its limit has passed, however the job ended.
    rows = [row.split("|") for row in accounts.splitlines()[1:]]
    ran = {
        state for job, *_, elapsed, state in rows if elapsed != "00:00:00" and job not in running
    }
    assert ran == {"COMPLETED"}
