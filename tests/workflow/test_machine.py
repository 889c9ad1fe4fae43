"""GPUs that jobs share, images that are copied in, and the doctor."""

import os
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import PATIENCE, TINY_XLNET, Study
from surefoot import ROOT
from surefoot.doctor.machine import gpus
from surefoot.errors import UserError
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment, cache
from surefoot.steps.device_assignment import own_compiler_caches, own_gpus
from surefoot.workflow.runtime import step_variables


def test_two_jobs_never_hold_the_same_gpu(tmp_path, monkeypatch):
    def take(count, stack):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,GPU-8f6a")
        stack.enter_context(own_gpus(count, tmp_path))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with ExitStack() as first, ExitStack() as second, ExitStack() as third:
        assert [take(2, first), take(1, second)] == ["4,5", "GPU-8f6a"]
        with pytest.raises(UserError, match=r"4 GPU.* sees 3"):
            take(4, third)
        waiting = threading.Thread(target=take, args=(1, third))
        waiting.start()
        waiting.join(0.3)
        assert waiting.is_alive()
        second.close()
        waiting.join(PATIENCE)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-8f6a"


@pytest.mark.parametrize(
    ("reported", "level", "words"),
    [
        ("NVIDIA H100, 580.65.06, 9.0, 81559 MiB", "ok", "H100"),
        ("NVIDIA A100, 535.104.05, 8.0, 40960 MiB", "problem", "CUDA 13 needs 580. Ask for"),
        ("Tesla V100, 580.65.06, 7.0, 16384 MiB", "problem", "needs 7.5. Use a newer"),
    ],
)
def test_the_doctor_holds_a_gpu_against_the_locked_cuda(
    tmp_path, monkeypatch, reported, level, words
):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{reported}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (finding,) = gpus(wanted=True)
    assert (finding.level, words in finding.text) == (level, True)


def test_the_doctor_names_the_way_out_of_no_namespaces_and_a_full_disk(tmp_path, need):
    need("unshare", "util-linux")
    script = (
        "mkdir results && mount -t tmpfs -o size=1m none results && "
        'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    )
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    command = [*under, ROOT / "run", "surefoot", "doctor", "--local"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "Set `containers: false`" in done.stdout
    assert "results has 1 MB free" in done.stdout


def test_a_copied_image_runs_without_a_network_and_one_of_other_locks_is_refused(tmp_path, need):
    need("unshare", "util-linux")
    study = Study(tmp_path / "study").configure(xlnet=TINY_XLNET)
    study.run("prepare")
    (images := tmp_path / "cache/images").mkdir(parents=True)
    (tmp_path / "cache/envs").symlink_to(cache() / "envs")
    data, cpu = (Image(Environment(name)).path for name in ("data", "cpu"))

    def offline():
        under = ["unshare", "--map-root-user", "--net"]
        return study.attempt("tokenizer", under=under, SUREFOOT_CACHE=str(tmp_path / "cache"))

    (images / cpu.name).symlink_to(cpu)
    (images / data.name).symlink_to(cpu)
    status, screen = offline()
    assert (status, "was built from other locks" in screen) == (1, True), screen
    (images / data.name).unlink()
    (images / data.name).symlink_to(data)
    status, screen = offline()
    assert status == 0, screen


def test_several_nodes_without_slurm_are_refused(tmp_path):
    study = Study(tmp_path / "study").configure(xlnet=TINY_XLNET, resources={"xlnet": {"nodes": 2}})
    status, screen = study.attempt("xlnet")
    assert (status, "Use --profile profiles/slurm" in screen) == (1, True), screen


def test_each_rank_compiles_into_a_folder_of_its_own_unless_the_user_names_one(monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(Path.home()), "TRITON_CACHE_DIR": "/mine"})
    os.environ.update(step_variables())
    with own_compiler_caches():
        first = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
        with own_compiler_caches():  # Further ranks inherit the first one's variables.
            assert Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]) != first
        assert first.is_relative_to(tempfile.gettempdir())
    assert (os.environ["TRITON_CACHE_DIR"], first.parent.exists()) == ("/mine", False)


def test_gpus_are_found_where_the_driver_has_no_device_files(tmp_path):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine's driver has device files")
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A card (UUID: GPU-1)'\n")
    tool.chmod(0o755)
    study = Study(tmp_path / "study").configure(xlnet={"preset": "demo"})
    plan = study.run("--dry-run", "-p", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "--machine.gpus=1" in plan


def test_a_wrong_image_is_named_with_the_file_that_it_was_unpacked_from(tmp_path, monkeypatch):
    other, wanted = Image(Environment("data")), Image(Environment("cpu"))
    subprocess.run([ROOT / "run", "python", "-m", "surefoot.images", "data"], check=True)
    (folder := tmp_path / f"{wanted.name}.sandbox").symlink_to(other.path)
    (copied := folder.with_suffix(".sif")).touch()
    monkeypatch.setattr(Image, "path", folder)
    with pytest.raises(UserError, match=f"other locks.*delete {folder} and {copied}"):
        wanted.check()
