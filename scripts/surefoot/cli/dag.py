"""`surefoot dag`."""

import re
import subprocess
import sys
from pathlib import Path


def rule_lines(dot: str) -> list[str]:
    """Turns Snakemake's rule graph, whose numbers and colours vary, into sorted lines."""
    names = dict(re.findall(r'^\s*(\d+)\[label = "(\w+)', dot, re.MULTILINE))
    before: dict[str, set[str]] = {name: set() for name in names.values()}
    for first, second in re.findall(r"^\s*(\d+) -> (\d+)", dot, re.MULTILINE):
        before[names[second]].add(names[first])
    return [" ".join([f"{name}:", *sorted(before[name])]) for name in sorted(before)]


def dag(*, configfile: Path | None = None, profile: str | None = None) -> int:
    """Check a study in a dry run, and print each of its rules with those that it waits for.

    It needs no image, and the lines are the same however far the study has run.

    Example: `surefoot dag --profile profiles/slurm | diff dag.txt -`

    Parameters
    ----------
    configfile
        The study's config. By default its `config.yaml`.
    profile
        A Snakemake profile to plan with.
    """
    snakemake = [sys.executable, "-P", "-m", "surefoot.workflow"]
    if configfile:
        snakemake.append(f"--configfile={configfile}")
    if profile:
        snakemake.append(f"--profile={profile}")
    for option in ("--dry-run", "--rulegraph"):
        done = subprocess.run([*snakemake, option], capture_output=True, text=True, check=False)
        if done.returncode:
            print(done.stdout + done.stderr, end="", file=sys.stderr)
            return 1
    print(*rule_lines(done.stdout), sep="\n")
    return 0
