"""Runs a module of ours in a locked environment, for commands that need PyTorch or TensorFlow."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from surefoot.errors import UserError
from surefoot.images.apptainer import ROOTLESS, Image
from surefoot.images.environments import Environment
from surefoot.workflow.binds import UnbindableError, folders_to_bind
from surefoot.workflow.code import CODE
from surefoot.workflow.placement import has_gpu
from surefoot.workflow.runtime import scratch, step_variables


def in_image(
    image: Path, folders: Sequence[Path], files: Sequence[Path], *, gpu: bool = False
) -> list[str | Path]:
    """Returns the start of a command that runs in the image, and sees our code and these paths."""
    binds = [f"--bind={f}" for f in folders_to_bind([CODE, scratch(), *folders], [*files])]
    options = [*binds, "--nv"] if gpu else binds
    return ["apptainer", "--quiet", "exec", "--home", Path.cwd(), *options, image]


def _python(
    names: Sequence[str], folders: Sequence[Path], files: Sequence[Path], gpu: bool
) -> list[str | Path]:
    """Returns the command that starts Python.

    It uses an image only if the workflow has built one, as an environment installs faster.
    """
    environments = list(map(Environment, names))
    for environment in environments:
        if (image := Image(environment).path).exists() and shutil.which("apptainer"):
            try:
                entry = in_image(image, folders, files, gpu=gpu and environment.name == "cuda")
            except UnbindableError as error:
                print(f"notice: {error.cause} It runs without Apptainer.", file=sys.stderr)
                break
            return [*entry, "python"]
    chosen = next((each for each in environments if each.python.exists()), environments[0])
    chosen.install()
    return [chosen.python]


def run_locked(
    environments: Sequence[str],
    arguments: Sequence[str],
    folders: Sequence[Path],
    files: Sequence[Path],
    *,
    gpu: bool = False,
    is_quiet: bool = False,
) -> int:
    """Runs a module in the first of `environments` that is installed. It sees only these paths."""
    scratch().mkdir(parents=True, exist_ok=True)
    command = [*_python(environments, folders, files, gpu), "-m", *arguments]
    variables, output = step_variables() | ROOTLESS, subprocess.DEVNULL if is_quiet else None
    return subprocess.run(
        command, env=os.environ | variables, stdout=output, check=False
    ).returncode


def environments_for(device: str) -> tuple[list[str], bool]:
    """Returns the environments that serve `--device`, the best first, and whether it is a GPU."""
    gpu = device != "cpu" and has_gpu()
    if device == "cuda" and not gpu:
        raise UserError("--device is cuda, and this machine has no NVIDIA GPU. Leave it out.")
    return {"cuda": ["cuda"]}.get(device, ["cuda", "cpu"] if gpu else ["cpu", "cuda"]), gpu
