"""Checks of the machine that this process runs on."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from surefoot.disk import try_lock
from surefoot.doctor.finding import Finding, Level
from surefoot.errors import UserError
from surefoot.images.apptainer import Image, can_mount, check_host
from surefoot.images.environments import Environment, cache
from surefoot.wording.quantities import size
from surefoot.workflow.placement import Placement
from surefoot.workflow.plan import Plan

# While it is built, an image takes its downloads, their unpacked files and itself.
BUILD_BYTES = {"data": 4e9, "tagger": 2e9, "cpu": 4e9, "cuda": 16e9}
RESULTS_BYTES = 2e9
OLDEST_DRIVERS = {12: 525, 13: 580}  # by CUDA's major version
OLDEST_CAPABILITY = 7.5  # that the locked PyTorch has kernels for
OWN_PYTORCH = "or name a PyTorch that serves it with resources.*.image or resources.*.python."


def _locked_environments(placement: Placement) -> list[str]:
    used = {kind for name, kind in placement.environments.items() if not placement.own(name)}
    return sorted(used)


def own_software(plan: Plan) -> Iterator[Finding]:
    for branch in plan.study.branches:
        try:
            if own := plan.runtime(branch).own_software():
                yield Finding("ok", branch, f"runs in {own}.")
        except UserError as error:
            yield Finding("problem", branch, str(error))


def containers(placement: Placement) -> Iterator[Finding]:
    if not placement.study.containers:
        yield Finding("ok", "Apptainer", "is not used, as `containers` is false.")
        return
    try:
        check_host()
    except UserError as error:
        yield Finding("problem", "Apptainer", str(error))
        return
    version = subprocess.run(["apptainer", "version"], capture_output=True, text=True, check=False)
    yield Finding("ok", "Apptainer", f"{version.stdout.strip()}, and user namespaces work.")
    if not can_mount():
        text = "/dev/fuse is closed to you, so images are folders of many files. Check your quota."
        yield Finding("note", "FUSE", text)
    for name in _locked_environments(placement):
        image = Image(Environment(name))
        if not image.path.exists():
            text = (
                f"{image.name} is not built. The target `prepare` does so, and needs the network."
            )
            yield Finding("note", "Image", text)
            continue
        try:
            image.check()
            yield Finding("ok", "Image", f"{image.name} runs, and matches the locks.")
        except UserError as error:
            yield Finding("problem", "Image", str(error))


def gpus(*, wanted: bool, locked: bool = True) -> Iterator[Finding]:
    """Only the `locked` PyTorch has known limits. A user's own may serve any driver and GPU."""
    way_out = "Or set resources.*.accelerator to cpu."
    if not shutil.which("nvidia-smi"):
        if wanted:
            yield Finding(
                "problem",
                "GPU",
                f"There is no nvidia-smi, so no NVIDIA driver. Use a machine with one. {way_out}",
            )
        else:
            yield Finding("ok", "GPU", "There is none here, and none is asked for.")
        return
    query = ["--query-gpu=name,driver_version,compute_cap,memory.total", "--format=csv,noheader"]
    asked = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True, check=False)
    lock = Environment("cuda").pip_lock.read_text(encoding="utf-8")
    cuda = int(re.findall(r"^nvidia-cuda-runtime\S*==(\d+)", lock, re.MULTILINE)[0])
    level: Level = "problem" if wanted else "note"
    if asked.returncode:
        said = " ".join((asked.stdout + asked.stderr).split())
        yield Finding(level, "GPU", f"nvidia-smi fails: {said} Tell an administrator. {way_out}")
        return
    for name, driver, capability, memory in (
        line.split(", ") for line in asked.stdout.splitlines()
    ):
        if locked and int(driver.split(".")[0]) < OLDEST_DRIVERS[cuda]:
            text = f"{name} has driver {driver}, and CUDA {cuda} needs {OLDEST_DRIVERS[cuda]}."
            yield Finding(level, "GPU", f"{text} Ask for an update, {OWN_PYTORCH} {way_out}")
        elif locked and float(capability) < OLDEST_CAPABILITY:
            text = (
                f"{name} has compute capability {capability}, and PyTorch needs "
                f"{OLDEST_CAPABILITY}."
            )
            yield Finding(level, "GPU", f"{text} Use a newer one, {OWN_PYTORCH} {way_out}")
        else:
            yield Finding("ok", "GPU", f"{name}, {memory}, driver {driver}.")


def _folder(subject: str, path: Path, needed: float, moved_by: str) -> Finding:
    nearest = next(
        folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists()
    )
    way_out = f"{moved_by} names another folder."
    try:
        with tempfile.TemporaryDirectory(dir=nearest) as trial:
            if lock := try_lock(Path(trial, "lock")):
                lock.close()
    except OSError as error:
        text = f"{path} cannot be written, or its file system has no flock ({error.strerror})."
        return Finding("problem", subject, f"{text} {way_out}")
    if (free := shutil.disk_usage(nearest).free) < needed:
        text = f"{path} has {size(free)} free, and needs about {size(needed)}."
        return Finding("problem", subject, f"{text} Make room; {way_out}")
    return Finding("ok", subject, f"{path} has {size(free)} free; quotas are not seen.")


def disks(placement: Placement) -> Iterator[Finding]:
    def is_missing(name: str) -> bool:
        environment = Environment(name)
        return not (
            Image(environment).path if placement.study.containers else environment.prefix
        ).exists()

    builds = [BUILD_BYTES[name] for name in _locked_environments(placement) if is_missing(name)]
    yield _folder("Cache", cache(), sum(builds), "SUREFOOT_CACHE")
    yield _folder("Temporary", Path(tempfile.gettempdir()), max(builds, default=0) / 2, "TMPDIR")
    yield _folder("Results", Path(placement.study.results), RESULTS_BYTES, "The setting `results`")
