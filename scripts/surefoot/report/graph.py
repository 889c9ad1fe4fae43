"""Where each step of the DAG stands in its picture, which reads from top to bottom."""

from collections import defaultdict
from graphlib import TopologicalSorter
from statistics import fmean
from typing import NamedTuple

from surefoot.report.results import Results

COLUMN, ROW = 140, 44  # pixels


class Node(NamedTuple):
    x: float
    y: float
    is_done: bool
    after: set[str]


def _merged(name: str) -> str:
    return "finetune" if name.startswith("finetune_") else name


def layout(results: Results) -> dict[str, Node]:
    """An edge that a longer path implies is left out."""
    needs: dict[str, set[str]] = defaultdict(set)
    for name, step in results.outline.steps.items():
        needs[_merged(name)].update(map(_merged, step.reads + step.waits_for))
    above, depth, rows = dict[str, set[str]](), dict[str, int](), defaultdict(list)
    for name in TopologicalSorter({k: sorted(v) for k, v in needs.items()}).static_order():
        implied = set[str]().union(*(above[each] for each in needs[name]))
        above[name], needs[name] = needs[name] | implied, needs[name] - implied
        depth[name] = max((depth[each] + 1 for each in needs[name]), default=0)
        rows[depth[name]].append(name)
    nodes, pending = dict[str, Node](), set(map(_merged, results.pending))
    for level, names in sorted(rows.items()):
        wanted = {n: fmean([nodes[each].x for each in needs[n]] or [COLUMN / 2]) for n in names}
        x = -COLUMN / 2
        for name in sorted(names, key=wanted.__getitem__):
            x = max(x + COLUMN, wanted[name] if level else x + 2 * COLUMN * (x > 0))
            nodes[name] = Node(x, ROW * (level + 0.5), name not in pending, needs[name])
    return nodes
