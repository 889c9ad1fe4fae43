"""`surefoot doctor`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from surefoot import USUAL_CONFIG

Switch = Annotated[bool, Parameter(negative=())]


def doctor(*, configfile: Path | None = None, node: Switch = False, local: Switch = False) -> int:
    """Check whether this machine or cluster can run a study, and say how to mend what cannot.

    Exits with 1 if there is a problem, and otherwise with 0.

    Example: `surefoot doctor --configfile my.yaml --node`

    Parameters
    ----------
    configfile
        The study. By default the one that `./run snakemake` takes.
    node
        Also check a compute node, in a short job that may wait in the queue, and print the command
        that runs `surefoot selftest` on such a node.
    local
        Check this machine alone, even if it has SLURM.
    """
    from surefoot.doctor.checks import visit

    return visit(configfile or USUAL_CONFIG, node=node, local=local)
