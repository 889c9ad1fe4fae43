"""What the plan needs of the Python that runs Snakemake. This module runs under any that can."""

import sys
from importlib.util import find_spec

LIBRARIES = "cyclopts httpx2 huggingface-hub numpy pydantic sentencepiece xopen".split()
"""The distributions that Snakemake does not bring."""
NEEDS_NOTHING = "Or start it with `./run snakemake`, which installs all that it needs."


def _missing(names: list[str]) -> list[str]:
    return [name for name in names if not find_spec(name.replace("-", "_"))]


def can_plan() -> bool:
    return sys.version_info >= (3, 12) and not _missing([*LIBRARIES, "snakemake"])


def require_python() -> None:
    """Ends the program with one line, if this Python cannot plan a study."""
    if sys.version_info < (3, 12):  # noqa: UP036
        sys.exit(
            f"error: surefoot's workflow needs Python 3.12 or newer, and Snakemake runs under "
            f"{sys.version.split()[0]}. Install Snakemake under a newer one. {NEEDS_NOTHING}"
        )
    if missing := _missing(LIBRARIES):
        sys.exit(
            f"error: surefoot's workflow needs more than Snakemake. Run `pip install "
            f'{" ".join(missing)}`, or in a checkout `pip install ".[workflow]"`. {NEEDS_NOTHING}'
        )
