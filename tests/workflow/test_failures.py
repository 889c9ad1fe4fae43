"""What the user sees, and what is left behind, when a run goes wrong."""

import signal
from pathlib import Path

import pytest

from harness import TINY_XLNET, Study, jobs_in
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged
from surefoot.errors import UserError
from surefoot.workflow.binds import folders_to_bind
from surefoot.workflow.disk_space import bytes_needed
from surefoot.workflow.plan import Plan


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study")


def assert_no_traceback(study, screen):
    logs = [*study.results.glob("logs/jobs/*.log"), *study.folder.glob(".snakemake/log/*")]
    for text in (screen, *(log.read_text() for log in logs)):
        assert "Traceback" not in text, text


def test_a_dry_run_lists_every_mistake_and_writes_nothing(study):
    study.configure(xlnet={"preset": "demo", "train": {"stepz": 5}, "records": {"num_predict": 85}})
    status, screen = study.attempt("--dry-run")
    assert status == 1
    assert "xlnet.train.stepz: 5" in screen
    assert "xlnet.records.num_predict: 85" in screen
    assert_no_traceback(study, screen)
    assert not study.results.exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"xlnet:\n\tpreset: demo\n", "line 2"),
        (b"# gr\xf6\xdfe\n", "is not UTF-8"),
        (b"", "has no settings"),
        (None, "does not exist"),
    ],
)
def test_an_unreadable_config_is_named(study, content, words):
    study.folder.mkdir()
    if content is not None:
        (study.folder / "study.yaml").write_bytes(content)
    status, screen = study.attempt("--dry-run")
    assert (status, "study.yaml" in screen, words in screen) == (1, True, True), screen
    assert_no_traceback(study, screen)


def test_a_target_of_a_missing_branch_is_explained(study):
    status, screen = study.configure(xlnet={"preset": "demo"}).attempt("motion", "--dry-run")
    assert (status, "needs the section `motion`" in screen) == (1, True), screen


def test_an_unreadable_file_is_the_last_thing_on_the_screen_and_leaves_no_output(study):
    study.configure(xlnet={"corpus": {"files": ["old.txt"]}})
    (study.folder / "old.txt").write_bytes("fine\nGröße\n".encode("latin-1"))
    status, screen = study.attempt("tokenizer")
    assert status == 1
    assert "old.txt, line 2, is not utf-8 text" in "\n".join(screen.splitlines()[-6:]), screen
    assert_no_traceback(study, screen)
    assert not list(study.results.rglob("manifest.json"))


def test_where_apptainer_cannot_run_the_key_is_named_and_then_works(study, need):
    need("unshare", "util-linux")
    # The limit is that of a namespace made for this test, and ends with it.
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    without_namespaces = ["unshare", "--map-root-user", "sh", "-c", forbid, "sh"]
    status, screen = study.configure(xlnet=TINY_XLNET).attempt(
        "tokenizer", under=without_namespaces
    )
    assert status == 1
    assert "user namespaces" in screen
    assert "containers: false" in "\n".join(screen.splitlines()[-6:])
    assert_no_traceback(study, screen)
    status, screen = study.configure(xlnet=TINY_XLNET, containers=False).attempt(
        "tokenizer", under=without_namespaces
    )
    assert status == 0, screen
    assert study.read("xlnet/tokenizer/manifest.json")["image"] is None


def test_containers_are_never_dropped_silently(study):
    status, screen = study.configure(xlnet=TINY_XLNET).attempt(
        "--dry-run", "--workflow-profile=none"
    )
    assert (status, "Add --workflow-profile" in screen) == (1, True)


def test_a_gpu_that_is_asked_for_selects_the_cuda_image(study):
    study.configure(xlnet=TINY_XLNET, resources={"xlnet": {"accelerator": "gpu"}})
    assert "--machine.gpus=1" in study.run("--dry-run", "--printshellcmds")
    config = {"xlnet": TINY_XLNET, "resources": {"xlnet": {"accelerator": "gpu"}}}
    assert Path(Plan(config).runtime("xlnet").container()).name.startswith("cuda-")


@pytest.mark.parametrize("full", ["results", "."])
def test_a_full_disk_is_one_line_that_names_the_folder_and_leaves_no_output(study, need, full):
    need("unshare", "util-linux")
    need("mount", "mount")
    study.configure(xlnet=TINY_XLNET).results.mkdir()
    script = (
        f'config=$(cat study.yaml) && mount -t tmpfs -o size=256k none {full} && cd "$PWD" && '
        'echo "$config" > study.yaml && "$@"; find results -name "*.partial"'
    )
    _, screen = study.attempt(
        "tokenizer", under=["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    )
    assert screen.count("No space left on device") == 1, screen
    assert f"is full in {study.results}" in screen.splitlines()[-1]
    assert "Traceback" not in screen, screen


def test_ctrl_c_and_a_kill_lose_nothing_and_a_second_run_is_refused_meanwhile(
    study, text_branch, tmp_path
):
    train = {"steps": 400, "save_steps": 20, "dropout": 0.1, "warmup_steps": 32}
    brought = {
        "records": {"path": str(text_branch.records)},
        "tokenizer": {"path": str(text_branch.tokenizer)},
    }
    study.configure(
        xlnet=merged(TINY_XLNET, brought | {"train": train}), resources={"xlnet": {"threads": 1}}
    )
    for ending in (signal.SIGKILL, signal.SIGINT):
        before = study.checkpoints()
        with study.stopped(ending, lambda before=before: study.checkpoints() - before, "xlnet"):
            status, refusal = study.attempt("xlnet")
            assert (status, "Another run is still using results" in refusal) == (1, True), refusal
        assert not (study.results / "xlnet/model/model.safetensors").exists()
        assert_no_traceback(study, study.screen)
    assert study.screen.splitlines()[-1].startswith("Interrupted after")
    assert "killed" not in study.screen

    assert "resuming after training step" in study.run("xlnet")
    straight = text_branch.pretrain(tmp_path / "straight", **train)
    resumed = Artifact.open(study.results / "xlnet/model")
    assert resumed.manifest.checksums == straight.manifest.checksums


def test_the_disk_check_adds_up_the_jobs_of_all_runs(study, text_branch, need):
    need("unshare", "util-linux")
    need("mount", "mount")
    brought = {name: {"path": str(getattr(text_branch, name))} for name in ("records", "tokenizer")}
    (study.configure().folder / "table.tsv").write_text(
        "text\tlabel\n" + "".join(f"text {n}\t{n % 2}\n" for n in range(20))
    )
    finetune = {"table": "table.tsv", "steps": 2, "repeats": 100}
    study.configure(xlnet=merged(TINY_XLNET, brought | {"finetune": finetune})).results.mkdir()
    # Any one of these jobs needs about half a megabyte, and leaves a tenth of that.
    script = 'mount -t tmpfs -o size=6m none results && exec "$@"'
    status, screen = study.attempt(
        "xlnet", under=["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    )
    assert (status, "The jobs still to run need" in screen.splitlines()[-1]) == (1, True), screen
    assert "pretrain" not in jobs_in(screen)
    assert_no_traceback(study, screen)


@pytest.mark.parametrize(("on_a_cluster", "at_once"), [(False, 2), (True, 10)])
def test_checkpoints_count_for_the_jobs_that_can_run_at_once(tmp_path, on_a_cluster, at_once):
    (table := tmp_path / "table.tsv").write_text(
        "text\tlabel\n" + "".join(f"text {n}\t{n % 2}\n" for n in range(20))
    )
    xlnet = merged(TINY_XLNET, {"finetune": {"table": str(table), "repeats": 5}})
    plan = Plan({"results": str(tmp_path / "results"), "xlnet": xlnet}, [], 2, lambda: on_a_cluster)
    jobs = [job for job in plan.jobs.values() if job.node.name.startswith("finetune_")]
    forecasts = {job: {"artifact_bytes": 1, "resume_bytes": 100} for job in jobs}
    assert bytes_needed(plan, forecasts) == 10 + 100 * at_once


def test_every_link_on_the_way_to_a_file_is_bound(tmp_path, monkeypatch):
    for name in ("study", "links", "scratch/deep", "a,b"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "links/text").symlink_to("../scratch/deep")
    (tmp_path / "study/a.txt").symlink_to(tmp_path / "links/text/a.txt")
    monkeypatch.chdir(tmp_path / "study")
    assert folders_to_bind([Path("results")], [Path("a.txt")]) == [
        tmp_path / "links/text",
        tmp_path / "scratch/deep",
    ]
    with pytest.raises(UserError, match=r"cannot bind .*a,b"):
        folders_to_bind([tmp_path / "a,b"], [])
