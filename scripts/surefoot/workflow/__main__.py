"""What `./run snakemake` starts: Snakemake with our Snakefile, once the config files are readable.

Snakemake opens those before any Snakefile, and names neither the file nor the line of a fault.
"""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path

from surefoot import INCLUDE, OWN_COPY, ROOT, USUAL_CONFIG
from surefoot.config.loading import read_config
from surefoot.errors import UserError, explained


def _own_profile(word: str) -> str:
    option, equals, value = word.rpartition("=")
    is_ours = Path(value) == Path("profiles/slurm") and not Path(value).exists()
    return f"{option}{equals}{ROOT / value}" if is_ours else word


def _check_override(entry: str) -> None:
    key, equals, value = entry.partition("=")
    if not equals:
        raise UserError(f"--config {entry} has no value. Write KEY=VALUE, and targets before it.")
    first, *sections = key.split(".")
    if sections:
        nested = "".join(f"{{{name}: " for name in sections) + value + "}" * len(sections)
        raise UserError(f"--config takes no dotted name. Write {shlex.quote(f'{first}={nested}')}.")
    if (
        key == "results"
        and re.fullmatch(r"[\d_.]+", value)
        and not re.fullmatch(r"[1-9]\d*", value)
    ):
        raise UserError(f"--config {entry} would be read as a number. Write results=./{value}.")


def _snakefile() -> Path:
    """Returns the study's own Snakefile, which may have further rules, if it includes ours."""
    own = ROOT.parent / "Snakefile"
    includes_ours = ROOT.name == OWN_COPY and own.is_file() and INCLUDE.encode() in own.read_bytes()
    return own if includes_ours else ROOT / "Snakefile"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("snakemake", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    parser.add_argument("--config", "-C", nargs="*", default=[])
    parser.add_argument("--snakefile", "-s")
    parser.add_argument("--workflow-profile")
    known, _ = parser.parse_known_args(arguments)
    for path in known.configfile:
        read_config(path)
    for entry in known.config:
        _check_override(entry)
    # From a study's folder, `--profile profiles/slurm` still means ours.
    arguments = [_own_profile(word) for word in arguments]
    if known.snakefile:  # It may use ours as a module, whose rules need our profile.
        ours = [] if known.workflow_profile else [f"--workflow-profile={ROOT}/profiles/default"]
    else:
        ours = [f"--snakefile={_snakefile()}"]
        if not known.configfile:
            read_config(USUAL_CONFIG)
    os.execvp("snakemake", ["snakemake", *ours, *arguments])


if __name__ == "__main__":
    with explained():
        main(sys.argv[1:])
