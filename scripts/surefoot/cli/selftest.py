"""`surefoot selftest`."""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot import USUAL_CONFIG
from surefoot.errors import UserError

if TYPE_CHECKING:
    from surefoot.config.sections.study import Hardware

MOST_GPUS = 2
MOST_THREADS = 4  # A job on a cluster has as many for each device.
NEEDED_MODULES = (
    "google_crc32c lightning_fabric psutil pycocoevalcap pydantic safetensors scipy sentencepiece "
    "tokenizers yaml"
).split()


def has_pytorch() -> bool:
    return find_spec("torch") is not None


def _check_packages() -> None:
    if missing := [name for name in NEEDED_MODULES if not find_spec(name)]:
        raise UserError(
            f"{sys.executable} lacks {', '.join(missing)}. `./run wheels FOLDER` gathers all but "
            "Lightning, on a machine with a network. Or test surefoot's own image, with "
            "`./run surefoot selftest`."
        )


def _check_replaceable(path: Path) -> None:
    if path.is_dir() or (path.exists() and b'"checks"' not in path.read_bytes()):
        raise UserError(f"{path} is no self-test's result, and would be lost. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"{path.parent} cannot be written. Name a file in another folder.")


def _python_of(
    branch: str, hardware: "Hardware", *, containers: bool, gpu: bool, folders: list[Path]
) -> list[str | Path]:
    """Returns the Python that the branch's trainers run in, and installs it if it is missing."""
    from surefoot.cli.locked import in_image
    from surefoot.images.apptainer import Image
    from surefoot.images.environments import Environment
    from surefoot.images.own import IMAGES_PYTHON, check_own
    from surefoot.workflow.runtime import step_variables

    environment = Environment("cuda" if gpu else "cpu")
    if hardware.image or hardware.python:
        os.environ["SUREFOOT_IMAGE"] = check_own(branch, hardware, step_variables())
    else:
        provide = [sys.executable, "-m", "surefoot.images", environment.name]
        provide += [] if containers else ["--unboxed"]
        if status := subprocess.run(provide, check=False).returncode:
            sys.exit(status)
    if hardware.python or not (containers or hardware.image):
        return [Path(hardware.python or environment.python).absolute()]
    image = Path(hardware.image).absolute() if hardware.image else Image(environment).path
    return [*in_image(image, folders, [], gpu=gpu), IMAGES_PYTHON]


def selftest(*, json: Path | None = None, configfile: Path | None = None, only: str = "") -> int:
    """Prove that the device which a study would get trains correctly, repeatably and fast.

    It takes under five minutes, on data that it makes itself, and exits with 1 if a check fails.

    Example: `surefoot selftest --json selftest.json`

    Parameters
    ----------
    json
        A file for the verdicts, the figures, and the versions that a bug report needs.
    configfile
        The study whose `resources` choose the device and the software. By default the one that
        `./run snakemake` takes.
    only
        Run only the checks that have this text in their names.
    """
    if has_pytorch():
        _check_packages()
    from surefoot.config.loading import load_study, read_config
    from surefoot.hardware import visible_gpus
    from surefoot.images.apptainer import ROOTLESS
    from surefoot.workflow.code import revision
    from surefoot.workflow.placement import uses_gpu
    from surefoot.workflow.runtime import scratch, step_variables

    if json:
        _check_replaceable(json)
    configfile = configfile or USUAL_CONFIG
    study = load_study(read_config(configfile), [configfile])
    branches = {name: each for name, each in study.resources if getattr(study, name)}
    on_gpus = [name for name, each in branches.items() if uses_gpu(study, each, slurm=False)]
    branch = (on_gpus or list(branches))[0]
    variables = step_variables() | ROOTLESS | {"SUREFOOT_REVISION": revision()}
    scratch().mkdir(parents=True, exist_ok=True)
    if has_pytorch():  # This Python is the one to test, with the packages that it has.
        python: list[str | Path] = [sys.executable]
        del variables["PYTHONNOUSERSITE"]
        paths = variables["PYTHONPATH"], os.environ.get("PYTHONPATH")
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    else:
        folders = [Path(tempfile.gettempdir()), *([json.parent] if json else [])]
        hardware, boxed = branches[branch], study.containers
        python = _python_of(branch, hardware, containers=boxed, gpu=bool(on_gpus), folders=folders)
    variables["OMP_NUM_THREADS"] = str(min(MOST_THREADS, len(os.sched_getaffinity(0))))
    variables["OMP_WAIT_POLICY"] = "PASSIVE"  # On shared cores, spinning takes three times as long.
    options = {
        "gpus": max(1, min(MOST_GPUS, len(visible_gpus()))) if on_gpus else 0,
        "gpu-locks": scratch() / "gpus",
        "compile": bool(study.resources.xlnet.compile),
        "only": only or None,
        "json": json,
    }
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    command = [*python, "-m", "surefoot.selftest", *given]
    return subprocess.run(command, env=os.environ | variables, check=False).returncode
