"""`surefoot selftest` passes on a sound device, fails on a faulty one, and needs few packages."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from harness import surefoot
from surefoot import ROOT
from surefoot.artifacts import Machine
from surefoot.config.resolve import resolve
from surefoot.images.apptainer import ROOTLESS, Image
from surefoot.images.environments import Environment, installer_variables
from surefoot.selftest import repeating
from surefoot.selftest.speed import timed_xlnet
from surefoot.selftest.study import TinyStudy

DEPEND_ON_THE_CLOCK = "tokens a second", "share of the matrix rate"
NOT_ON_A_BARE_MACHINE = (
    "snakemake numba sentencex openpyxl tensorboard matplotlib PIL bert_score".split()
)
WAY_IN = "-m", "surefoot.cli", "selftest"


def test_a_cpu_passes_every_check_in_the_studys_image(tmp_path):
    done = surefoot("selftest", "--json", "new/result.json", cwd=tmp_path)
    result = json.loads((tmp_path / "new/result.json").read_text())
    verdicts = {check["name"]: check["ok"] for check in result["checks"]}
    failed = [name for name, ok in verdicts.items() if not ok]
    assert [name for name in failed if not name.endswith(DEPEND_ON_THE_CLOCK)] == [], done.stdout
    assert (result["ok"], done.returncode) == (not failed, int(bool(failed)))
    assert all(f"{name}: " in done.stdout for name in verdicts)
    for kind in (
        "(bf16, compiled, micro-batches)", "scoring agrees", "host synchronisations",
        "same bytes twice", "after SIGTERM", "two ranks", "peak memory", *DEPEND_ON_THE_CLOCK,
    ):  # fmt: skip
        assert any(kind in name for name in verdicts), kind
    assert result["device"].startswith("cpu")
    assert result["versions"]["image"] == Image(Environment("cpu")).name


@pytest.fixture
def checkout(tmp_path):
    for folder in ("scripts", "config", "envs", "benchmarks"):
        shutil.copytree(ROOT / folder, tmp_path / "checkout" / folder)
    return tmp_path / "checkout"


@pytest.mark.parametrize(
    ("sound", "faulty"),
    [
        ("given.segment_scores, part.other_segment[:, None]", "given.segment_scores, bias * 0"),
        ("spread.masked_fill(place != nearest, 0)", "spread"),
    ],
    ids=["forward", "backward"],
)
def test_a_fault_in_the_gpus_attention_fails_it_with_only_the_packages_of_a_bare_machine(
    sound, faulty, checkout
):
    kernels = checkout / "scripts/surefoot/xlnet/kernels.py"
    assert sound in kernels.read_text()
    kernels.write_text(kernels.read_text().replace(sound, faulty))
    (checkout / "scripts/sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({NOT_ON_A_BARE_MACHINE}))"
    )
    options = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": "scripts"}, "text": True}
    command = [sys.executable, *WAY_IN, "--only=fp32, pretend GPU", "--json=result.json"]
    done = subprocess.run(command, capture_output=True, check=False, **options)
    result = json.loads((checkout / "result.json").read_text())
    assert (done.returncode, result["ok"]) == (1, False)
    failed = [check for check in result["checks"] if not check["ok"]]
    assert [check["name"].partition(" agrees")[0] for check in failed] == [
        "XLNet", "XLNet without memory", "fine-tuning",
    ], done.stdout  # fmt: skip
    assert all("are allowed" in check["detail"] for check in failed)
    imports = (
        "import benchmarks.__main__, benchmarks.trainers, benchmarks.xlnet_step, "
        "benchmarks.reading, surefoot.motion_lm.scoring.evaluation"
    )
    subprocess.run([sys.executable, "-c", imports], check=True, **options)


def test_a_study_that_wants_a_gpu_where_there_is_none_fails_at_once(tmp_path):
    (tmp_path / "my.yaml").write_text(
        "xlnet: {preset: demo}\nresources: {xlnet: {accelerator: gpu}}"
    )
    command = [sys.executable, *WAY_IN, "--configfile=my.yaml", "--json=result.json"]
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "0"}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    (check,) = json.loads((tmp_path / "result.json").read_text())["checks"]
    assert (done.returncode, check["ok"]) == (1, False)
    assert "cannot compute on this GPU" in check["detail"]
    assert "Traceback" not in done.stdout + done.stderr


def test_the_result_replaces_no_file_of_the_users(tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    for name in ("notes.json", "."):
        done = surefoot("selftest", "--json", name, cwd=tmp_path)
        assert done.returncode == 1
        assert "would be lost" in done.stderr
    assert (tmp_path / "notes.json").read_text() == "{}"


@pytest.mark.slow
def test_it_passes_with_pytorch_2_11_and_the_wheels_alone_and_no_network(checkout, tmp_path):
    python = tmp_path / "bare/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "bare"], check=True)
    install = ["uv", "pip", "install", "--python", python, "torch==2.11.*", "pytorch-lightning"]
    subprocess.run(install, env=installer_variables(), check=True)
    subprocess.run([ROOT / "run", "wheels", checkout / "wheels"], check=True)
    files = (path for path in checkout.rglob("*.*") if "__pycache__" not in path.parts)
    assert sum(path.stat().st_size for path in files) < 62e6
    script = f"""
        ip link set lo up
        python -m pip install --no-index --no-deps wheels/*.whl
        PYTHONPATH=scripts python {" ".join(WAY_IN)}
        PYTHONPATH=scripts python -m benchmarks xlnet --steps 1
    """
    variables = {"PATH": f"{python.parent}:/usr/bin:/usr/sbin", "HOME": str(tmp_path)}
    offline = ["unshare", "--map-root-user", "--net", "bash", "-ec", script]
    subprocess.run(offline, cwd=checkout, env=variables, check=True)


@pytest.mark.slow
def test_the_cuda_image_builds_tritons_driver_and_has_infiniband(tmp_path):
    subprocess.run([ROOT / "run", "python", "-m", "surefoot.images", "cuda"], check=True)
    (tmp_path / "program.py").write_text("""
import ctypes, pathlib
from triton.backends.nvidia import driver
from triton.runtime.build import _build

ctypes.CDLL("libibverbs.so.1")
source = str(pathlib.Path(driver.__file__).with_name("driver.c"))
_build("cuda_utils", source, ".", driver.library_dirs(), driver.include_dirs, driver.libraries, [])
""")

    def in_image(*command, **variables):
        enter = ["apptainer", "exec", "--home", tmp_path, Image(Environment("cuda")).path]
        variables |= ROOTLESS | {"CC": "/the/hosts/compiler"}
        subprocess.run([*enter, *command], cwd=tmp_path, env=os.environ | variables, check=True)

    # Triton only links against the driver. The stub enters the image as `--nv` has the real one do.
    in_image("gcc", "-shared", "-xc", "/dev/null", "-o", stub := tmp_path / "libcuda.so.1")
    in_image("python", "program.py", APPTAINER_CONTAINLIBS=str(stub))
    assert list(tmp_path.glob("cuda_utils*.so"))


def test_two_ranks_are_compiled_where_a_study_would_compile_them(tmp_path, monkeypatch):
    machines, start = [], repeating._in_new_process
    monkeypatch.setattr(repeating, "_in_new_process", lambda *a: machines.append(a[2]) or start(*a))
    verdict = repeating.Repeating(TinyStudy(tmp_path), Machine(compile=True), 2).two_ranks("XLNet")
    assert (verdict.ok, machines) == (True, [Machine(devices=2, compile=True)]), verdict.detail


@pytest.mark.parametrize(("gpu", "preset"), [(True, "base"), (False, "small")])
def test_what_is_timed_is_what_a_study_of_that_preset_trains(gpu, preset, stories):
    usual = resolve({"xlnet": {"preset": preset, "corpus": {"files": str(stories)}}}).xlnet
    timed = timed_xlnet(gpu=gpu)
    assert (timed.train, timed.model, timed.records) == (usual.train, usual.model, usual.records)
