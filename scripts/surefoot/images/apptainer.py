"""Builds an Apptainer image from an environment's locks, and proves that it runs here."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from surefoot import ROOT
from surefoot.disk import atomic
from surefoot.errors import UserError
from surefoot.images.environments import (
    Environment,
    cache,
    conda_downloads,
    installer_variables,
    lock_of,
    micromamba,
    only_builder_of,
)

DEFINITION = ROOT / "containers" / "image.def"
UNBOXED = "Set `containers: false` to run the same locked environments without Apptainer."
# Conda's Apptainer is not setuid, and root may lack the capabilities of its other mode.
ROOTLESS = {"APPTAINER_USERNS": "1"}
SQUASHING = "--mksquashfs-args=-comp lz4"  # Each job unpacks its libraries anew.


def cannot_run(why: str) -> UserError:
    return UserError(f"Apptainer cannot run here: {why}\n{UNBOXED}")


def require_apptainer() -> None:
    if shutil.which("apptainer") is None:
        raise UserError(
            "Apptainer is not on PATH. Load or install it, use `./run snakemake`, which provides "
            "it, or set `containers: false` to run the same locked environments without it."
        )


def check_host() -> None:
    """Fails in a second where a build would fail after minutes."""
    require_apptainer()
    enter = "from surefoot.images.apptainer import become_root; become_root()"
    trial = subprocess.run(
        [sys.executable, "-c", enter], capture_output=True, text=True, check=False
    )
    if trial.returncode:
        raise cannot_run(
            f"this account may not use user namespaces ({trial.stderr.splitlines()[-1]}). An "
            "administrator can allow them: user.max_user_namespaces, and on Ubuntu also "
            "kernel.apparmor_restrict_unprivileged_userns."
        )


def can_mount() -> bool:
    return os.access("/dev/fuse", os.R_OK | os.W_OK)


def become_root() -> None:
    """Enters namespaces in which this user is root, as `unshare -rm` does. It grants nothing."""
    user, group = os.geteuid(), os.getegid()
    os.unshare(os.CLONE_NEWUSER)
    for name, line in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ):
        Path("/proc/self", name).write_text(line, encoding="ascii")
    os.unshare(os.CLONE_NEWNS)


def as_one_file(name: str) -> Path:
    """Returns the cache's image of that name as a file, which is made if there is only a folder."""
    file, folder = (cache() / "images" / f"{name}.{end}" for end in ("sif", "sandbox"))
    if not (file.exists() or folder.exists()):
        raise UserError(f"{file} is not in the cache. The target `prepare` builds it.")
    if not file.exists():
        with only_builder_of(file), atomic(file) as partial:
            command = ["apptainer", "--quiet", "build", SQUASHING, str(partial), str(folder)]
            if subprocess.run(command, check=False).returncode:
                raise UserError(f"Apptainer could not make a file of {folder}; it says why above.")
    return file


def _has_locked_python() -> bool:
    version = f"python=={sys.version_info.major}.{sys.version_info.minor}."
    return version in Environment("workflow").conda_lock.read_text(encoding="utf-8")


@dataclass(frozen=True)
class Image:
    environment: Environment

    @property
    def name(self) -> str:
        """Names the image for what goes into it, since two builds never have the same bytes."""
        digest = hashlib.sha256(self.environment.digest.encode() + DEFINITION.read_bytes())
        return f"{self.environment.name}-{digest.hexdigest()[:12]}"

    @property
    def path(self) -> Path:
        """Returns the image's file, or its folder for users who may not mount it by FUSE."""
        file, folder = (cache() / "images" / f"{self.name}.{end}" for end in ("sif", "sandbox"))
        return file if can_mount() and (file.exists() or not folder.exists()) else folder

    def provide(self) -> None:
        """Builds the image unless it is there, and checks it. Needs a process of its own."""
        check_host()
        if not self.path.exists():
            with only_builder_of(self.path):
                if not self.path.exists():
                    self._build()
        self.check()

    def _build(self) -> None:
        print(f"Building {self.path}, once for all studies. It takes minutes.", file=sys.stderr)
        copied_in = self.path.with_suffix(".sif")  # Unpacking it needs no network.
        python = Path(sys.executable)
        # The builder picks wheels and compiles bytecode, so it must have the image's version.
        if not (copied_in.exists() or (_has_locked_python() and python.with_name("uv").exists())):
            (builder := Environment("workflow")).install()
            python = builder.python
        programs = {
            "MICROMAMBA": "" if copied_in.exists() else micromamba(),
            "UV": python.with_name("uv"),
            "PYTHON": python,
            "CONDA_TURN": lock_of(conda_downloads()),
            "CONDA_LOCK": self.environment.conda_lock,
            "PIP_LOCK": self.environment.pip_lock,
        }
        become_root()
        os.environ.update(installer_variables())
        # The image is empty while it is built, so it has nowhere to mount a study's folders.
        for name in ("APPTAINER_BIND", "APPTAINER_BINDPATH", "APPTAINER_NV", *ROOTLESS):
            os.environ.pop(name, None)
        with tempfile.NamedTemporaryFile("w") as installers, atomic(self.path) as partial:
            installers.writelines(f"{k}={shlex.quote(str(v))}\n" for k, v in programs.items())
            installers.flush()
            command = [
                "apptainer",
                "--quiet",
                "build",
                *(["--sandbox"] if self.path.suffix == ".sandbox" else []),
                "--ignore-fakeroot-command",
                SQUASHING,
                "--warn-unused-build-args",
                f"--build-arg=INSTALLERS={installers.name}",
                f"--build-arg=NAME={self.name}",
                str(partial),
                str(copied_in if copied_in.exists() else DEFINITION),
            ]
            if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
                raise UserError(
                    f"Apptainer could not build {self.name}; its message is above. It needs PyPI, "
                    f"conda-forge, and room in {tempfile.gettempdir()} (TMPDIR) and in {cache()} "
                    f"(SUREFOOT_CACHE). Without a network, build it elsewhere with the target "
                    f"`prepare`, and copy it into {self.path.parent}.\n{UNBOXED}"
                )

    def check(self) -> None:
        command = ["apptainer", "--quiet", "exec", str(self.path), "printenv", "SUREFOOT_IMAGE"]
        done = subprocess.run(
            command, env=os.environ | ROOTLESS, capture_output=True, text=True, check=False
        )
        said = (done.stdout + done.stderr).strip()
        # A folder would be unpacked again from the file that was copied in beside it.
        copies = filter(Path.exists, dict.fromkeys([self.path, self.path.with_suffix(".sif")]))
        way_out = f"delete {' and '.join(map(str, copies))}, and it is built again."
        if done.returncode:
            raise cannot_run(f"{said}\nIf the image is damaged, {way_out}")
        if self.name not in said.split():
            raise UserError(
                f"{self.path} was built from other locks ({said}). To mend that, {way_out} "
                "Without a network, copy it in again from this release's `prepare`."
            )
