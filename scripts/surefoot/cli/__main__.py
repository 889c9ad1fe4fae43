"""`surefoot`: the commands around the workflow."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from cyclopts import App, CycloptsError

from surefoot import ROOT, __version__
from surefoot.cli.dag import dag
from surefoot.cli.doctor import doctor
from surefoot.cli.init import init
from surefoot.cli.inventory import clean, status
from surefoot.cli.motion import caption, generate
from surefoot.cli.pages import compare, report
from surefoot.cli.predict import predict
from surefoot.cli.selftest import has_pytorch, selftest
from surefoot.cli.sharing import pack, reproduce
from surefoot.cli.verify import verify
from surefoot.errors import explained
from surefoot.images.environments import Environment
from surefoot.workflow.requirements import can_plan

MISUSED = 2
OF_STUDIES: list[Callable[..., object]] = [init, doctor, dag, selftest, status, clean, verify]
COMMANDS = [*OF_STUDIES, pack, reproduce, report, compare, predict, generate, caption]
HELP = """The commands around the workflow.

Each exits with 0 on success, 1 on a fault that it names, and 2 on a mistake in its options.

Example: `surefoot init study`, and then in that folder `./run snakemake --cores all`
"""

app = App(name="surefoot", help=HELP, version=__version__)
for place, command in enumerate(COMMANDS):
    app.command(command, sort_key=place)


def _with_home(value: object) -> object:
    """Expands the `~` of `--out=~/x`, which a shell leaves as it is."""
    if isinstance(value, list | tuple):
        return type(value)(map(_with_home, value))
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111


def main() -> None:
    try:
        chosen, given, _ = app.parse_args(exit_on_error=False, print_error=True)
    except CycloptsError:
        sys.exit(MISUSED)
    is_locked = Path(sys.prefix).is_relative_to(Environment("workflow").prefix.parent)
    # `python -m surefoot.cli selftest` tests that Python's own PyTorch, and needs no network.
    stays_here = is_locked or (chosen is selftest and __name__ == "__main__" and has_pytorch())
    # A reader's machine may have no network, with which to install the locked environment.
    if chosen is verify or (chosen is reproduce and shutil.which("apptainer")):
        stays_here = stays_here or can_plan()
    if chosen in COMMANDS and chosen is not init and not stays_here:
        os.execv(sys.executable, [sys.executable, "-I", f"{ROOT}/run", "surefoot", *sys.argv[1:]])
    with explained():
        arguments = {name: _with_home(value) for name, value in given.kwargs.items()}
        sys.exit(chosen(*map(_with_home, given.args), **arguments))


if __name__ == "__main__":
    main()
