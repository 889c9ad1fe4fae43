"""All steps of one run: its branches, their rehearsals, and its report."""

from collections import Counter
from dataclasses import dataclass

from surefoot.graph.context import Context
from surefoot.graph.motion import motion_branch
from surefoot.graph.node import Node, with_ancestors
from surefoot.graph.settings import Setting, counted
from surefoot.graph.text import VERDICT_FILES, text_branch

REPORT = "report.html"
OPTIONAL_PATHS = {
    "xlnet": ["records", *(f"finetune/{name}" for name in VERDICT_FILES)],
    "motion": ["dataset", "vae", "text_model"],
}
"""The public paths of each branch that only some configs fill."""


def _rehearsal(branch: str, steps: list[Node]) -> Node | None:
    """Makes the branch's steps that take devices wait for it. It plays one job of each rule."""
    cast = [each for each in steps if each.runtime == branch and (each.devices or each.understudy)]
    if not any(each.trainings for each in cast):
        return None
    first = {each.rule: each for each in reversed(cast)}
    plays = [
        each.understudy if isinstance(each.understudy, Node) else each
        for each in cast
        if first[each.rule] is each
    ]
    jobs, played = Counter(each.rule for each in cast), {each.name for each in plays}
    rehearsal = Node(
        f"rehearse_{branch}", "rehearse", 1,
        settings={
            "jobs": {each.name: jobs[each.rule] for each in plays},
            "plays": {each.name: [each.version, counted(each.flat_settings)] for each in plays},
        },
        inputs={each.name: each for each in steps if each.is_gate and branch == "xlnet"} | {
            f"{each.name}_{role}": given
            for each in plays
            for role, given in each.edges()
            if not (isinstance(given, Node) and given.name in played)
        },
        files=[files for each in plays for files in each.files],
        runtime=branch, devices="rehearsal", plays=plays,
    )  # fmt: skip
    for each in cast:
        each.rehearsal = rehearsal if each.devices else None
    return rehearsal


@dataclass(frozen=True)
class Graph:
    given: Context
    run: str
    """The name of its variant and seed; "" for the config's top-level keys."""
    steps: dict[str, Node]
    """By name, each after those that it reads. The report is not among them."""
    targets: dict[str, list[Node]]
    report: Node

    @property
    def folder(self) -> str:
        """Where its public paths start, under `results`."""
        return f"runs/{self.run}" if self.run else ""


def graph_of(given: Context, run: str = "") -> Graph:
    study, targets = given.study, dict[str, list[Node]]()

    def so_far() -> list[Node]:
        return with_ancestors([node for nodes in targets.values() for node in nodes])

    if study.xlnet:
        targets |= text_branch(given, study.xlnet)
    if study.motion:
        targets |= motion_branch(given, study.motion, {each.name: each for each in so_far()})
    steps, ordered = so_far(), list[Node]()
    for branch in study.branches:
        _rehearsal(branch, steps)
    for step in steps:
        ordered += with_ancestors([step.rehearsal, step] if step.rehearsal else [step])
    filled = {path for step in steps for path in step.public}
    unfilled = {f"{b}/{name}" for b in study.branches for name in OPTIONAL_PATHS[b]} - filled
    report = Node(
        "report", "report", 3, rule="write_report",
        settings={
            "run": run,
            **{branch: Setting(branch, given.config[branch]) for branch in study.branches},
        },
        seed=study.seed,
        inputs={"steps": [step for step in steps if not step.shards]},
        folders={"results": f"runs/{run}" if run else ""},
        # The report holds nothing by these names, so an earlier config's results leave them.
        public={path: path for path in (REPORT, *sorted(unfilled))},
        runtime=study.branches[-1],
    )  # fmt: skip
    return Graph(given, run, {step.name: step for step in ordered}, targets, report)


def comparison_of(graphs: list[Graph]) -> Node:
    """The page that sets a study's runs side by side."""
    return Node(
        "compare", "compare", 2, rule="compare_runs",
        settings={"runs": [graph.run for graph in graphs]},
        inputs={"reports": [graph.report for graph in graphs]},
        folders={"runs": "runs"},
        public={REPORT: REPORT},
        runtime=graphs[-1].report.runtime,
    )  # fmt: skip
