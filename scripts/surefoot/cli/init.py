"""`surefoot init`."""

import os
import shutil
from pathlib import Path

from surefoot import INCLUDE, OWN_COPY, ROOT, __version__
from surefoot.errors import UserError

PARTS = "Snakefile run LICENSE config containers envs profiles rules scripts".split()
RUN = f"""#!/bin/sh
# Runs this study with its own copy of surefoot {__version__}. See ./run --help.
exec python3 "$(dirname "$0")/{OWN_COPY}/run" "$@"
"""
SNAKEFILE = f"""# This study's workflow. Rules of your own can follow.


{INCLUDE}


# Snakemake takes no default target from an included file.
rule study:
    default_target: True
    input:
        rules.all.input,
"""
IGNORED = "/results/\n/.snakemake/\n__pycache__/\n"


def make_study(folder: Path) -> None:
    for name in ("config.yaml", "run", OWN_COPY):
        if os.path.lexists(folder / name):
            raise UserError(f"{folder / name} exists, and would be lost. Name another folder.")
    copy = folder / OWN_COPY
    copy.mkdir(parents=True)
    for part in PARTS:
        if (ROOT / part).is_dir():
            shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / part, copy / part)
    (copy / "VERSION").write_text(f"{__version__}\n", encoding="utf-8")
    shutil.copyfile(ROOT / "config" / "config.yaml", folder / "config.yaml")
    (folder / "run").write_text(RUN, encoding="utf-8")
    (folder / "run").chmod(0o755)
    if not os.path.lexists(folder / ".gitignore"):
        (folder / ".gitignore").write_text(IGNORED, encoding="utf-8")
    if os.path.lexists(folder / "Snakefile") or os.path.lexists(folder / "profiles"):
        print("Your Snakefile or profiles stay as they are, so only ./run starts this study.")
    else:
        (folder / "Snakefile").write_text(SNAKEFILE, encoding="utf-8")
        (folder / "profiles").symlink_to(f"{OWN_COPY}/profiles")


def init(folder: Path, /) -> None:
    """Make a study: a commented config, a copy of the workflow, its Snakefile and `run`.

    The study needs neither this installation nor a checkout afterwards.

    Example: `surefoot init study`

    Parameters
    ----------
    folder
        A new folder, or one that holds your data.
    """
    make_study(folder)
    print(
        f"Made {folder} with surefoot {__version__}. Its config.yaml is the demo until you edit it."
    )
    print("In that folder, run: ./run snakemake --cores all")
