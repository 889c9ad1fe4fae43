"""What `./run snakemake` starts: Snakemake with our Snakefile, once the config files are readable.

Snakemake opens those before any Snakefile, and names neither the file nor the line of a fault.
"""

import argparse
import os
import sys
from pathlib import Path

from surefoot import ROOT
from surefoot.config.files import read_config
from surefoot.errors import explained


def _own_profile(word: str) -> str:
    option, equals, value = word.rpartition("=")
    is_ours = Path(value) == Path("profiles/slurm") and not Path(value).exists()
    return f"{option}{equals}{ROOT / value}" if is_ours else word


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("snakemake", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    parser.add_argument("--snakefile")
    known, _ = parser.parse_known_args(arguments)
    for path in known.configfile:
        read_config(path)
    # From a study's folder, `--profile profiles/slurm` still means ours.
    arguments = [_own_profile(word) for word in arguments]
    has_own = known.snakefile or "-s" in arguments
    os.execvp(
        "snakemake",
        ["snakemake", *([] if has_own else [f"--snakefile={ROOT}/Snakefile"]), *arguments],
    )


if __name__ == "__main__":
    with explained():
        main(sys.argv[1:])
