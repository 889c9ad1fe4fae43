"""The workflow on a real SLURM cluster, in its images, with no network."""

import re
import subprocess

import pytest

from harness import PATIENCE, TINY_MOTION, TINY_XLNET
from surefoot import ROOT
from surefoot.artifacts.manifest import Artifact
from surefoot.config.keys import merged

MODEL, CORPUS = "results/xlnet/model/manifest.json", "results/work/corpus/manifest.json"


@pytest.fixture
def from_records(text_branch):
    def config(**train):
        brought = {
            name: {"path": str(getattr(text_branch, name))} for name in ("records", "tokenizer")
        }
        return merged(TINY_XLNET, brought | {"train": train})

    return config


@pytest.fixture
def large_text(study, stories):
    """Too much for the login node, so that its reading is a quick job for the cluster."""
    study.configure(xlnet={"corpus": {"files": "large.txt"}})
    text = stories.read_bytes()
    (study.folder / "large.txt").write_bytes(text * (1 + 5_000_000 // len(text)))
    return study.folder / "large.txt"


def test_both_branches_run_through_the_profile_with_two_ranks(study, cluster):
    ranks = {"xlnet": {"devices": 2}, "motion": {"threads": 1}}
    screen = study.configure(xlnet=TINY_XLNET, motion=TINY_MOTION, resources=ranks).run()
    assert study.read("xlnet/metrics.json")["world_size"] == 2
    assert "stage3" in study.read("motion/metrics.json")["rows"]
    for rule, folder in (("pretrain", "xlnet/model"), ("stage3", "motion/model")):
        assert cluster.jobs(study, rule) == ["COMPLETED"]
        assert study.read(f"{folder}/manifest.json")["image"].startswith("cpu-")
    assert cluster.jobs(study, "pretrain", "%C cores, %m") == ["2 cores, 5000M"]
    assert cluster.jobs(study, "write_report") == []
    assert "stage3 will take about" in screen
    assert not list(study.results.glob("*/.*.resume"))
    assert "Nothing to be done" in study.run()


def test_two_nodes_stop_before_each_time_limit_and_end_with_one_devices_loss(
    study, cluster, from_records, text_branch, tmp_path
):
    train = {"steps": 3, "learning_rate": 0.02}
    # With a margin beyond the limit, each job takes one step, on a machine of any speed.
    hardware = {"nodes": 2, "threads": 1, "stop_early_seconds": 3600}
    study.configure(
        xlnet=from_records(**train), resources={"xlnet": hardware}, site={"max_minutes": 5}
    )
    screen = study.run(MODEL)
    assert cluster.jobs(study, "pretrain", "%T %N %l") == ["COMPLETED node[1-2] 5:00"] * 3
    assert "Error in rule" not in screen
    assert "paused after step 2 of 3" in study.slurm_logs("pretrain")[1]
    metrics = Artifact.open(study.folder / MODEL).facts["metrics"]
    alone = text_branch.pretrain(tmp_path / "alone", **train, warmup_steps=0).facts["metrics"]
    assert (metrics["steps"], metrics["world_size"]) == (3, 2)
    for loss in ("train_loss", "val_loss", "unigram_entropy"):
        assert metrics[loss] == pytest.approx(alone[loss], rel=1e-5)


def test_a_preempted_trainer_is_resubmitted_and_a_cancelled_one_is_not(
    study, cluster, from_records
):
    hardware = {"threads": 1, "save_minutes": 0.01}
    study.configure(
        xlnet=from_records(steps=10**6, save_steps=10**6), resources={"xlnet": hardware}
    )
    study.start(MODEL)
    study.wait_until(lambda: any(study.results.glob("xlnet/.model.resume/*/step-*")))
    cluster.run("srun", "--partition=urgent", "--nodes=2", "--exclusive", "true")
    study.wait_until(lambda: "resuming after step" in "".join(study.slurm_logs("pretrain")))
    cluster.run("scancel", cluster.jobs(study, "pretrain", "%i")[-1])
    assert study.process.wait(PATIENCE) == 1
    assert cluster.jobs(study, "pretrain") == ["PREEMPTED", "CANCELLED"]
    assert "was cancelled. It is not submitted again" in study.screen.read_text()


def test_a_job_that_is_killed_for_memory_gets_more(study, cluster, large_text):
    screen = study.run(CORPUS, "--set-resources", "corpus:mem_mb=25")
    asked = cluster.jobs(study, "corpus", "%m")
    assert asked[:2] == ["25M", "50M"]
    assert screen.count("ran out of memory. Submitting it again") == len(asked) - 1


def test_a_real_error_is_shown_and_not_retried(study, cluster, large_text):
    large_text.write_bytes(large_text.read_bytes() + "Größe\n".encode("latin-1"))
    status, screen = study.attempt(CORPUS)
    assert status == 1
    assert cluster.jobs(study, "corpus") == ["FAILED"]
    assert "is not utf-8 text" in "\n".join(screen.splitlines()[-6:])


def test_a_killed_workflow_goes_on_with_its_job_unless_the_settings_changed(
    study, cluster, large_text
):
    def configure(seed):
        study.configure(xlnet={"corpus": {"files": "large.txt", "seed": seed}})

    cluster.run("scontrol", "update", "partition=main", "state=down")  # Its jobs wait.
    try:
        for seed, states in ((1, ["PENDING"]), (2, ["CANCELLED", "PENDING"])):
            configure(seed)
            study.start(CORPUS)
            study.wait_until(lambda states=states: cluster.jobs(study, "corpus") == states)
            study.kill_workflow()
        study.start(CORPUS)
        study.wait_until(lambda: "goes on in SLURM job" in study.screen.read_text())
        configure(3)  # too late for a job that is in the queue
    finally:
        cluster.run("scontrol", "update", "partition=main", "state=up")
    assert study.process.wait(PATIENCE) == 0, study.screen.read_text()
    assert cluster.jobs(study, "corpus") == ["CANCELLED", "COMPLETED"]
    assert Artifact.open(study.folder / CORPUS).manifest.settings["corpus"]["seed"] == 2


def test_a_wrong_partition_in_the_site_file_is_named(study, large_text, tmp_path):
    (site := tmp_path / "site.yaml").write_text("partition: long\n")
    status, screen = study.attempt(CORPUS, SUREFOOT_SITE=str(site))
    assert status == 1
    assert "no partition 'long'. Name one of main, urgent" in "\n".join(screen.splitlines()[-5:])


@pytest.mark.parametrize(
    ("config", "status", "line"),
    [
        ({}, 0, r"note +xlnet +trains on 1 x 1 CPU process.*For GPUs, set gpu_partition"),
        (
            {"site": {"gpu_type": "fake-80gb"}},
            0,
            r"ok +xlnet +trains on 1 x 1 GPU\(s\) in main, 120 min",
        ),
        ({"site": {"gpu_type": "a100"}}, 1, r"problem xlnet +Partition main has 0 a100.*gpu_type"),
        ({"site": {"partition": "long"}}, 1, r"problem SLURM +.*Name one of main, urgent"),
        (
            {"resources": {"xlnet": {"nodes": 3}}},
            1,
            r"problem xlnet .*2 node.*Lower resources.xlnet.nodes",
        ),
    ],
)
def test_the_doctor_holds_a_study_against_the_partitions(study, cluster, config, status, line):
    study.configure(xlnet=TINY_XLNET, containers=False, **config)
    doctor = [ROOT / "run", "surefoot", "doctor", "--configfile=study.yaml"]
    done = subprocess.run(
        [*cluster.on_login_node(study.folder), *doctor], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert re.search(line, done.stdout)
    assert (
        "main (default): 120 min; 2 node(s) of up to 2 cores, 8 GB, 2 GPUs (fake-80gb)"
        in done.stdout
    )


def test_the_doctor_tries_the_images_on_a_node(study, cluster):
    study.configure(xlnet=TINY_XLNET)
    doctor = [ROOT / "run", "surefoot", "doctor", "--configfile=study.yaml", "--node"]
    report = subprocess.check_output([*cluster.on_login_node(study.folder), *doctor], text=True)
    assert re.search(r"^0: ok +Image +cpu-\w+ runs, and matches the locks", report, re.MULTILINE)


@pytest.mark.slow
def test_a_limit_of_a_third_of_the_training_changes_no_byte(study, cluster, from_records):
    config = {
        "xlnet": from_records(steps=14_000, save_steps=5000, dropout=0.1),
        "resources": {"xlnet": {"threads": 1}},
    }

    def digest_with_limit(minutes):
        study.configure(**config, site={"max_minutes": minutes})
        study.run(MODEL, "--forcerun", "pretrain")
        return Artifact.open(study.folder / MODEL).digest

    uninterrupted = digest_with_limit(60)
    (took,) = cluster.jobs(study, "pretrain", "%M")
    assert digest_with_limit(max(1, round(int(took.partition(":")[0]) / 3))) == uninterrupted
    print(cluster.jobs(study, "pretrain", "%T after %M of %l"))
    assert len(cluster.jobs(study, "pretrain")) > 3
