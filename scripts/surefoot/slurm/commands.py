"""Runs SLURM's commands, and tells an outage from a refusal."""

import os
import re
import subprocess
import sys
import time

from surefoot.errors import UserError

ANSWER_SECONDS = 120
RETRY_SECONDS = 30
OUTAGE = re.compile(
    "Unable to contact|timed out|Zero Bytes|standby mode|Communication .*failure|Connection "
    "(refused|reset)|Transport endpoint|Unexpected (missing socket|message)|temporarily",
    re.IGNORECASE,
)
NAME_THE_CLUSTER = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"}
BREAK_FOLLOWING = "SBATCH_WAIT", "SBATCH_ERROR", "SBATCH_ARRAY_INX"
"""These would block `sbatch`, move SLURM's lines out of the log, or run a job several times."""


class SlurmError(UserError):
    """One of SLURM's commands has failed."""


class OutageError(SlurmError):
    """The controller gave no answer, so the command may or may not have had its effect."""


def _variables() -> dict[str, str]:
    """Returns the environment without the variables that would mislead a command or a job.

    A user's defaults, such as SQUEUE_PARTITION, would hide jobs. The variables of an allocation in
    which the workflow runs, such as its end, would pass for a new job's own.
    """
    misleading = ("SLURM_", "SQUEUE_", "SINFO_", "SCANCEL_", "SACCT_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in NAME_THE_CLUSTER or not (name.startswith(misleading) or name in BREAK_FOLLOWING)
    }
    # Only `sbatch` reads the first of these, and all commands read the second.
    if cluster := kept.get("SBATCH_CLUSTERS") or kept.get("SLURM_CLUSTERS"):
        if "," in cluster or cluster == "all":
            raise SlurmError(
                f"SBATCH_CLUSTERS or SLURM_CLUSTERS is {cluster}, and jobs can be followed on one "
                "cluster only. Name one."
            )
        kept["SLURM_CLUSTERS"] = cluster
    return kept


def ask(*command: str, given: str = "") -> str:
    """Returns what the command prints. `given` is its standard input."""
    try:
        done = subprocess.run(
            command,
            input=given,
            env=_variables(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=ANSWER_SECONDS,
            check=False,
            process_group=0,  # Ctrl-C must not cut off the number of a job that was just accepted.
        )
    except FileNotFoundError as error:
        raise SlurmError(
            f"{command[0]} is not on PATH. Start on a SLURM login node, load the site's SLURM "
            "module, or leave out --profile profiles/slurm."
        ) from error
    except subprocess.TimeoutExpired as error:
        raise OutageError(f"{command[0]} gave no answer in {ANSWER_SECONDS} s.") from error
    if done.returncode:
        said = " ".join(done.stderr.split()).rstrip(".")
        raise (OutageError if OUTAGE.search(said) else SlurmError)(f"{command[0]} failed: {said}.")
    return done.stdout


def ask_patiently(*command: str) -> str:
    """Waits out an outage, and says so once."""
    told = False
    while True:
        try:
            return ask(*command)
        except OutageError as error:
            if not told:
                print(f"{error} Waiting for the controller.", file=sys.stderr, flush=True)
            told = True
            time.sleep(RETRY_SECONDS)
