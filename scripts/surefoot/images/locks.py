"""Resolves `envs/*.toml` into locks that name packages and hashes, and never download addresses."""

import json
import re
import subprocess
import tempfile
import tomllib
from pathlib import Path

from surefoot import ROOT
from surefoot.images.environments import (
    CONDA_FORGE_ONLY,
    Environment,
    installer_variables,
    micromamba,
)

ENVIRONMENTS = ("workflow", "data", "tagger", "cpu", "cuda", "dev")
# Conda packages that PyPI's resolver must count as installed, by their name on PyPI.
PYPI_NAMES = {"pytorch": "torch"}
CONDA_PIN = "{name}=={version}={build}[sha256={sha256}]\n"


def direct_dependencies(name: str, registry: str) -> list[str]:
    definition = tomllib.loads((ROOT / "envs" / f"{name}.toml").read_text(encoding="utf-8"))
    inherited = (direct_dependencies(base, registry) for base in definition.get("extends", []))
    return sorted(set(definition.get(registry, [])).union(*inherited))


def _output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command,
        input=stdin,
        env=installer_variables(),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def _solve_pip(requirements: list[str], *options: str) -> str:
    command = "uv pip compile - --quiet --no-header --no-annotate".split()
    platform = "--python-version=3.12", "--python-platform=x86_64-manylinux_2_28"
    return _output_of(*command, *platform, *options, stdin="\n".join(requirements))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", PYPI_NAMES.get(name, name)).lower()


def _lock_conda(environment: Environment, scratch: Path) -> dict[str, str]:
    """Writes the conda lock, and returns the versions of the Python packages in it."""
    options = "--dry-run", "--json", f"--prefix={scratch / 'unused'}", *CONDA_FORGE_ONLY
    wanted = direct_dependencies(environment.name, "conda")
    plan = _output_of(micromamba(), "create", *options, *wanted)
    packages = json.loads(plan)["actions"]["LINK"]
    lines = sorted(CONDA_PIN.format(**package) for package in packages)
    environment.conda_lock.write_text("".join(lines), encoding="utf-8")
    return {
        _canonical(package["name"]): package["version"]
        for package in packages
        if re.match(r"(cpu_mkl_)?py", package["build"])
    }


def _constraints(versions: dict[str, str], scratch: Path) -> str:
    pins = scratch / "pins.txt"
    pins.write_text("".join(f"{n}=={v}\n" for n, v in versions.items()), encoding="utf-8")
    return f"--constraints={pins}"


def _lock_pip(
    environment: Environment, shared: dict[str, str], from_conda: dict[str, str], scratch: Path
) -> None:
    # Excluding PyPI's torch also leaves out the CUDA libraries that only it needs.
    excluded = scratch / "excluded.txt"
    names = [*direct_dependencies(environment.name, "exclude"), *({"torch"} & from_conda.keys())]
    excluded.write_text("\n".join(names), encoding="utf-8")
    lock = _solve_pip(
        direct_dependencies(environment.name, "pip"),
        "--generate-hashes",
        _constraints(shared | from_conda, scratch),
        f"--excludes={excluded}",
        *(f"--no-emit-package={name}" for name in from_conda),
    )
    pinned = [line for line in lock.splitlines(keepends=True) if line.strip() and line[0] != "#"]
    environment.pip_lock.write_text("".join(pinned), encoding="utf-8")


def refresh() -> None:
    """Solves all environments together first, so that tests run the versions that images hold."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        conda = {name: _lock_conda(Environment(name), scratch) for name in ENVIRONMENTS}
        everything = [spec for name in ENVIRONMENTS for spec in direct_dependencies(name, "pip")]
        together = _solve_pip(everything, _constraints(conda["dev"], scratch))
        shared = dict(line.split("==") for line in together.splitlines())
        for name in ENVIRONMENTS:
            _lock_pip(Environment(name), shared, conda[name], scratch)
        _lock_pip(Environment("wheels"), shared, {}, scratch)


if __name__ == "__main__":
    refresh()
