"""Writes the `report.html` and the table of a study with variants or seeds."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Node
from surefoot.graph.graph import REPORT, TABLE, TABLE_FILES, Graph


def node(graphs: list[Graph]) -> Node:
    return Node(
        run,
        version=4,
        rule="compare_runs",
        settings={"runs": [graph.run for graph in graphs]},
        inputs={"reports": [graph.report for graph in graphs]},
        folders={"runs": "runs"},
        public={name: name for name in (REPORT, *TABLE_FILES)},
        runtime=graphs[-1].report.runtime,
    )


def run(job: Job, *, runs: Path, reports: list[Path]) -> None:
    """Reads each run through its outline. `reports` only say that all have finished."""
    from surefoot.report.comparison import Comparison
    from surefoot.report.results import Results

    results = {name: Results.of(runs / name) for name in job.setting("runs", list[str])}
    with job.publish("report") as draft:
        Comparison(results).write(draft.folder / REPORT, draft.folder / TABLE, runs.parent)
