"""Installs locked environments into the per-user cache.

`run` imports this before anything is installed, so it needs only Python 3.11's standard library.
"""

import fcntl
import hashlib
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from surefoot import ROOT
from surefoot.errors import UserError

LOCKS = ROOT / "envs" / "locks"
CONDA_FORGE_ONLY = ("--override-channels", "--channel", "conda-forge")
FETCH_MICROMAMBA = """
import asyncio, os, sys, rattler
async def fetch(prefix, cache):
    gateway = rattler.Gateway(cache_dir=cache)
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(
        ["conda-forge"], ["micromamba=2"], gateway=gateway, virtual_packages=system
    )
    await rattler.install(packages, prefix, cache_dir=cache, show_progress=False)
asyncio.run(fetch(*sys.argv[1:]))
os._exit(0)  # rattler's threads sometimes crash an orderly exit, after the work is done.
"""


def cache() -> Path:
    """Returns the folder that all of a user's studies share."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "surefoot"
    return Path(os.environ.get("SUREFOOT_CACHE") or default).expanduser().resolve()


def installer_variables() -> dict[str, str]:
    """Returns the variables for micromamba and uv.

    Downloads stay beside the environments, so that they are linked instead of copied.
    """
    return os.environ | {
        "MAMBA_ROOT_PREFIX": str(conda_downloads()),
        "CONDA_PKGS_DIRS": str(conda_downloads() / "pkgs"),
        "UV_CACHE_DIR": str(cache() / "downloads" / "pypi"),
    }


def conda_downloads() -> Path:
    """Yields the folder of conda's downloads, under a lock.

    Two micromambas would unpack over each other here, despite their own locks. So take turns.
    """
    return cache() / "downloads" / "conda"


def lock_of(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f"{target.name}.lock")


@contextmanager
def only_builder_of(target: Path) -> Iterator[None]:
    """Makes a second study wait while the first builds the same thing."""
    with lock_of(target).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install_command(*command: str | Path) -> None:
    status = subprocess.run(
        command, env=installer_variables(), stdout=subprocess.DEVNULL, check=False
    )
    if status.returncode:
        raise UserError(
            f"{Path(command[0]).name} failed with status {status.returncode} while installing into "
            f"{cache()}; its message is above. Installing needs PyPI and conda-forge (or mirrors), "
            "and several GB of disk: SUREFOOT_CACHE names another folder. The same command goes "
            "on from here."
        )


def micromamba() -> Path:
    """Returns the user's micromamba, which knows the site's mirrors, or fetches conda-forge's."""
    if found := shutil.which("micromamba"):
        return Path(found)
    prefix = cache() / "micromamba"
    with only_builder_of(prefix):
        if not (prefix / "complete").exists():
            _fetch_micromamba(prefix)
            (prefix / "complete").touch()
    return prefix / "bin" / "micromamba"


def _fetch_micromamba(prefix: Path) -> None:
    with tempfile.TemporaryDirectory(dir=cache()) as scratch:
        python: str | Path = sys.executable
        if importlib.util.find_spec("pip") is None:
            if importlib.util.find_spec("ensurepip") is None:
                raise UserError(
                    f"{sys.executable} has neither pip nor venv, so it cannot fetch micromamba. "
                    "Use a Python that has one of them, or put micromamba on PATH."
                )
            install_command(python, "-m", "venv", f"{scratch}/venv")
            python = f"{scratch}/venv/bin/python"
        site = f"{scratch}/site"
        install_command(
            python, "-m", "pip", "install", "-q", "--target", site, "py-rattler==0.30.0"
        )
        program = f"import sys; sys.path.insert(0, {site!r})\n{FETCH_MICROMAMBA}"
        install_command(python, "-c", program, prefix, f"{scratch}/downloads")


@dataclass(frozen=True)
class Environment:
    name: str

    @property
    def conda_lock(self) -> Path:
        return LOCKS / f"{self.name}.conda.txt"

    @property
    def pip_lock(self) -> Path:
        return LOCKS / f"{self.name}.pip.txt"

    @property
    def digest(self) -> str:
        """Conda's hashes do not count, since a version and a build already name one file."""
        conda = re.sub(rb"\[sha256=\w+\]", b"", self.conda_lock.read_bytes())
        return hashlib.sha256(conda + self.pip_lock.read_bytes()).hexdigest()

    @property
    def prefix(self) -> Path:
        return cache() / "envs" / f"{self.name}-{self.digest[:12]}"

    @property
    def python(self) -> Path:
        return self.prefix / "bin" / "python"

    def search_path(self) -> str:
        """Returns the start of PATH, with a `squashfuse_ll` that outlives SIGTERM.

        SLURM sends that signal to all processes of a job. The program that mounts the image would
        end at once, and a trainer in the image would crash before it could save.
        """
        mounter, wrapper = (
            self.prefix / folder / "squashfuse_ll" for folder in ("bin", "wrappers")
        )
        if mounter.exists() and not wrapper.exists():
            wrapper.parent.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=wrapper.parent, delete=False) as script:
                script.write(f"#!/bin/sh\ntrap '' TERM\nexec {shlex.quote(str(mounter))} \"$@\"\n")
            Path(script.name).chmod(0o755)
            Path(script.name).replace(wrapper)
        return f"{wrapper.parent}:{mounter.parent}"

    def install(self) -> None:
        """Installs the environment, unless an earlier call finished doing so."""
        # Conda writes the prefix into its files, so a mark stands in for an atomic rename.
        complete = self.prefix / "complete"
        if complete.exists():
            return
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise UserError(f"The locks are for x86-64 Linux, and this is {platform.platform()}.")
        with only_builder_of(self.prefix):
            if complete.exists():
                return
            print(f"Installing the {self.name} environment into {self.prefix}", file=sys.stderr)
            if self.prefix.exists():
                shutil.rmtree(self.prefix)
            with only_builder_of(conda_downloads()):
                create = ["create", "--yes", "--prefix", str(self.prefix), *CONDA_FORGE_ONLY]
                install_command(micromamba(), *create, "--no-deps", "--file", self.conda_lock)
            uv = shutil.which("uv", path=f"{self.prefix}/bin:{Path(sys.executable).parent}")
            pip = "pip install --quiet --require-hashes --no-deps --requirement".split()
            install_command(uv or "uv", *pip, self.pip_lock, "--python", self.python)
            complete.touch()
