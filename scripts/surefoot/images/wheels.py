"""Fills a folder with wheels for a GPU machine that has PyTorch and Lightning, and no network."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import cyclopts

from surefoot.disk import atomic
from surefoot.errors import UserError, explained
from surefoot.images.environments import Environment, cache
from surefoot.wording.quantities import size

PLATFORMS = ("manylinux_2_28", "manylinux_2_27", "manylinux_2_17", "manylinux2014")
NEVER_USED = re.compile(
    r"/tests/|^pycocoevalcap/(meteor|spice|tokenizer)/|^transformers/.*/modular_"
)
"""Tests, 100 MB of Java for metrics that we do not report, and the sources of generated code."""


def _slim(wheel: Path, target: Path) -> None:
    with (
        zipfile.ZipFile(wheel) as whole,
        atomic(target) as partial,
        zipfile.ZipFile(partial, "w") as slim,
    ):
        for member in whole.infolist():
            if NEVER_USED.search(member.filename):
                continue
            content = whole.read(member)
            if member.filename.endswith(".dist-info/RECORD"):
                lines = content.decode().splitlines(keepends=True)
                content = "".join(line for line in lines if not NEVER_USED.search(line)).encode()
            slim.writestr(member, content)


def prepare(folder: Path, /) -> None:
    """Download what `selftest` and the benchmarks need into FOLDER, which must be new or empty."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Name a new one.")
    with tempfile.TemporaryDirectory() as downloads:
        command = [
            sys.executable,
            *"-m pip download --quiet --disable-pip-version-check --no-deps".split(),
            *"--require-hashes --only-binary=:all: --python-version=3.12".split(),
            *(f"--platform={platform}_x86_64" for platform in PLATFORMS),
            f"--cache-dir={cache() / 'downloads' / 'wheels'}",
            f"--dest={downloads}",
            f"--requirement={Environment('wheels').pip_lock}",
        ]
        if subprocess.run(command, check=False).returncode:
            raise UserError("pip could not download the wheels. Its message is above.")
        for wheel in Path(downloads).iterdir():
            _slim(wheel, folder / wheel.name)
    total = sum(wheel.stat().st_size for wheel in folder.iterdir())
    print(f"{folder} holds {size(total)}. Copy it with this checkout, and on that machine run:")
    print(f"  python -m pip install --no-index --no-deps {folder.name}/*.whl")
    print("  PYTHONPATH=scripts python -m surefoot.cli selftest")


if __name__ == "__main__":
    with explained():
        cyclopts.run(prepare)
