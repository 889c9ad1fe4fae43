"""All steps of one run: its branches, their rehearsals, and its report."""

from collections.abc import Mapping
from dataclasses import dataclass

from surefoot.graph.context import Context
from surefoot.graph.node import Node
from surefoot.wording.scores import SUFFIXES

REPORT, TABLE = "report.html", "comparison"
TABLE_FILES = [TABLE + suffix for suffix in SUFFIXES]


@dataclass(frozen=True)
class Graph:
    context: Context
    run: str
    """The name of the run's variant and seed, or "" for the config's top-level settings."""
    steps: dict[str, Node]
    """The steps by name, each after those that it reads. The report is not among them."""
    targets: dict[str, list[Node]]
    report: Node
    images: Mapping[str, str | None]
    """The image that each runtime has today, as a manifest records it."""

    @property
    def folder(self) -> str:
        """Returns the folder under `results` at which the run's public paths start."""
        return f"runs/{self.run}" if self.run else ""
