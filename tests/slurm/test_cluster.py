"""The workflow on a real SLURM cluster, in its images, with no network."""

import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from harness import TINY_MOTION, TINY_XLNET, Study, surefoot
from surefoot import ROOT
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged
from surefoot.images.environments import cache
from surefoot.store.store import Store

MODEL, CORPUS = "results/xlnet/model/manifest.json", ("tokenizer", "--until", "corpus")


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
    site = {"qos": "limited"}
    screen = study.configure(xlnet=TINY_XLNET, motion=TINY_MOTION, resources=ranks, site=site).run()
    assert study.read("xlnet/metrics.json")["world_size"] == 2
    assert "stage3" in study.read("motion/metrics.json")["rows"]
    for rule, folder in (("pretrain", "xlnet/model"), ("stage3", "motion/model")):
        assert cluster.jobs(study, rule, "%T %q %l") == ["COMPLETED limited 5:00"]
        assert study.read(f"{folder}/manifest.json")["image"].startswith("cpu-")
    assert cluster.jobs(study, "pretrain", "%C cores, %m") == ["2 cores, 5000M"]
    assert cluster.jobs(study, "write_report") == []
    assert "stage3 will take about" in screen
    # Only the checkpoint from before the decay stays, from which the model can train on.
    assert [path.parent.name[:15] for path in study.checkpoints()] == ["pretrain-stable"]
    assert "Nothing to be done" in study.run()
    # What rests on a result that comes out identical never enters the queue.
    assert "stage3: still holds" in study.run("--forcerun", "latents")
    assert cluster.jobs(study, "latents").count("COMPLETED") == 2
    assert cluster.jobs(study, "stage3") == ["COMPLETED"]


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
    assert "paused after training step 2 of 3" in study.slurm_logs("pretrain")[1]
    metrics = Artifact.open(study.folder / MODEL).facts["metrics"]
    alone = text_branch.pretrain(tmp_path / "alone", **train, warmup_steps=0).facts["metrics"]
    assert (metrics["steps"], metrics["world_size"]) == (3, 2)
    for loss in ("train_loss", "val_loss", "unigram_entropy"):
        assert metrics[loss] == pytest.approx(alone[loss], rel=1e-5)


def test_a_users_defaults_for_sbatch_hold_for_limits_and_for_following(study, cluster, large_text):
    defaults = {"PARTITION": "brief", "CLUSTERS": "test", "WAIT": "1", "ERROR": "/dev/null"}
    screen = study.run(*CORPUS, **{f"SBATCH_{name}": value for name, value in defaults.items()})
    assert cluster.jobs(study, "corpus", "%P %l, %C cores") == ["brief 9:00, 2 cores"], screen
    program = "from surefoot.slurm.commands import ask; print(ask('squeue', '--noheader'))"
    elsewhere = ["env", "SBATCH_CLUSTERS=other", sys.executable, "-c", program]
    done = subprocess.run([*cluster.on_login_node(), *elsewhere], capture_output=True, text=True)
    assert "squeue failed" in done.stderr
    assert "other" in done.stderr.splitlines()[-1]


def test_a_preempted_trainer_is_resubmitted_and_a_cancelled_one_is_not(
    study, cluster, from_records
):
    hardware = {"threads": 1, "save_minutes": 0.01}
    study.configure(
        xlnet=from_records(steps=10**6, save_steps=10**6), resources={"xlnet": hardware}
    )
    study.start(MODEL)
    study.wait_until(study.checkpoints)
    cluster.run("srun", "--partition=urgent", "--nodes=2", "--exclusive", "true")
    study.wait_until(
        lambda: "resuming after training step" in "".join(study.slurm_logs("pretrain"))
    )
    cluster.run("scancel", cluster.jobs(study, "pretrain", "%i")[-1])
    assert "was cancelled. It is not submitted again" in study.finish(status=1)
    assert cluster.jobs(study, "pretrain") == ["PREEMPTED", "CANCELLED"]
    assert "as it was asked to end" in study.slurm_logs("pretrain")[0]


def test_a_run_in_an_allocation_of_its_own_stops_before_the_limit(study, cluster, from_records):
    hardware = {"threads": 1, "stop_early_seconds": 3600}
    study.configure(xlnet=from_records(), resources={"xlnet": hardware})
    allocation = ["srun", "--time=30", "--mem=4000", "--cpus-per-task=2", f"--chdir={study.folder}"]
    under = [*cluster.on_login_node(), *allocation]
    status, screen = Study(study.folder).attempt(MODEL, under=under)
    assert (status, "the job's time limit is near" in screen) == (1, True), screen


def test_a_job_that_is_killed_for_memory_gets_more(study, cluster, large_text):
    # SLURM looks at a job's memory once a second, so the job must last for several.
    large_text.write_bytes(large_text.read_bytes() * 30)
    screen = study.run(*CORPUS, "--set-resources", "corpus:mem_mb=25")
    asked = cluster.jobs(study, "corpus", "%m")
    assert asked[:2] == ["25M", "50M"]
    assert screen.count("ran out of memory. Submitting it again") == len(asked) - 1


def test_a_real_error_is_shown_and_not_retried(study, cluster, large_text):
    large_text.write_bytes(large_text.read_bytes() + "Größe\n".encode("latin-1"))
    status, screen = study.attempt(*CORPUS)
    assert status == 1
    assert cluster.jobs(study, "corpus") == ["FAILED"]
    assert "is not utf-8 text" in "\n".join(screen.splitlines()[-6:])
    assert "is not utf-8 text" in study.status()["steps"][0]["message"]


def test_a_killed_workflow_goes_on_with_its_job_unless_the_settings_changed(
    study, cluster, large_text
):
    def configure(seed):
        study.configure(xlnet={"corpus": {"files": "large.txt", "seed": seed}})

    with cluster.partition_down():
        for seed, states in ((1, ["PENDING"]), (2, ["CANCELLED", "PENDING"])):
            configure(seed)
            study.start(*CORPUS)
            study.wait_until(lambda states=states: cluster.jobs(study, "corpus") == states)
            study.kill_workflow()
        study.start(*CORPUS)
        study.wait_for("goes on in SLURM job")
        configure(3)  # too late for a job that is in the queue
    study.finish()
    assert cluster.jobs(study, "corpus") == ["CANCELLED", "COMPLETED"]
    (corpus,) = Store(study.results).artifacts("corpus")
    assert corpus.manifest.settings["corpus"]["seed"] == 2


def test_ctrl_c_cancels_the_jobs(study, cluster, large_text):
    with cluster.partition_down():
        study.start(*CORPUS)
        study.wait_for("corpus waits in the queue: PartitionDown")
        assert study.status()["steps"][0]["status"] == "queued"
        study.kill_workflow(by=signal.SIGINT)
        assert cluster.jobs(study, "corpus") == ["CANCELLED"]


@pytest.mark.parametrize(
    ("site", "jobs"),
    [
        ({"account": "capped"}, ["CANCELLED 20:00", "COMPLETED 7:00"]),
        ({"qos": "limited"}, ["CANCELLED 20:00", "COMPLETED 5:00"]),
        ({"qos": "strict"}, ["COMPLETED 5:00"]),
    ],
)
def test_a_job_above_a_maxwall_runs_with_the_most_that_is_allowed(
    study, cluster, large_text, site, jobs
):
    study.configure(xlnet={"corpus": {"files": "large.txt"}}, site=site)
    study.run(*CORPUS, "--set-resources", "corpus:runtime=20")
    assert cluster.jobs(study, "corpus", "%T %l") == jobs


def test_a_full_queue_and_a_restart_of_the_controller_cost_only_time(study, cluster, large_text):
    site = {"qos": "limited", "max_minutes": 5, "constraint": "fast", "request_memory": False}
    study.configure(xlnet={"corpus": {"files": "large.txt"}}, site=site)
    other = ["sbatch", "--parsable", "--hold", "--qos=limited", "--wrap=true"]
    others = [cluster.run(*other) for _ in range(2)]
    study.start(*CORPUS)
    study.wait_for("takes no more of your jobs")
    with cluster.controller_stopped():
        study.wait_for("Unable to contact slurm controller")
    cluster.run("scancel", *others)
    assert study.finish().count("takes no more of your jobs") == 1
    assert cluster.jobs(study, "corpus", "%T %f %m") == ["COMPLETED fast 0"]


def test_a_studys_copy_runs_as_a_module_beside_rules_of_the_users_own(study, cluster, large_text):
    surefoot("init", study.folder)
    manual = (ROOT / "docs/running.md").read_text()
    module = re.search(r"```python\n(module .*?)\nrule mine", manual, re.S)[1]
    (study.folder / "Snakefile").write_text(
        f"""{module}
rule mine:
    input: "results/xlnet/tokenizer/spiece.model"
    output: "{{word}}.txt"
    resources: runtime=3, slurm_account="capped", gpu=1, slurm_extra="--nodelist=node2"
    shell: "[ {{wildcards.word}} = good ] && echo $SLURMD_NODENAME > {{output}}"
"""
    )
    tokenizer = {"vocab_size": 120, "sample_mb": 0.1}
    study.configure(surefoot={"xlnet": {"corpus": {"files": "large.txt"}, "tokenizer": tokenizer}})
    study.run_script = "./run"
    status, screen = study.attempt("good.txt", "bad.txt", "--snakefile=Snakefile")
    assert (status, (study.folder / "good.txt").read_text()) == (1, "node2\n"), screen
    assert sorted(cluster.jobs(study, "mine", "%T %a %l %b")) == [
        "COMPLETED capped 3:00 gres:gpu:1",
        "FAILED capped 3:00 gres:gpu:1",
    ]
    assert cluster.jobs(study, "surefoot_corpus") == ["COMPLETED"]


def test_a_wrong_partition_in_the_site_file_is_named(study, large_text, tmp_path):
    (site := tmp_path / "site.yaml").write_text("partition: long\n")
    status, screen = study.attempt(*CORPUS, SUREFOOT_SITE=str(site))
    assert status == 1
    assert "no partition 'long'. Name one of main, brief, urgent" in "\n".join(
        screen.splitlines()[-5:]
    )


@pytest.mark.parametrize(
    ("config", "status", "line"),
    [
        ({}, 0, r"note +xlnet +trains on 1 x 1 CPU process.*For GPUs, set gpu_partition"),
        (
            {"site": {"gpu_type": "fake-80gb"}},
            0,
            r"ok +xlnet +trains on 1 x 1 GPU\(s\) in main, for up to 120 min",
        ),
        ({"site": {"gpu_type": "a100"}}, 1, r"problem xlnet +Partition main has 0 a100.*gpu_type"),
        ({"site": {"gpu_qos": "strict"}}, 0, r"ok +xlnet +trains on 1 x 1 GPU.* up to 5 min"),
        ({"site": {"gpu_account": "other"}}, 1, r"problem xlnet .*Invalid account"),
        ({"site": {"constraint": "slow"}}, 1, r"problem xlnet .*Invalid feature"),
        ({"site": {"partition": "long"}}, 1, r"problem SLURM +.*Name one of main, brief, urgent"),
        (
            {"resources": {"xlnet": {"nodes": 3}}},
            1,
            r"problem xlnet .*2 node.*Lower resources.xlnet.nodes",
        ),
    ],
)
def test_the_doctor_holds_a_study_against_the_partitions(study, cluster, config, status, line):
    study.configure(xlnet=TINY_XLNET, containers=False, **config)
    # The doctor also wants room for CUDA, which this machine's disk may lack. An empty tmpfs has
    # any size that it is given, and takes no memory.
    (disk := study.folder / "disk").mkdir()
    script = 'mount -t tmpfs -o size=100g none "$TMPDIR" && ln -s "$0" "$TMPDIR/envs" && exec "$@"'
    doctor = ["env", f"SUREFOOT_CACHE={disk}", f"TMPDIR={disk}"]
    doctor += ["unshare", "--mount", "sh", "-c", script, cache() / "envs"]
    doctor += [ROOT / "run", "surefoot", "doctor", "--configfile=study.yaml"]
    done = subprocess.run(
        [*cluster.on_login_node(study.folder), *doctor], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert re.search(r"^ok +Cache .* has 107", done.stdout, re.MULTILINE)
    assert re.search(line, done.stdout)
    assert (
        "main (default): 120 min; 2 node(s) of up to 2 cores, 8 GB, 2 GPUs (fake-80gb)"
        in done.stdout
    )


def test_the_doctor_tries_the_images_on_a_node_and_offers_a_selftest_there(study, cluster):
    study.configure(xlnet=TINY_XLNET, site={"account": "lab", "constraint": "fast|fast"})
    doctor = [ROOT / "run", "surefoot", "doctor", "--configfile=study.yaml", "--node"]
    report = subprocess.check_output([*cluster.on_login_node(study.folder), *doctor], text=True)
    assert re.search(r"^0: ok +Image +cpu-\w+ runs, and matches the locks", report, re.MULTILINE)
    offered = shlex.split(re.search(r"^ +(srun .*)", report, re.MULTILINE)[1])
    assert offered[-5:] == [str(ROOT / "run"), "surefoot", "selftest", "--configfile", "study.yaml"]
    assert cluster.run(*offered[:-5], "printenv", "SLURM_JOB_ACCOUNT") == "lab"


@pytest.mark.slow
def test_a_limit_of_a_third_of_the_training_changes_no_byte(study, cluster, from_records):
    config = {
        "xlnet": from_records(steps=14_000, save_steps=5000, dropout=0.1),
        "resources": {"xlnet": {"threads": 1}},
    }

    def digest_with_limit(minutes):
        shutil.rmtree(study.results, ignore_errors=True)
        study.configure(**config, site={"max_minutes": minutes}).run(MODEL)
        return Artifact.open(study.folder / MODEL).digest

    uninterrupted = digest_with_limit(60)
    (took,) = cluster.jobs(study, "pretrain", "%M")
    assert digest_with_limit(max(1, round(int(took.partition(":")[0]) / 3))) == uninterrupted
    print(cluster.jobs(study, "pretrain", "%T after %M of %l"))
    assert len(cluster.jobs(study, "pretrain")) > 3
