"""Checks a user's own image, or a site's interpreter, for all that a branch's steps import."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from surefoot.config.sections.study import Hardware
from surefoot.errors import UserError
from surefoot.images.apptainer import ROOTLESS, can_mount, check_host
from surefoot.images.locks import direct_dependencies

IMAGES_PYTHON = "python3"
OLDEST = {
    "python": "3.12",
    "torch": "2.11",
    "pydantic": "2.10",
    "cyclopts": "4",
    "igraph": "1",
    "scikit-learn": "1.10",
}
ONLY_FOR_MOTION = {"bert-score", "pycocoevalcap"}
ONLY_FOR_FINETUNING = {"scikit-learn", "seqeval", "torchmetrics"}
ONLY_FOR_COMMANDS = {"openpyxl", "pyarrow", "ufbx", "xlrd", "xopen"}
"""Libraries that only commands need. Those always run in surefoot's own environments."""
LIGHTNING = {"lightning-fabric", "pytorch-lightning"}
"""Either of these distributions provides the module `lightning_fabric`."""

# It imports none of the packages, which would take seconds, and it runs under Python 3.6 too.
PROBE = """
import json, platform, sys
found = {"python": platform.python_version()}
if sys.version_info >= (3, 8):
    from importlib import metadata
    for name in sys.argv[1:]:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            pass
print(json.dumps(found))
"""


def _needed(branch: str, fine_tunes: bool) -> set[str]:
    names = {re.split(r"[^\w.-]", each)[0] for each in direct_dependencies("training", "pip")}
    names -= set() if branch == "motion" else ONLY_FOR_MOTION
    names -= set() if fine_tunes else ONLY_FOR_FINETUNING
    return (names | {"torch"}) - LIGHTNING - ONLY_FOR_COMMANDS


def _faults(versions: Mapping[str, str], needed: set[str]) -> Iterator[str]:
    for name, oldest in OLDEST.items():
        # NVIDIA's images hold pre-releases, such as 2.11.0a0, which count as their release.
        if name in versions and Version(versions[name]).release < Version(oldest).release:
            yield f"has {name} {versions[name]}, where {oldest} or newer is needed"
    missing = sorted(needed - set(versions))
    if LIGHTNING.isdisjoint(versions):
        missing.append("pytorch-lightning (or lightning-fabric)")
    if missing:
        yield f"lacks {', '.join(missing)}"


@cache
def _probed(command: tuple[str, ...], variables: frozenset[tuple[str, str]]) -> Any:
    return subprocess.run(
        command, env=os.environ | dict(variables), capture_output=True, text=True, check=False
    )


def check_own(
    branch: str, hardware: Hardware, variables: Mapping[str, str], *, fine_tunes: bool = True
) -> str:
    """Returns what a manifest records: the path and the versions. Steps get these `variables`."""
    path = Path(hardware.image or hardware.python or "").absolute()
    subject = f"resources.{branch}.{'image' if hardware.image else 'python'}: {path}"
    python: list[str] = [str(path)]
    if hardware.image:
        check_host()
        unpack = [] if can_mount() else ["--unsquash"]
        # Snakemake starts each command with bash, which an image may lack as well.
        shell = ["bash", "-c", '"$@"', "bash", IMAGES_PYTHON]
        python = ["apptainer", "--quiet", "exec", *unpack, str(path), *shell]
    needed = _needed(branch, fine_tunes)
    command = (*python, "-c", PROBE, *sorted(needed | LIGHTNING))
    try:
        done = _probed(command, frozenset({**variables, **ROOTLESS}.items()))
        versions = json.loads(done.stdout.splitlines()[-1])
    except OSError as error:
        raise UserError(f"{subject} cannot be started ({error.strerror}).") from error
    except (IndexError, ValueError) as error:
        said = " ".join(done.stderr.split()) or "it printed no versions"
        wanted = f"an image with bash and {IMAGES_PYTHON}" if hardware.image else "a Python"
        raise UserError(f"{subject} does not run Python: {said}. Name {wanted}.") from error
    if faults := list(_faults(versions, needed)):
        raise UserError(
            f"{subject} {', and '.join(faults)}. Install that there, or remove the setting to use "
            "surefoot's own image. Packages in ~/.local or on PYTHONPATH do not count."
        )
    shown = [name for name in ("python", "torch", *sorted(LIGHTNING)) if name in versions]
    return f"{path} ({', '.join(f'{name} {versions[name]}' for name in shown)})"
