"""What a real cluster does too seldom or too slowly, with scripts in place of SLURM's commands."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from surefoot.artifacts.state import State, read_state, write_state
from surefoot.slurm import commands, limits, supervisor
from surefoot.slurm.batch import Batch, Exit
from surefoot.slurm.deadline import deadline, export_deadline
from surefoot.slurm.endings import Request
from surefoot.slurm.leftovers import cancel_unwanted, logs_of, name_prefix
from surefoot.slurm.work import Place, Work

DOWN = "!Unable to contact slurm controller (connect failure)"
FAKE = """#!/bin/sh
cd "$(dirname "$0")" && name=$(basename "$0")
echo "$name $* conf=$SLURM_CONF job=$SLURM_JOB_ID" >> calls
answer=$(head -n 1 $name.answers)
[ "$(wc -l < $name.answers)" = 1 ] || sed -i 1d $name.answers
case $answer in !*) echo "${answer#!}" >&2; exit 1;; *) printf '%b\\n' "$answer";; esac
"""


@dataclass
class Slurm:
    folder: Path
    now: float = 1000.0
    said: list[str] = field(default_factory=list)

    def __post_init__(self):
        self.supervisor = supervisor.Supervisor(30, self.said.append)

    def answers(self, command, *answers):
        """Each call gets the next answer, and the last one lasts. `!` starts an error."""
        (self.folder / command).write_text(FAKE)
        (self.folder / command).chmod(0o755)
        (self.folder / f"{command}.answers").write_text("".join(f"{a}\n" for a in answers))

    def calls(self, command):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(command)]

    def wait(self, seconds, *works):
        """Lets that time pass for the supervisor, and returns the work that has ended."""
        ended = {}
        for _ in range(seconds):
            ended |= self.supervisor.advance([work for work in works if work not in ended])
            self.now += 1
        return ended

    def times_said(self, words):
        return sum(words in line for line in self.said)

    def work(self, name="model"):
        out = self.folder / name
        return Work(
            title=name, rule=name, prefix=name_prefix(self.folder, out), fingerprint="new",
            command=["true"], logs=logs_of(self.folder), place=Place(), request=Request(100, 500),
            out=out, max_minutes=1440,
        )  # fmt: skip


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    fake = Slurm(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(supervisor, "monotonic", lambda: fake.now)
    monkeypatch.setattr(commands, "RETRY_SECONDS", 0)
    fake.answers("sinfo", "main|8|16000|(null)")
    fake.answers("scontrol", "PartitionName=main Default=YES State=UP MaxTime=1-00:00:00")
    fake.answers("sbatch", "7", "8", "9")
    fake.answers("sacct", "!Slurm accounting storage is disabled")
    for command in ("squeue", "scancel"):
        fake.answers(command, "")
    limits.partitions.cache_clear()
    yield fake
    limits.partitions.cache_clear()


def exits(work, job, outcome, *, is_shown=True):
    if outcome == "done" and is_shown:
        work.out.mkdir(exist_ok=True)
        (work.out / "manifest.json").touch()
    work.exit_file.write_text(Exit(slurm_job=job, outcome=outcome).model_dump_json())


def test_many_jobs_cost_one_query_every_30_seconds_and_each_says_once_why_it_waits(slurm):
    works = [slurm.work(name) for name in "abc"]
    slurm.answers("squeue", "", r"7|PENDING|Priority|a\n8|PENDING|Resources|b\n9|RUNNING|None|c")
    assert not slurm.wait(300, *works)
    asked = [len(slurm.calls(name)) for name in ("squeue", "sinfo", "scontrol", "sacct", "sbatch")]
    assert asked == [10, 1, 2, 0, 3]  # scontrol gives the partitions and the config, once each.
    assert (slurm.times_said("a waits in the queue: Priority"), slurm.times_said("waits")) == (1, 2)
    assert "Resources" in read_state(works[1].out).message


def test_ten_minutes_of_failed_polls_lose_no_job_and_hide_no_success(slurm):
    early, late = slurm.work("early"), slurm.work("late")
    slurm.answers("squeue", "", *[DOWN] * 20, "8|COMPLETED|None|late")
    slurm.wait(60, early, late)
    exits(early, "7", "done")
    exits(late, "8", "paused")
    assert slurm.wait(570, early, late) == {early: None}
    assert len(slurm.calls("sbatch")) == 2
    assert not slurm.wait(1, late)
    assert "--time=200" in slurm.calls("sbatch")[2]
    assert (slurm.times_said("Unable to contact"), slurm.times_said("answers again")) == (1, 1)


def test_a_success_counts_only_once_the_file_server_shows_its_artifact(slurm):
    slurm.answers("squeue", "", "7|COMPLETED|None|model")
    slurm.wait(1, work := slurm.work())
    exits(work, "7", "done", is_shown=False)
    assert not slurm.wait(45, work)
    exits(work, "7", "done")
    assert (slurm.wait(1, work), len(slurm.calls("sbatch"))) == ({work: None}, 1)


def test_a_run_waits_for_a_controller_but_not_for_a_slurm_that_never_worked(slurm):
    slurm.answers("squeue", DOWN, "!fatal: Could not establish a configuration source")
    assert not slurm.wait(30, work := slurm.work())
    assert "configuration source" in slurm.wait(1, work)[work]


def test_a_limit_on_submitted_jobs_is_tried_once_a_poll_for_all_that_wait(slurm):
    refusal = "!sbatch: error: AssocMaxSubmitJobLimit"
    slurm.answers("sbatch", refusal, refusal, "7", "8")
    works = slurm.work("a"), slurm.work("b")
    assert not slurm.wait(60, *works)
    assert (len(slurm.calls("sbatch")), slurm.times_said("takes no more of your jobs")) == (2, 2)
    slurm.wait(1, *works)
    assert slurm.times_said("is SLURM job") == 2


@pytest.mark.parametrize("fate", ["queued", "forgotten", "lost"])
def test_after_a_time_out_a_job_is_submitted_again_only_if_it_never_arrived(slurm, fate):
    work = slurm.work()
    slurm.answers("sbatch", "!Socket timed out on send/recv operation", "8")
    earlier = f"3|FAILED|None|{work.name}"
    slurm.answers(
        "squeue", earlier, earlier + (rf"\n7|RUNNING|None|{work.name}" if fate == "queued" else "")
    )
    slurm.wait(1, work)
    if fate == "forgotten":
        exits(work, "7", "done")
    assert slurm.wait(45, work) == ({work: None} if fate == "forgotten" else {})
    assert len(slurm.calls("sbatch")) == (2 if fate == "lost" else 1)


def test_a_refusal_that_waiting_cannot_cure_is_final(slurm):
    slurm.answers("sbatch", "!Invalid account or account/partition combination specified")
    assert "Invalid account" in slurm.wait(1, work := slurm.work())[work]


def test_a_hidden_maxwall_is_found_by_halving_and_holds_for_later_jobs(slurm):
    too_long = "!sbatch: error: QOSMaxWallDurationPerJobLimit"
    slurm.answers("sbatch", too_long, too_long, "7", "8")
    slurm.wait(1, slurm.work("a"), slurm.work("b"))
    asked = [call.partition("--time=")[2].split()[0] for call in slurm.calls("sbatch")]
    assert asked == ["100", "50", "25", "25"]


@pytest.mark.parametrize(
    ("accounted", "published", "then"),
    [
        (None, True, "done"),
        ("OUT_OF_MEMORY", False, "--time=100 --mem=1000"),
        ("TIMEOUT", False, "--time=200 --mem=500"),
        ("CANCELLED by 1000", False, "was cancelled"),
        (None, False, "--time=100 --mem=500"),
    ],
)
def test_a_forgotten_job_is_judged_by_its_output_and_the_accounting(
    slurm, accounted, published, then
):
    slurm.wait(1, work := slurm.work())
    if accounted:
        slurm.answers("sacct", accounted)
    if published:
        work.out.mkdir()
        (work.out / "manifest.json").touch()
        write_state(work.out, State(name="model", status="done", slurm_job="7"))
    ended = slurm.wait(35 if accounted or published else 95, work)
    assert then in (ended[work] or "done" if ended else slurm.calls("sbatch")[1])


def test_a_pause_that_a_file_server_shows_late_is_not_taken_for_a_success(slurm):
    slurm.answers("squeue", "", "7|COMPLETED|None|model")
    work = slurm.work()
    assert not slurm.wait(45, work)
    exits(work, "7", "paused")
    assert not slurm.wait(16, work)
    assert slurm.times_said("saved and stopped. Submitting it again") == 1


def test_a_workflow_in_an_allocation_passes_on_the_cluster_and_not_the_job(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "5")
    monkeypatch.setenv("SLURM_CONF", "/site/slurm.conf")
    slurm.wait(1, slurm.work())
    assert {call.partition(" conf=")[2] for call in slurm.calls("s")} == {"/site/slurm.conf job="}


def test_only_this_studys_jobs_for_unwanted_artifacts_are_cancelled(slurm):
    kept, old = slurm.work("kept"), slurm.work("old")
    kept.logs.mkdir(parents=True)
    others = name_prefix(slurm.folder / "other", old.out)
    names = enumerate([kept.name, old.name, others, "bash"])
    slurm.answers("squeue", r"\n".join(f"{job}|PENDING|None|{name}" for job, name in names))
    cancel_unwanted(slurm.folder, [kept.out])
    assert [call.split()[1] for call in slurm.calls("scancel")] == ["1"]


def test_a_run_in_its_own_allocation_waits_to_learn_its_deadline(slurm, monkeypatch):
    slurm.answers("squeue", DOWN, DOWN, "5 10:00")
    monkeypatch.setattr(os, "environ", os.environ | {"SLURM_JOB_ID": "5"})
    monkeypatch.setattr("surefoot.slurm.deadline.time", lambda: 1000)
    export_deadline()
    assert deadline() == 1600


def test_a_job_ends_with_its_killed_command_though_another_rank_lives_on(tmp_path):
    command = ["sh", "-c", f"sleep 3600 & echo $! > {tmp_path}/rank; echo last words; kill -9 $$"]
    batch = Batch(command=command, exit_file=tmp_path / "exit.json", log=tmp_path / "log")
    variables = os.environ | {"SLURM_JOB_ID": "7"}
    job = subprocess.run(["sh"], input=batch.script(), text=True, env=variables, check=False)
    os.kill(int((tmp_path / "rank").read_text()), signal.SIGKILL)
    assert (job.returncode, Exit.find(batch.exit_file).outcome) == (137, "killed")
    assert batch.log.read_text() == "last words\n"


def test_a_job_that_starts_in_an_outage_counts_on_the_time_that_it_asked_for(slurm):
    slurm.answers("squeue", DOWN)
    left = (
        "import os, time; exit(round((int(os.environ['SLURM_JOB_END_TIME']) - time.time()) / 3600))"
    )
    exit_file, out = slurm.folder / "exit.json", slurm.folder / "model"
    batch = Batch(command=[sys.executable, "-c", left], exit_file=exit_file, out=out, minutes=180)
    variables = os.environ | {"SLURM_JOB_ID": "7"}
    job = subprocess.run(["sh"], input=batch.script(), text=True, env=variables, check=False)
    assert (job.returncode, json.loads(exit_file.read_text())["outcome"]) == (3, "failed")
