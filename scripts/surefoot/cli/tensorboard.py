"""`./run tensorboard [RESULTS] [OPTION...]`: the curves of a study, one run for each key."""

import sys
from pathlib import Path

from surefoot.cli.locked import run_locked
from surefoot.errors import UserError, explained


def main(arguments: list[str]) -> int:
    """Options are TensorBoard's own. It listens on this machine alone unless they say otherwise."""
    has_results = bool(arguments) and not arguments[0].startswith("-")
    curves = Path(arguments.pop(0) if has_results else "results") / "logs" / "tensorboard"
    if not (curves.is_dir() or {"-h", "--help"} & set(arguments)):
        raise UserError(
            f"{curves} does not exist. Name a `results` folder in which a model trains."
        )
    command = ["tensorboard.main", f"--logdir={curves}", "--load_fast=false", *arguments]
    return run_locked(["cpu", "cuda"], command, ([curves] if curves.is_dir() else []), [])


if __name__ == "__main__":
    with explained():
        sys.exit(main(sys.argv[1:]))
